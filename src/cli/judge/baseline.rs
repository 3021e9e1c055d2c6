//! The earlier version that `--baseline` names.

use std::path::{Path, PathBuf};

use super::Arguments;
use super::revision::Revision;
use crate::config::{Config, Part, Problem};
use crate::judge::{Contestant, Event, Events, Judge};
use crate::programs::hand_in::{HandIn, Reader};
use crate::programs::{Author, Instrumentation, Source};
use crate::support::error::{Error, Result};
use crate::support::files::Scratch;

pub struct EarlierSource {
    source: Source,
    pub commit: Option<String>,
}

impl Arguments {
    /// The earlier version of `program`, if `--baseline` asks for one.
    pub(super) fn read_baseline(
        &self,
        config: &Config,
        problem: &Problem,
        program: &Path,
        private: &[PathBuf],
    ) -> Result<Option<EarlierSource>> {
        let Some(given) = &self.baseline else {
            return Ok(None);
        };
        let (name, scratch) = (given.to_string_lossy(), Scratch::new()?);
        let refuse = |cause: String| Error::input(format_args!("--baseline {name}: {cause}"));
        let (path, commit) = match (given.exists(), Revision::find(program, &name)) {
            (true, Ok(_)) => {
                return Err(refuse(format!(
                    "this is both a path and a git revision; write ./{name} for the path, or {name}~0 for the revision"
                )));
            }
            (true, Err(_)) => (given.clone(), None),
            (false, Err(cause)) => {
                return Err(refuse(format!(
                    "there is no such file or folder, and {cause}"
                )));
            }
            (false, Ok(revision)) => {
                let lacking = || refuse(format!("that commit does not have {}", program.display()));
                (
                    revision.unpack(scratch.path())?.ok_or_else(lacking)?,
                    Some(revision.commit),
                )
            }
        };
        let reader = Reader::default().for_problem(config, &problem.name);
        let source = Source {
            name: format!("the baseline {name}"),
            ..HandIn::read_with(reader, config, &path, private)?.source
        };
        Ok(Some(EarlierSource { source, commit }))
    }

    /// Builds the same `part` of `earlier`. Its toolchain may be another: it may not be parallel yet.
    pub(super) fn build_baseline(
        &self,
        judge: &Judge,
        problem: &Problem,
        (earlier, part): (&EarlierSource, &Part),
        events: Events,
    ) -> Result<Contestant> {
        let mut parts = self
            .parts(judge.config, &problem.name, &earlier.source)?
            .into_iter()
            .map(|(own, _)| own);
        let own =
            parts.find(|own| (&own.name, &own.choice.target) == (&part.name, &part.choice.target));
        let mut built = Contestant::build_part(
            judge,
            (problem, Author::Student),
            &earlier.source,
            own.as_ref().unwrap_or(part),
            Instrumentation::None,
        )?;
        if let Err(failure) = &built.runnable {
            events(Event::Warning(format!(
                "{} cannot run: {}",
                built.name, failure.cause
            )));
        }
        built.name = self
            .baseline
            .iter()
            .map(|given| given.to_string_lossy())
            .collect();
        Ok(built)
    }
}
