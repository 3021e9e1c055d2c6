//! Saves the report of perf or Nsight Compute, for those tools' own viewers.

use std::io::Write;
use std::path::Path;

use super::traced_run::{Subject, TRACE};
use crate::judge::case_run::Role;
use crate::judge::diagnose::wrapped;
use crate::support::error::Result;
use crate::support::files;
use crate::support::text::shell_line;

/// Returns a remark on how to open the file, or on why there is none.
pub fn save(subject: &Subject, path: &Path) -> Result<String> {
    let (command, viewer, install) = match subject.on_gpu {
        true => (
            format!("ncu --set full --launch-count 5 --clock-control none --export {TRACE}"),
            "ncu-ui",
            "Nsight Compute comes with the CUDA toolkit",
        ),
        // The sandbox has no privileges, and without them perf refuses to record call graphs.
        false => (
            format!(
                "perf record --event task-clock:u --freq 1000 --mmap-pages 32 --output {TRACE} --"
            ),
            "perf report --input",
            "on Debian it is in linux-perf, and on Ubuntu in linux-tools-generic",
        ),
    };
    let words = Vec::from_iter(command.split(' ').map(String::from));
    let profiled = match wrapped(subject.runnable, &words, true) {
        Ok(profiled) => profiled,
        Err(cause) => return Ok(format!("no profile is saved: {cause}; {install}")),
    };
    let _machine = subject.judge.own_machine()?;
    let traces = subject.trace(&profiled, (subject.workers, Role::Instrumented), &|_| ())?;
    Ok(
        match traces.map(|traces| traces.files.into_values().next()) {
            Ok(Some(report)) => {
                files::write(path, |file| file.write_all(&report))?;
                format!(
                    "its profile on case {} opens with: {viewer} {}",
                    subject.case.name,
                    shell_line([path.to_string_lossy()])
                )
            }
            Ok(None) => format!(
                "no profile is saved: {} wrote none; this machine may allow profiling only to administrators",
                words[0]
            ),
            Err(cause) => format!("no profile is saved: {cause}"),
        },
    )
}
