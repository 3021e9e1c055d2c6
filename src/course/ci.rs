//! The pipelines and the Gradescope autograder of a new course. docs/ci.md explains them.

use crate::support::embedded::reference;
use crate::support::text::shell_line;

const FILES: [&str; 5] = [
    "ci/gradescope/run_autograder",
    "ci/gradescope/setup.sh",
    "ci/repository/.github/workflows/podium.yml",
    "ci/repository/.gitlab-ci.yml",
    "ci/repository/.podium/judge.sh",
];

/// Each file's path in the course folder, its text, and whether it must be executable.
pub fn files(problem: &str) -> Vec<(&'static str, String, bool)> {
    let problem = shell_line([problem]);
    let file = |path| {
        let text = reference("course", path).unwrap_or_default();
        (
            path,
            text.replace("'{problem}'", &problem),
            text.starts_with("#!"),
        )
    };
    FILES.map(file).into()
}
