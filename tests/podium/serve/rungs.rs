//! Rungs are solutions, so a course hands them out only if it says so.

use std::io::Cursor;

use super::course::Course;
use crate::common::Workspace;

#[test]
fn the_ladder_is_offered_only_by_a_course_that_says_so() {
    let rubric = "[grading.storms.speed]\nagainst = 'openmp-2-tiles'\nthresholds = [[0.5, 10]]";
    for is_offered in [false, true] {
        let workspace = Workspace::new();
        let offer = if is_offered { "ladder = true" } else { "" };
        workspace.write(
            "judge.toml",
            format!("serve.problems = ['storms']\n{rubric}\n[problems.storms]\n{offer}"),
        );
        workspace.write("secret", "a secret for tests");
        let mut course = Course::in_workspace(workspace);
        course.start("");
        let ann = course.enrol("ann");
        let page = course
            .page(&course.sign_in(&ann), "/problems/storms")
            .text();
        assert_eq!(page.contains("/problems/storms/ladder"), is_offered);
        let ladder = course.api(&ann, "GET /problems/storms/ladder");
        ladder.expect(if is_offered { 200 } else { 404 });

        let pack = course.api(&ann, "GET /problems/storms/pack").expect(200);
        let mut zip = zip::ZipArchive::new(Cursor::new(pack.body)).unwrap();
        zip.extract(course.path("")).unwrap();
        assert_eq!(
            course.path("storms-pack/ladder/cuda-1-naive.cu").exists(),
            is_offered
        );
        assert_eq!(
            course
                .read("storms-pack/judge.toml")
                .contains("openmp-2-tiles"),
            is_offered
        );
        if !is_offered {
            let at_home = course.run("judge storms --ladder --config storms-pack/judge.toml");
            at_home.refused("this course does not offer the ladder");
        }
    }
}
