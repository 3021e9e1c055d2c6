//! The programs that `podium judge` was given.

use std::path::PathBuf;

use super::Arguments;
use crate::config::{Config, Part, Problem, Rubric};
use crate::judge::{Contestant, Draw, Event, Events, Judge};
use crate::programs::hand_in::{HandIn, Reader};
use crate::programs::{Author, Instrumentation, SEVERAL_PROGRAMS, Source, choose_toolchain};
use crate::support::error::{Error, Result};

pub struct GivenProgram {
    /// The program's file, or the folder that the paths in `source` start from.
    pub path: PathBuf,
    pub source: Source,
    pub contestant: Contestant,
    /// Its earlier version, and the commit that this is from.
    pub baseline: Option<(Contestant, Option<String>)>,
}

impl GivenProgram {
    pub fn rubric(&self, config: &Config, problem: &str) -> Rubric {
        let Contestant {
            part, toolchain, ..
        } = &self.contestant;
        config
            .part(
                problem,
                part.as_ref().and_then(|part| part.name.as_deref()),
                toolchain.as_deref(),
            )
            .rubric
    }
}

impl Arguments {
    /// The programs of `source` to judge, each with what its name ends in. Without --part, --target or
    /// --toolchain, these are the assignment's parts.
    pub(super) fn parts(
        &self,
        config: &Config,
        problem: &str,
        source: &Source,
    ) -> Result<Vec<(Part, String)>> {
        let given = self
            .toolchain
            .as_deref()
            .map(|name| config.toolchain(name))
            .transpose()?
            .map(|(name, _)| name);
        let parts = if let Some(name) = &self.part {
            let part = config.named_part(problem, name)?;
            vec![Part {
                toolchain: given.map(str::to_owned).or(part.toolchain),
                ..part
            }]
        } else if !self.target.is_empty() {
            let with_target = |target: &String| {
                let mut part = config.part(
                    problem,
                    None,
                    given.or(config.grading(problem).toolchain.as_deref()),
                );
                part.choice.target = Some(target.clone());
                part
            };
            self.target.iter().map(with_target).collect()
        } else if given.is_none() && config.has_parts(problem) {
            config.parts(problem, None)
        } else {
            vec![config.part(
                problem,
                None,
                choose_toolchain(config, problem, given, source)?,
            )]
        };
        let ending = |part: &Part| {
            part.name
                .as_ref()
                .or(part.choice.target.as_ref())
                .map(|name| format!(":{name}"))
        };
        Ok(Vec::from_iter(parts.into_iter().map(|part| {
            (part.clone(), ending(&part).unwrap_or_default())
        })))
    }

    /// A submission must not choose the judge's settings, nor point it at the user's own files.
    pub(super) fn check_paths(&self, config: &Config, draw: &Draw) -> Result<Option<String>> {
        if let Some(link) = self
            .programs
            .iter()
            .chain(&self.baseline)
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
            .map(|path| {
                let reader = Reader::default().for_problem(judge.config, &problem.name);
                let hand_in = HandIn::read_with(reader, judge.config, path, &private)?;
                Ok((
                    hand_in,
                    self.read_baseline(judge.config, problem, path, &private)?,
                ))
            })
            .collect::<Result<Vec<_>>>()?;
        self.programs
            .iter()
            .chain(&self.baseline)
            .for_each(|path| judge.keep_private(path));

        let mut taken = Vec::from_iter(
            problem
                .variants()
                .into_iter()
                .map(|(name, _)| name)
                .chain(problem.rungs().iter().map(|rung| rung.name))
                .map(str::to_owned),
        );
        let mut programs = Vec::new();
        for (path, (hand_in, earlier)) in self.programs.iter().zip(sources) {
            let HandIn {
                source,
                root,
                left_out,
            } = hand_in;
            for item in left_out {
                events(Event::Warning(format!("in {}, {item}", path.display())));
            }
            let word = path.to_string_lossy().into_owned();
            for (part, ending) in self.parts(judge.config, &problem.name, &source)? {
                let mut contestant = Contestant::build_part(
                    judge,
                    (problem, Author::Student),
                    &source,
                    &part,
                    Instrumentation::None,
                )?;
                if let Err(failure) = &mut contestant.runnable
                    && ending.is_empty()
                    && failure.cause.contains(SEVERAL_PROGRAMS)
                {
                    failure.cause += "; choose one with --target";
                }
                let numbered = (2..).map(|number| format!("{} ({number})", source.name));
                let names = [source.name.clone(), word.clone()]
                    .into_iter()
                    .chain(numbered);
                contestant.name = names
                    .map(|name| name + &ending)
                    .find(|name| !taken.contains(name))
                    .unwrap_or_default();
                taken.push(contestant.name.clone());
                contestant.path = Some(word.clone());
                let folder = root.join(part.choice.folder.as_deref().unwrap_or_default());
                let baseline = earlier
                    .as_ref()
                    .filter(|_| contestant.runnable.is_ok())
                    .map(|earlier| {
                        let built =
                            self.build_baseline(judge, problem, (earlier, &part), events)?;
                        Ok::<_, Error>((built, earlier.commit.clone()))
                    });
                programs.push(GivenProgram {
                    baseline: baseline.transpose()?,
                    path: if path.is_dir() {
                        path.join(folder)
                    } else {
                        path.clone()
                    },
                    source: source.clone(),
                    contestant,
                });
            }
        }
        Ok(programs)
    }
}

/// A part's or a toolchain's own suite, which applies if all the programs agree on it.
pub fn agreed_suite(
    config: &Config,
    problem: &Problem,
    programs: &[GivenProgram],
) -> Option<String> {
    let mut suites = programs.iter().map(|program| {
        if let Some(Part {
            name: Some(_),
            rubric,
            ..
        }) = &program.contestant.part
        {
            return Some(&rubric.suite);
        }
        let toolchain = config
            .toolchains
            .get(program.contestant.toolchain.as_ref()?)?;
        toolchain.suite.as_ref()
    });
    let first = suites.next()??;
    let is_agreed = suites.all(|other| other == Some(first));
    (is_agreed && problem.suites().contains_key(first)).then(|| first.clone())
}
