//! Finds data races between a program's threads, with clang's ThreadSanitizer. gcc's own reports races
//! in right OpenMP programs. clang's learns of barriers and locks from Archer, which comes with libomp.

use std::path::{Path, PathBuf};

use super::diagnose::wrapped;
use super::inputs::Inputs;
use super::runnable::{Runnable, Workers};
use super::sanitize::{Pass, Subject};
use super::{Entry, Judge};
use crate::config::{Toolchain, Words};
use crate::problems::Argument;
use crate::programs::{BuildFailure, Instrumentation, Source, Tools, other_languages};
use crate::runner::{self, Ending};
use crate::support::embedded::reference;
use crate::support::error::Result;
use crate::support::text::one_line;

pub const TOOL: &str = "ThreadSanitizer";
const INSTALL: &str = "install clang with its sanitizers and OpenMP (Debian and Ubuntu: apt install clang llvm libclang-rt-dev libomp-dev)";
/// Enough for a race even on one core, and few enough for a quick run on many.
const THREADS: usize = 4;
const TEST_PROGRAM: &str = "race_test.c";
/// The exit status after a report.
const REPORTED: i32 = 66;
/// A frame starts with its place, because long lines are cut.
const SETTINGS: [&str; 2] = [
    "TSAN_OPTIONS=ignore_noninstrumented_modules=1 halt_on_error=1 allow_addr2line=1 atexit_sleep_ms=0 \
     report_thread_leaks=0 report_signal_unsafe=0 report_mutex_bugs=0 report_destroy_locked=0 detect_deadlocks=0 \
     strip_path_prefix=/work/ stack_trace_format='    #%n %L in %f'",
    "OMP_WAIT_POLICY=passive",
];

/// What a reader of "clean" must know about this program. It is a clause.
pub fn caveat(runnable: &Runnable) -> Option<&'static str> {
    runnable
        .thread_use()
        .sets_thread_count
        .then_some("it sets its own number of threads, and if that was 1, no race could show")
}

pub(super) fn pass(subject: &Subject) -> Result<Result<Pass, String>> {
    let (judge, run) = (subject.judge, subject.run);
    let has_openmp = run.runnable().is_some_and(Runnable::has_openmp);
    let workers = match run.mode.workers {
        Workers::Chosen { ranks, threads: 0 } => Workers::Chosen {
            ranks,
            threads: THREADS,
        },
        chosen => chosen,
    };
    let layout = run.runnable().and_then(|own| own.layout(judge, workers));
    if other_languages(subject.source).any(|language| language == "fortran") {
        return Ok(Err(
            "it needs clang, which does not compile Fortran".to_owned()
        ));
    } else if layout.is_some_and(|(_, threads)| threads < 2) {
        return Ok(Err("the program gets only one thread".to_owned()));
    }
    let wrapper = match working_wrapper(judge, has_openmp)? {
        Ok(wrapper) => wrapper,
        Err(cause) => {
            return Ok(Err(format!(
                "{cause}, so races were not looked for; {INSTALL}"
            )));
        }
    };
    let rebuilt = subject.rebuilt(Instrumentation::Races)?;
    Ok(rebuilt
        .map_err(|cause| format!("with clang, {cause}"))
        .and_then(|pass| {
            let runnable = wrapped(&pass.runnable, &wrapper, false)?;
            Ok(Pass {
                runnable,
                workers,
                ..pass
            })
        }))
}

/// The words before a program's command with which ThreadSanitizer tells a race from a right program.
fn working_wrapper(judge: &Judge, has_openmp: bool) -> Result<Result<Vec<String>, String>> {
    let mut tools = Tools::default();
    if !tools.add("clang") {
        return Ok(Err("`clang` is not on the PATH".to_owned()));
    }
    let mut plain = Vec::from_iter(["env"].into_iter().chain(SETTINGS).map(String::from));
    let archer = tools.programs().iter().find_map(|clang| archer(clang));
    plain.extend(archer.map(|path| format!("OMP_TOOL_LIBRARIES={}", path.display())));
    // Before clang 18, it cannot cope with the random addresses of newer kernels. Containers may
    // forbid switching them off.
    let fixed = [plain.clone(), ["setarch", "-R"].map(String::from).into()].concat();

    let threads = if has_openmp { "-fopenmp" } else { "-pthread" };
    let toolchain = Toolchain {
        needs: vec!["clang".to_owned()],
        build: Some(Words::from_iter([
            "clang",
            threads,
            TEST_PROGRAM,
            "-o",
            "program",
        ])),
        ..Toolchain::default()
    };
    let code = reference("projects", TEST_PROGRAM).unwrap_or_default();
    let source = Source::from_files([(TEST_PROGRAM.to_owned(), code.into())]);
    let (builder, _machine) = (judge.builder()?, judge.share_machine()?);
    let program = match builder.build(&source, &toolchain, "", Instrumentation::Races) {
        Ok(program) => program,
        Err(BuildFailure::Failed(error)) => return Err(error),
        Err(_) => {
            return Ok(Err(
                "clang cannot build podium's own test program".to_owned()
            ));
        }
    };
    let runnable = Runnable::Program {
        confinement: builder.confinement(&toolchain, &program.tools),
        program: Box::new(program),
        wrapper: Vec::new(),
    };
    for wrapper in [fixed, plain] {
        let Ok(runnable) = wrapped(&runnable, &wrapper, false) else {
            continue;
        };
        let ending = |word: &str| {
            let inputs = Inputs::stage(vec![Argument::Text(word.to_owned())])?;
            let process =
                runnable.process(judge, &inputs, Workers::Default, judge.config.build_limits);
            runner::run(&process).map(|run| run.ending)
        };
        if ending("none")? == Ending::Exited(0) && ending("race")? == Ending::Exited(REPORTED) {
            return Ok(Ok(wrapper));
        }
    }
    Ok(Err(
        "it misjudges podium's own test program on this machine".to_owned(),
    ))
}

