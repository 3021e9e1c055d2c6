//! This process's descendants, as /proc shows them.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait, waitpid};

/// A stream that becomes readable when one of `signals` arrives. Reading it never blocks.
pub fn signal_pipe(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

/// The list is complete only if this process is a subreaper, which adopts its orphans.
pub fn descendants() -> io::Result<Vec<Pid>> {
    descendants_among(|_| true)
}

/// A quicker `descendants`, for measurements only. It misses some if process ids have wrapped around.
pub fn recent_descendants() -> Vec<Pid> {
    let me = getpid().as_raw_pid();
    descendants_among(|pid| pid.as_raw_pid() > me).unwrap_or_default()
}

fn descendants_among(is_candidate: impl Fn(Pid) -> bool) -> io::Result<Vec<Pid>> {
    let me = getpid();
    let names = fs::read_dir("/proc")?
        .flatten()
        .map(|entry| entry.file_name());
    let others = names
        .filter_map(|name| Pid::from_raw(name.to_str()?.parse().ok()?))
        .filter(|&pid| pid != me && is_candidate(pid));
    if me.is_init() {
        return Ok(others.collect());
    }
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for pid in others {
        if let Some(parent) = parent_of(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut family = children.remove(&me).unwrap_or_default();
    let mut visited = 0;
    while let Some(member) = family.get(visited) {
        family.extend(children.remove(member).unwrap_or_default());
        visited += 1;
    }
    Ok(family)
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = read_lossy(&format!("/proc/{pid}/stat"))?;
    // The program chooses the name in this line, and that name may hold parentheses itself.
    let (_, after_name) = stat.rsplit_once(')')?;
    Pid::from_raw(after_name.split_whitespace().nth(1)?.parse().ok()?)
}

/// Kills and reaps every descendant of this subreaper. Where killing the `launcher` ends them all,
/// /proc is not searched.
pub fn end_descendants(launcher: impl Into<Option<Pid>>) {
    if let Some(launcher) = launcher.into() {
        let _ = kill_process(launcher, Signal::KILL);
        let _ = waitpid(Some(launcher), WaitOptions::empty());
    }
    loop {
        match wait(WaitOptions::NOHANG | WaitOptions::from_bits_retain(libc::__WALL as u32)) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => {
                for pid in descendants().unwrap_or_default() {
                    let _ = kill_process(pid, Signal::KILL);
                }
                std::thread::yield_now();
            }
            Err(_) => return,
        }
    }
}

/// A process's name need not be UTF-8, and that must not hide it.
pub fn read_lossy(path: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

pub fn tasks_on_machine() -> u64 {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let total = load.split(['/', ' ']).nth(4);
    total.and_then(|total| total.parse().ok()).unwrap_or(0)
}
