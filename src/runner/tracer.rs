//! Watches a program's signals as a debugger does, to tell a stack overflow from other invalid memory
//! accesses. Only a repeat of a run that has failed is traced.

use std::fs;
use std::ops::Range;

use libc::{SIGSEGV, SIGSTOP, SIGSYS, SIGTRAP};
use rustix::process::Pid;

use super::{Ending, Limit};

/// A push, a call or a compiler's probe touches memory at most this far below the stack pointer.
const REACH_BELOW: u64 = 64 << 10;
/// A large frame can jump over a thread's guard page, and meet it later from below.
const LARGEST_FRAME: u64 = 256 << 20;

/// Lets the parent trace this process. Where tracing is forbidden, an overflow stays unnamed.
pub fn trace_me() {
    ptrace(libc::PTRACE_TRACEME as _, 0, 0);
}

/// Handles a traced thread that `signal` has stopped. It goes on, unless that answers the inquiry.
pub fn examine(thread: Pid, signal: i32) -> Option<Ending> {
    if signal == SIGSEGV && is_fault_in_stack(thread) == Some(true) {
        return Some(Ending::Exceeded(Limit::Stack));
    } else if signal == SIGSYS {
        // A program could catch it, or leave the forbidden call to a child.
        return Some(Ending::Signalled(SIGSYS));
    }
    let descendants =
        libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
    // Tracing itself causes these two signals.
    let passed_on = match signal {
        SIGTRAP | SIGSTOP => 0,
        other => other,
    };
    let thread = thread.as_raw_pid();
    ptrace(libc::PTRACE_SETOPTIONS as _, thread, descendants as usize);
    ptrace(libc::PTRACE_CONT as _, thread, passed_on as usize);
    None
}

/// For the requests whose `data` is a plain number.
fn ptrace(request: u32, thread: i32, data: usize) {
    // SAFETY: these requests touch no memory of this process.
    unsafe { libc::ptrace(request as _, thread, 0_usize, data) };
}

fn is_fault_in_stack(thread: Pid) -> Option<bool> {
    // SAFETY: the request fills in one `siginfo_t`, for which all zeros is valid too.
    let address = unsafe {
        let mut fault: libc::siginfo_t = std::mem::zeroed();
        libc::ptrace(
            libc::PTRACE_GETSIGINFO,
            thread.as_raw_pid(),
            0_usize,
            &raw mut fault,
        );
        // Only the kernel's own signals have a positive code, and an address.
        (fault.si_code > 0).then(|| fault.si_addr() as u64)?
    };
    // This file ends with the stack pointer and the program counter.
    let registers = fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
    let pointer = hex(registers
        .split_whitespace()
        .nth_back(1)?
        .strip_prefix("0x")?)?;
    let maps = fs::read(format!("/proc/{thread}/maps")).ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let is_mapped = |address, wanted: &str| {
        let mut mappings = maps.lines().filter_map(mapping);
        mappings.any(|(range, access)| range.contains(&address) && access.starts_with(wanted))
    };
    Some(
        !is_mapped(pointer, "rw")
            || (address..address.saturating_add(REACH_BELOW)).contains(&pointer)
            || (is_mapped(address, "---") && address.wrapping_sub(pointer) < LARGEST_FRAME),
    )
}

/// The addresses and permissions in a line such as `7f00-7f80 rw-p …`.
fn mapping(line: &str) -> Option<(Range<u64>, &str)> {
    let (addresses, rest) = line.split_once(' ')?;
    let (start, end) = addresses.split_once('-')?;
    Some((hex(start)?..hex(end)?, rest))
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}