/// Archer lies in the `lib` of clang's installation, or in a folder of that for the architecture.
fn archer(clang: &Path) -> Option<PathBuf> {
    let real = clang.canonicalize().ok()?;
    let prefix = real.parent()?.parent()?;
    let own = format!("lib/{}-unknown-linux-gnu", std::env::consts::ARCH);
    let mut places = ["lib", "lib64", &own]
        .map(|folder| prefix.join(folder).join("libarcher.so"))
        .into_iter();
    places.find(|path| path.is_file())
}

/// Puts the race in place of the exit status. Its two lines also go before the report in the way of
/// a compiler, so that pages and pipelines show them beside the code.
pub fn explain(entry: &mut Entry, source: &Source) {
    let status = format!("it exited with status {REPORTED}");
    let reword = |message: &mut Option<String>, cause: &str| {
        if let Some((case, _)) = message.as_ref().and_then(|text| text.split_once(&status)) {
            *message = Some(format!("{case}{cause}"));
        }
    };
    for result in &mut entry.cases {
        reword(&mut result.message, &format!("{TOOL} found a fault"));
    }
    let Some(report) = &mut entry.output else {
        return;
    };
    let [(late, here), (early, there)] = match accesses(report, source) {
        Some(both) => both,
        None if report.contains("data race") => {
            let cause = "two threads race for the same memory; the report names no lines without llvm-symbolizer";
            return reword(&mut entry.message, cause);
        }
        None => return,
    };
    let cause = format!(
        "a data race: one thread's {early} at {there} and another's {late} at {here} use the same memory, with no lock or barrier between them"
    );
    reword(&mut entry.message, &cause);
    let mut marks = vec![
        format!("{here}: error: this {late} races with the {early} at {there}\n"),
        format!("{there}: error: this {early} races with the {late} at {here}\n"),
    ];
    marks.dedup();
    report.insert_str(0, &marks.concat());
}

/// The kind and the place of a report's two accesses, the later one first.
fn accesses(report: &str, source: &Source) -> Option<[(&'static str, String); 2]> {
    let (_, race) = report.split_once("ThreadSanitizer: data race")?;
    let access = |paragraph: &str| {
        let mut lines = paragraph
            .lines()
            .skip_while(|line| !line.contains(" of size "));
        let kind = if lines.next()?.to_lowercase().contains("write") {
            "write"
        } else {
            "read"
        };
        let places = Vec::from_iter(lines.filter_map(place));
        // The innermost frames may be in a library's header, or in a file that the course provides.
        let is_own = |(file, _): &&(&str, u32)| {
            source.files.keys().any(|own| {
                !file.starts_with("/usr/")
                    && (Path::new(file).ends_with(own) || own.ends_with(file))
            })
        };
        let (file, line) = places.iter().find(is_own).or(places.first())?;
        Some((kind, format!("{}:{line}", one_line(file))))
    };
    let mut paragraphs = race.split("\n\n");
    Some([access(paragraphs.next()?)?, access(paragraphs.next()?)?])
}

/// The file and line of a frame such as `#0 src/main.c:47:9 in simulate`.
fn place(frame: &str) -> Option<(&str, u32)> {
    let (_, rest) = frame.trim_start().strip_prefix('#')?.split_once(' ')?;
    let (file, rest) = rest.split_once(':')?;
    let line = rest.split([':', ' ']).next()?.parse().ok()?;
    Some((file.trim_start_matches("./"), line))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    const REPORT: &str = "WARNING: ThreadSanitizer: data race (pid=2)
  Read of size 4 at 0x7b0 by thread T1:
    #0 /usr/include/c++/12/bits/stl_algobase.h:259:11 in std::max<int>
    #1 (program+0x1f) in memcpy
    #2 src/my sum.cc:47:9 in .omp_outlined.

  Previous atomic write of size 4 at 0x7b0 by main thread:
    #0 ./driver.c:9 in main

  Location is heap block of size 4 at 0x7b0 allocated by main thread:
    #0 src/my sum.cc:3:1 in make";

    #[test]
    fn each_access_is_put_at_its_innermost_line_in_the_hand_in() {
        let source = Source::from_files([("src/my sum.cc".to_owned(), Vec::new())]);
        let expected = [
            ("read", "src/my sum.cc:47".to_owned()),
            ("write", "driver.c:9".to_owned()),
        ];
        assert_eq!(accesses(REPORT, &source), Some(expected));
        feed_damaged(&[REPORT], 500, |bytes| {
            accesses(&String::from_utf8_lossy(bytes), &source).is_some()
        });
    }
}
