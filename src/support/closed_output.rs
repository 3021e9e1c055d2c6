//! Notices that podium was started without standard output, as by `podium … >&-`.
//!
//! Before `main`, Rust opens /dev/null in place of a closed stream. From then on it cannot be told
//! from output that the user discards on purpose, so the check has to run even earlier.

use std::sync::atomic::{AtomicBool, Ordering};

static WAS_CLOSED: AtomicBool = AtomicBool::new(false);

// SAFETY: the loader calls each function in this section once, and `look` needs no Rust runtime.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = look;

extern "C" fn look() {
    // SAFETY: F_GETFD only reads a descriptor's flags, and fails if there is no such descriptor.
    let flags = unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) };
    WAS_CLOSED.store(flags == -1, Ordering::Relaxed);
}

pub fn was_closed_at_start() -> bool {
    WAS_CLOSED.load(Ordering::Relaxed)
}
