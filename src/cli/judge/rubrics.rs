//! What `--points` and a Gradescope report need: the rubric's suites, and its points.

use super::Arguments;
use super::programs::GivenProgram;
use crate::config::{Config, Rubric};
use crate::judge::Report;
use crate::report::points::Points;
use crate::report::saved::Format;

impl Arguments {
    /// The rubric of each program, if `--points` asks for them.
    pub(super) fn rubrics(
        &self,
        config: &Config,
        problem: &str,
        programs: &[GivenProgram],
    ) -> Vec<Rubric> {
        let rubric = |program: &GivenProgram| program.rubric(config, problem);
        programs
            .iter()
            .filter(|_| self.points)
            .map(rubric)
            .collect()
    }

    /// With `--points`, the suite that is shown unless `--suite` names another.
    pub(super) fn rubric_suite(
        &self,
        config: &Config,
        problem: &str,
        programs: &[GivenProgram],
    ) -> Option<String> {
        let first = self.rubrics(config, problem, programs).into_iter().next();
        first.map(|rubric| rubric.suite)
    }

    /// The suites besides `report`'s that earn points, each with whether only its checks do.
    pub(super) fn other_rubric_suites(
        &self,
        config: &Config,
        report: &Report,
        programs: &[GivenProgram],
    ) -> Vec<(String, bool)> {
        let is_autograded =
            (self.report.iter()).any(|request| request.format == Format::Gradescope);
        let mut suites = Vec::new();
        if self.points {
            let rubrics = self.rubrics(config, &report.problem, programs);
            suites.extend(
                rubrics
                    .iter()
                    .flat_map(Rubric::suites)
                    .map(|suite| (suite, false)),
            );
        } else if is_autograded {
            let rubrics = Vec::from_iter(
                programs
                    .iter()
                    .map(|program| program.rubric(config, &report.problem).for_correctness()),
            );
            let is_scored = |suite: &str| rubrics.iter().any(|rubric| rubric.scores_suite(suite));
            suites.extend(
                rubrics
                    .iter()
                    .flat_map(Rubric::suites)
                    .map(|suite| (suite.clone(), !is_scored(&suite))),
            );
        }
        suites.retain(|(suite, _)| Some(suite) != report.suite.as_ref());
        suites.sort();
        suites.dedup();
        suites
    }

    /// What each program earns, if `--points` asks. `others` are the reports that are not shown.
    pub(super) fn points(
        &self,
        config: &Config,
        shown: &[Report],
        others: &[Report],
    ) -> Vec<Points> {
        let Some(report) = shown.first().filter(|_| self.points) else {
            return Vec::new();
        };
        let programs = report.entries.iter().filter(|entry| !entry.built_in);
        Vec::from_iter(programs.map(|program| {
            let rubric = config
                .part(
                    &report.problem,
                    program.part.as_deref(),
                    program.toolchain.as_deref(),
                )
                .rubric;
            Points::of(&rubric, program, shown.iter().chain(others))
        }))
    }
}

/// Why the course may give other points than `--points` shows.
pub fn caveat(config: &Config) -> &'static str {
    match config.folder() {
        Some(_) => {
            "These points are for this machine, and leave out lateness. The course grades on its own machine and cases."
        }
        None => {
            "This is podium's default rubric, because there is no judge.toml here. --config names your course's."
        }
    }
}
