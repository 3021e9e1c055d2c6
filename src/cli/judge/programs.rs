//! The programs that `podium judge` was given.

use std::path::PathBuf;

use super::Arguments;
use crate::config::{Config, Problem};
use crate::judge::{Contestant, Draw, Event, Events, Judge};
use crate::programs::hand_in::HandIn;
use crate::programs::{Author, Source, choose_toolchain};
use crate::support::error::{Error, Result};

pub struct GivenProgram {
    /// The program's file, or the folder that the paths in `source` start from.
    pub path: PathBuf,
    pub source: Source,
    pub contestant: Contestant,
}

impl Arguments {
    /// A submission must not choose the judge's settings, nor point it at the user's own files.
    pub(super) fn check_paths(&self, config: &Config, draw: &Draw) -> Result<Option<String>> {
        if let Some(link) = self
            .programs
            .iter()
            .find(|path| draw.is_hidden() && path.is_symlink())
        {
            return Err(Error::in_file(
                link,
                "with a course secret, a submission may not be a link",
            ));
        }
        let implicit = config.folder().filter(|_| self.config.config.is_none());
        let holds_settings = |path: &&PathBuf| {
            implicit
                .zip(path.canonicalize().ok())
                .is_some_and(|(folder, real)| folder.starts_with(real))
        };
        let cause = "./judge.toml is part of a submission, and settings can change verdicts and run commands";
        match self.programs.iter().find(holds_settings) {
            Some(_) if Draw::is_given_by_environment() => Err(Error::input(format_args!(
                "{cause}; name the course's file with --config"
            ))),
            Some(_) => Ok(Some(format!("{cause}; --config chooses another file"))),
            None => Ok(None),
        }
    }

    /// Builds the given programs. Each gets a name of its own.
    pub(super) fn build_programs(
        &self,
        judge: &mut Judge,
        problem: &Problem,
        events: Events,
    ) -> Result<Vec<GivenProgram>> {
        self.toolchain
            .as_ref()
            .map(|name| judge.config.toolchain(name))
            .transpose()?;
        let private = Vec::from_iter(
            judge
                .config
                .secret_file()
                .and_then(|file| file.canonicalize().ok()),
        );
        let sources = self
            .programs
            .iter()
            .map(|path| HandIn::read(judge.config, path, &private))
            .collect::<Result<Vec<_>>>()?;
        self.programs
            .iter()
            .for_each(|path| judge.keep_private(path));

        let mut taken = Vec::from_iter(
            problem
                .variants()
                .into_iter()
                .map(|(name, _)| name.to_owned()),
        );
        let mut programs = Vec::new();
        for (
            path,
            HandIn {
                source,
                root,
                left_out,
            },
        ) in self.programs.iter().zip(sources)
        {
            for item in left_out {
                events(Event::Warning(format!("in {}, {item}", path.display())));
            }
            let toolchain = choose_toolchain(
                judge.config,
                &problem.name,
                self.toolchain.as_deref(),
                &source,
            )?;
            let mut contestant =
                Contestant::build(judge, (problem, Author::Student), &source, toolchain, false)?;
            let word = path.to_string_lossy().into_owned();
            let numbered = (2..).map(|number| format!("{} ({number})", source.name));
            let mut names = [source.name.clone(), word.clone()]
                .into_iter()
                .chain(numbered);
            contestant.name = names.find(|name| !taken.contains(name)).unwrap_or_default();
            taken.push(contestant.name.clone());
            contestant.path = Some(word);
            programs.push(GivenProgram {
                path: if path.is_dir() {
                    path.join(root)
                } else {
                    path.clone()
                },
                source,
                contestant,
            });
        }
        Ok(programs)
    }
}

/// A toolchain's own suite, which applies if all the programs agree on it.
pub fn agreed_suite(
    config: &Config,
    problem: &Problem,
    programs: &[GivenProgram],
) -> Option<String> {
    let mut suites = programs.iter().map(|program| {
        let toolchain = config
            .toolchains
            .get(program.contestant.toolchain.as_ref()?)?;
        toolchain.suite.as_ref()
    });
    let first = suites.next()??;
    let is_agreed = suites.all(|other| other == Some(first));
    (is_agreed && problem.suites().contains_key(first)).then(|| first.clone())
}
