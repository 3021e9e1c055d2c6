//! Whether the staff's solutions pass, the wrong programs fail, and the starters build.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{Checker, Outcome, explain};
use crate::config::Starter;
use crate::judge::{Contestant, Entry, Report, Verdict};
use crate::programs::hand_in::{HandIn, is_document};
use crate::programs::{
    Author, Instrumentation, Source, choose_toolchain, is_tool_folder, starter_project,
    starter_toolchains, statement,
};
use crate::support::error::Result;

impl Checker<'_> {
    /// As a student's hand-in. A starter for one toolchain need not have the other parts.
    fn build_starter(&self, toolchain: &str) -> Result<Vec<Contestant>> {
        let (config, problem) = (self.judge.config, self.problem);
        let source = Source::from_files(starter_project(config, &problem.name, toolchain)?);
        let detected = choose_toolchain(config, &problem.name, None, &source)?;
        let mut built = Vec::new();
        for part in config.parts(&problem.name, detected) {
            let own = Contestant::build_part(
                self.judge,
                (problem, Author::Student),
                &source,
                &part,
                Instrumentation::None,
            )?;
            let name = match part.name {
                Some(part) => format!("the part `{part}` of the starter for {toolchain}"),
                None => format!("the starter for {toolchain}"),
            };
            built.push(Contestant {
                name,
                part: None,
                ..own
            });
        }
        if built.iter().any(Contestant::may_compile)
            && matches!(problem.starter, Some(Starter::ByToolchain(_)))
        {
            built.retain(Contestant::may_compile);
        }
        Ok(built)
    }

    fn build_file(&self, name: String, key: &[&str], path: &Path) -> Result<Contestant> {
        let config = self.judge.config;
        let read = HandIn::read(config, &config.resolve(path), &[]);
        let read = read.map_err(|error| self.problem.fault(config, key, error))?;
        let variant = key.get(1).copied().unwrap_or_default();
        let built = Contestant::build_solution(self.judge, self.problem, variant, &read.source)?;
        Ok(Contestant { name, ..built })
    }

    pub(super) fn staff_solutions(&self) -> Result<Vec<Contestant>> {
        let own = self.problem.staff_variants.iter().map(|(name, path)| {
            self.build_file(
                format!("the staff solution `{name}`"),
                &["variants", name],
                path,
            )
        });
        let rungs = self
            .judge
            .config
            .rival_rungs(self.problem)
            .into_iter()
            .map(|rung| {
                let built = Contestant::build_rung(self.judge, self.problem, rung)?;
                let name = format!("the rung `{}` in `speed.against`", rung.name);
                Ok(Contestant { name, ..built })
            });
        own.chain(rungs).collect()
    }

    pub(super) fn wrong_programs(&self) -> Result<Vec<Contestant>> {
        let folder = self.problem.wrong_folder();
        let entries = fs::read_dir(self.judge.config.resolve(&folder)).into_iter();
        let names = entries.flatten().flatten().map(|entry| entry.file_name());
        let names = names.filter(|name| {
            let name = name.to_string_lossy();
            !is_tool_folder(&name) && !is_document(&name)
        });
        let paths = BTreeSet::from_iter(names.map(|name| folder.join(name)));
        let build = |path: &Path| self.build_file(path.display().to_string(), &["wrong"], path);
        paths.iter().map(|path| build(path)).collect()
    }

    /// podium's own starters are left out.
    pub(super) fn starters(&self) -> Result<Vec<Contestant>> {
        let (config, problem) = (self.judge.config, self.problem);
        let mut toolchains = starter_toolchains(config, problem);
        match &problem.starter {
            Some(Starter::ByToolchain(paths)) => {
                toolchains = paths.keys().map(String::as_str).collect();
            }
            None if problem.provided.is_none() => toolchains.clear(),
            // One file suits many toolchains, and the first is for plain C if that is among them.
            _ => toolchains.truncate(1),
        }
        let built = toolchains.into_iter().map(|name| self.build_starter(name));
        Ok(built.collect::<Result<Vec<_>>>()?.concat())
    }

    pub(super) fn staff_solutions_pass(
        &mut self,
        staff: &[Contestant],
        reports: &[Report],
    ) -> Result<()> {
        for Contestant { name, .. } in staff {
            match first_failure(name, reports) {
                None => self.say(Outcome::Passed, format!("{name} passes"))?,
                Some(entry) if entry.verdict == Verdict::Skipped => self.untested(entry)?,
                Some(entry) => {
                    self.say(Outcome::Failed, format!("{name} fails: {}", explain(entry)))?
                }
            }
        }
        Ok(())
    }

    pub(super) fn wrong_programs_fail(
        &mut self,
        wrong: &[Contestant],
        reports: &[Report],
    ) -> Result<()> {
        if wrong.is_empty() {
            let folder = self.problem.wrong_folder();
            self.say(
                Outcome::Note,
                format!(
                    "{}/ holds no program, so nothing shows that the cases catch a mistake",
                    folder.display()
                ),
            )?;
        }
        for Contestant { name, .. } in wrong {
            match first_failure(name, reports) {
                None => self.say(
                    Outcome::Failed,
                    format!("{name} is accepted; add a case that catches it"),
                )?,
                Some(entry) if entry.verdict == Verdict::Skipped => self.untested(entry)?,
                Some(entry)
                    if matches!(entry.verdict, Verdict::CompileError | Verdict::JudgeError) =>
                {
                    self.say(
                        Outcome::Failed,
                        format!("{name} proves nothing: {}", explain(entry)),
                    )?;
                }
                Some(entry) => {
                    let case = entry
                        .cases
                        .iter()
                        .find(|case| case.verdict == entry.verdict);
                    let case = case.map_or(String::new(), |case| format!(" on `{}`", case.case));
                    self.say(
                        Outcome::Passed,
                        format!("{name} gets {}{case}", entry.verdict),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// A starter may leave the work to the student, so it need not be right.
    pub(super) fn starters_build(
        &mut self,
        starters: &[Contestant],
        reports: &[Report],
    ) -> Result<()> {
        if statement(self.judge.config, &self.problem.name)?.is_none() {
            self.say(Outcome::Note, "the problem has no `statement`")?;
        }
        for Contestant { name, .. } in starters {
            match first_failure(name, reports) {
                None => self.say(Outcome::Passed, format!("{name} passes"))?,
                Some(entry) if entry.verdict == Verdict::Skipped => self.untested(entry)?,
                Some(entry) if entry.verdict == Verdict::CompileError => {
                    self.say(
                        Outcome::Failed,
                        format!("{name} does not build: {}", explain(entry)),
                    )?;
                }
                Some(entry) => self.say(
                    Outcome::Passed,
                    format!("{name} builds, and gets {}", entry.verdict),
                )?,
            }
        }
        Ok(())
    }

    fn untested(&mut self, entry: &Entry) -> Result<()> {
        let cause = entry.message.as_deref().unwrap_or_default();
        self.say(
            Outcome::Note,
            format!("{} was not run: {cause}", entry.name),
        )
    }
}

fn first_failure<'a>(name: &str, reports: &'a [Report]) -> Option<&'a Entry> {
    let mut entries = reports.iter().flat_map(|report| &report.entries);
    entries.find(|entry| entry.name == name && !entry.is_accepted())
}
