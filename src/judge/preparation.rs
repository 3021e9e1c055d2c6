//! Turns judge.toml's cases into staged inputs with their answer keys.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::case::Case;
use super::inputs::Inputs;
use super::outputs;
use super::problem::{self, LoadedProblem};
use super::runnable::Runnable;

use super::{Draw, Event, Judge, Selection};
use crate::config::placeholders::{self, SEED};
use crate::config::{CaseKind, CaseSpec, REFERENCE, Suite, pick};
use crate::problems::{AnswerKey, Argument};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};

use crate::support::files::Scratch;
use crate::support::{cache, embedded};

const OWN_CASE: &str = "own";
const DEFAULT_SEED: u64 = 1;
/// A drawn `{seed}` is positive and fits an `int`, which is how most programs read it.
const SEED_RANGE: u64 = i32::MAX as u64 - 1;

pub struct Preparation<'a> {
    pub judge: &'a Judge<'a>,
    pub problem: &'a LoadedProblem<'a>,
    pub draw: &'a Draw,
}

impl Preparation<'_> {
    /// Checks come first, public before hidden and small before large, so that the first failure
    /// is the easiest one to study.
    pub fn cases(&self, selection: &Selection, suite: &Suite) -> Result<Vec<Case>> {
        let chosen = match selection {
            Selection::Suite => self.problem.spec.cases_of(suite),
            Selection::Named(name) => vec![pick("case", name, &self.problem.spec.cases)?],
            Selection::Own(words) => {
                let _machine = self.judge.share_machine()?;
                let arguments = self
                    .problem
                    .arguments(self.judge.config, words, Path::new(""))?;
                return Ok(vec![self.finish(
                    OWN_CASE,
                    &CaseSpec::default(),
                    arguments,
                    None,
                )?]);
            }
        };
        let blame = |case: &str, error| match error {
            Error::Input(cause) => self
                .judge
                .config
                .fault(&["problems", &self.problem.spec.name, "cases", case], cause),
            other => other,
        };
        let prepared = chosen
            .into_iter()
            .map(|(name, spec)| self.case(name, spec).map_err(|error| blame(name, error)));
        let mut cases = prepared.collect::<Result<Vec<Case>>>()?;
        cases.sort_by_key(|case| match case.spec.kind {
            CaseKind::Check => (0, case.hidden, case.key.work as u64, case.input_bytes),
            _ => (1, false, 0, 0),
        });
        // With nothing else to rank by, a shown case is ranked.
        if cases.iter().all(|case| case.spec.kind != CaseKind::Ranked) {
            let shown = cases
                .iter_mut()
                .filter(|case| case.spec.kind == CaseKind::Shown);
            shown.for_each(|case| case.spec.kind = CaseKind::Ranked);
        }
        Ok(cases)
    }

    pub(super) fn case(&self, name: &str, spec: &CaseSpec) -> Result<Case> {
        // Building takes the machine's lock itself.
        let baseline = spec
            .baseline
            .as_ref()
            .map(|name| problem::runnable(self.judge, self.problem.spec, name));
        let baseline = baseline.transpose()?;
        let _machine = self.judge.share_machine()?;
        self.judge.tell(Event::Step(name.to_owned()));
        let arguments = self.arguments(name, spec, spec.generate.as_deref(), self.draw)?;
        let mut case = self.finish(name, spec, arguments, baseline)?;
        case.hidden = spec.is_drawn() && self.draw.is_hidden();
        if let Some(flags) = &spec.slice {
            let slice_spec = CaseSpec {
                work: spec.slice_work,
                ..CaseSpec::default()
            };
            let slice = self.finish(
                name,
                &slice_spec,
                self.arguments(name, spec, Some(flags), &Draw::Public)?,
                None,
            )?;
            if slice.key.work <= 0.0 {
                return Err(Error::input("its `slice` has no work to scale"));
            }
            case.slice = Some(Box::new(slice));
        }
        Ok(case)
    }

    /// The case's arguments in one draw. With `flags`, the generator makes its input.
    pub fn arguments(
        &self,
        name: &str,
        spec: &CaseSpec,
        flags: Option<&[String]>,
        draw: &Draw,
    ) -> Result<Vec<Argument>> {
        let (problem, public) = (&self.problem.spec.name, spec.seed.unwrap_or(DEFAULT_SEED));
        let arguments = match flags {
            Some(flags) => self.generated(name, spec, flags, draw.seed(problem, name, public))?,
            None => self.listed(spec.args.as_deref().unwrap_or_default())?,
        };
        // It is not the generator's seed, from which a program could make its input unobserved.
        let seed = match draw {
            Draw::Public => public,
            _ => 1 + draw.seed(problem, &format!("{name}\n{SEED}"), public) % SEED_RANGE,
        };
        let fill = |argument| match argument {
            Argument::Text(text) => {
                Argument::Text(placeholders::fill(&text, SEED, &seed.to_string()))
            }
            file => file,
        };
        Ok(arguments.into_iter().map(fill).collect())
    }

    /// A file is looked for beside the course's judge.toml, then among the embedded inputs.
    fn listed(&self, words: &[String]) -> Result<Vec<Argument>> {
        let folder = self.judge.config.folder();
        let locate = |word: &String| -> Result<String> {
            let is_own = folder.is_some_and(|folder| folder.join(word).exists());
            let copy = if is_own {
                None
            } else {
                embedded::input(Path::new(word))?
            };
            Ok(copy.map_or_else(|| word.clone(), |copy| copy.to_string_lossy().into_owned()))
        };
        let words = words.iter().map(locate).collect::<Result<Vec<_>>>()?;
        self.problem
            .arguments(self.judge.config, &words, folder.unwrap_or(Path::new("")))
    }

    /// Generated files stay in the cache, where a student can run a failing case again.
    fn generated(
        &self,
        name: &str,
        spec: &CaseSpec,
        flags: &[String],
        seed: u64,
    ) -> Result<Vec<Argument>> {
        let generator = self.problem.spec.generator.as_deref();
        let what = serde_json::json!([
            self.problem.spec.name,
            generator,
            flags,
            spec.args.as_deref(),
            seed
        ])
        .to_string();
        let place = ContentHash::default().with(&what).key();
        let folder = cache::folder("cases")?.join(format!(
            "{}-{name}-{}",
            self.problem.spec.name,
            &place[..12]
        ));
        let contents = |words: &[String]| {
            let mut files = words
                .iter()
                .map(|word| folder.join(word))
                .filter(|path| path.is_file());
            files
                .try_fold(ContentHash::default(), |hash, path| hash.with_file(&path))
                .map(ContentHash::key)
        };
        let key = self.problem.cache_key.clone().with(&what).key();
        let known: Option<(Vec<String>, String)> = cache::load_json("generated", &key);
        let words = match known
            .filter(|(words, kept)| contents(words).is_ok_and(|found| found == *kept))
        {
            Some((words, _)) => {
                cache::mark_used(&folder);
                words
            }
            None => {
                fs::create_dir_all(&folder).cannot(format_args!("create {}", folder.display()))?;
                let scratch = Scratch::inside(&folder)?;
                let words = self.problem.generate(spec, flags, seed, scratch.path())?;
                // A generator that fills the disk may leave half an input and still exit with 0.
                scratch.check_room(1 << 20)?;
                scratch.deliver(&folder, true)?;
                cache::store_json("generated", &key, &(&words, contents(&words)?));
                words
            }
        };
        self.problem.arguments(self.judge.config, &words, &folder)
    }

    fn finish(
        &self,
        name: &str,
        spec: &CaseSpec,
        arguments: Vec<Argument>,
        baseline: Option<Runnable>,
    ) -> Result<Case> {
        let arguments =
            outputs::named_plainly(self.judge, self.problem, baseline.as_ref(), arguments)?;
        let inputs = Inputs::stage(arguments)?.answered_as_in(self.problem.spec);
        let cache_key = self
            .problem
            .cache_key
            .clone()
            .with(inputs.hash.clone().key())
            .with(spec.baseline.as_deref().unwrap_or(REFERENCE))
            .with(format!("{:?}", spec.threads))
            .key();
        let file_key = ContentHash::default().with(&cache_key).key();
        let known =
            cache::load_json::<AnswerKey>("answers", &cache_key).and_then(|key| {
                match inputs.answer_file {
                    Some(_) => Some((key, Some(cache::load("answers", &file_key)?))),
                    None => Some((key, None)),
                }
            });
        let (mut key, answer_file) = match known {
            Some(known) => known,
            None => {
                let answered =
                    (self.problem).answer_key(self.judge, (&inputs, spec), baseline.as_ref());
                // A reference may print an answer even though its input has gone.
                inputs.check_files()?;
                let (key, file) = answered?;
                if let Some(file) = &file {
                    cache::store("answers", &file_key, file);
                }
                cache::store_json("answers", &cache_key, &key);
                (key, file)
            }
        };
        key.work = spec.work.map_or(key.work, |work| work.0);
        let size = |path: PathBuf| path.metadata().map_or(0, |found| found.len());
        Ok(Case {
            name: name.to_owned(),
            spec: spec.clone(),
            hidden: false,
            input_bytes: inputs.staged_inputs().into_iter().map(size).sum(),
            public_bytes: inputs.public_files().map(size).sum(),
            inputs,
            key,
            answer_file,
            slice: None,
            baseline,
            reference_s: OnceLock::new(),
            set_up_times: Mutex::default(),
        })
    }
}
