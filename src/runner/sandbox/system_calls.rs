//! System calls that a sandboxed program is denied.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::Isolation;
use crate::runner::{Process, cores};

const ALWAYS_DENIED: [i64; 19] = [
    // These reach kernel code that no submission needs. `clone3` hides its flags from a filter.
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_clone3,
    libc::SYS_mount,
    libc::SYS_bpf,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
    libc::SYS_syslog,
    // The user's keys, and places to keep an answer between runs.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SYS_SETXATTRAT,
    // Memory that belongs to no process, and so escapes the limit.
    libc::SYS_memfd_create,
    libc::SYS_shmget,
    libc::SYS_msgget,
    libc::SYS_semget,
];

/// Landlock does not govern a file's mode and dates, which could hold an answer between runs.
const METADATA_CHANGES: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// Recent calls, which have one number on every architecture.
const SYS_FCHMODAT2: i64 = 452;
const SYS_SETXATTRAT: i64 = 463;

/// On x86-64 each call has a second number, for the x32 ABI.
const X32_BIT: i64 = 0x4000_0000;
/// There, `sendmsg` and `sendmmsg` have numbers of their own.
const X32_SENDS: [i64; 2] = [518 | X32_BIT, 538 | X32_BIT];

/// A call is matched if any of its rules holds, or always if it has none.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

pub fn filters(process: &Process) -> Result<Vec<BpfProgram>, BackendError> {
    let confinement = &process.confinement;
    let mut denied: Calls = ALWAYS_DENIED
        .into_iter()
        .map(|call| (call, Vec::new()))
        .collect();
    let new_user = libc::CLONE_NEWUSER as u64;
    denied.insert(
        libc::SYS_clone,
        vec![rule([(0, SeccompCmpOp::MaskedEq(new_user), new_user)])?],
    );
    // A program that lowered the launcher's limits could stop the launcher from watching it.
    denied.insert(libc::SYS_prlimit64, vec![rule([(0, SeccompCmpOp::Ne, 0)])?]);
    if !confinement.profiling {
        denied.insert(libc::SYS_perf_event_open, Vec::new());
    }

    // A network namespace contains these families, but not, say, sockets to the hypervisor.
    let mut families = vec![
        libc::AF_UNIX,
        libc::AF_INET,
        libc::AF_INET6,
        libc::AF_NETLINK,
    ];
    if confinement.isolation == Isolation::Partial && !confinement.loopback {
        // CUDA makes local sockets, but needs to reach nobody through them.
        families.truncate(usize::from(confinement.gpu));
        denied.insert(libc::SYS_connect, Vec::new());
    }
    let is_other = families
        .iter()
        .map(|&family| (0, SeccompCmpOp::Ne, family as u64));
    denied.insert(libc::SYS_socket, Vec::from_iter(rule(is_other).ok()));

    // These pretend to succeed, so as not to upset a program's runtime.
    let keeps_cores = process.cores.is_some() || cores::are_withheld();
    let mut ignored = Vec::from_iter(keeps_cores.then_some(libc::SYS_sched_setaffinity));
    // A build must be able to mark its product as executable.
    if confinement.isolation == Isolation::Partial && !process.is_build() {
        ignored.extend(METADATA_CHANGES);
    }
    // "Not implemented" makes libraries fall back on older calls.
    let mut filters = vec![filter(denied, SeccompAction::Errno(libc::ENOSYS as u32))?];
    if !ignored.is_empty() {
        filters.push(filter(
            ignored.into_iter().map(|call| (call, Vec::new())).collect(),
            SeccompAction::Errno(0),
        )?);
    }
    Ok(filters)
}

/// Raises SIGSYS for each call by which a program can bring SIGKILL or SIGTERM on itself.
pub fn own_signals() -> Result<BpfProgram, BackendError> {
    const F_SETSIG: i32 = 10;
    let fatal = [libc::SIGKILL, libc::SIGTERM];
    let timed = [libc::RLIMIT_CPU as i32, libc::RLIMIT_RTTIME as i32];
    let process_options = [libc::PR_SET_PDEATHSIG, libc::PR_SET_SECCOMP];
    // A call, one of its arguments, and that argument's values. Without values it always matches.
    let watched: [(i64, u8, &[i32]); 15] = [
        (libc::SYS_kill, 1, &fatal),
        (libc::SYS_tkill, 1, &fatal),
        (libc::SYS_tgkill, 2, &fatal),
        (libc::SYS_rt_sigqueueinfo, 1, &fatal),
        (libc::SYS_rt_tgsigqueueinfo, 2, &fatal),
        (libc::SYS_pidfd_send_signal, 1, &fatal),
        (libc::SYS_setrlimit, 0, &timed),
        (libc::SYS_prlimit64, 1, &timed),
        (libc::SYS_prctl, 0, &process_options),
        (libc::SYS_fcntl, 1, &[F_SETSIG]),
        (libc::SYS_timer_create, 0, &[]),
        (libc::SYS_mq_notify, 0, &[]),
        (libc::SYS_perf_event_open, 0, &[]),
        (libc::SYS_ptrace, 0, &[]),
        (libc::SYS_seccomp, 0, &[]),
    ];
    let mut calls = Calls::new();
    for (call, argument, values) in watched {
        let equals = |&value: &i32| rule([(argument, SeccompCmpOp::Eq, value as u64)]);
        calls.insert(call, values.iter().map(equals).collect::<Result<_, _>>()?);
    }
    // The lowest byte of `clone`'s flags is the signal that the child's end sends.
    let on_exit = fatal.map(|signal| rule([(0, SeccompCmpOp::MaskedEq(0xff), signal as u64)]));
    calls.insert(
        libc::SYS_clone,
        on_exit.into_iter().collect::<Result<_, _>>()?,
    );
    filter(calls, SeccompAction::Trap)
}

/// Hands each call that can begin a connection to the filter's listener.
pub fn connections() -> Result<BpfProgram, BackendError> {
    let always = [
        libc::SYS_socket,
        libc::SYS_connect,
        libc::SYS_accept,
        libc::SYS_accept4,
    ];
    let mut calls = Calls::from(always.map(|call| (call, Vec::new())));
    // With this flag, sending connects too.
    let fast_open = libc::MSG_FASTOPEN as u64;
    for (call, flags) in [
        (libc::SYS_sendto, 3),
        (libc::SYS_sendmsg, 2),
        (libc::SYS_sendmmsg, 3),
    ] {
        calls.insert(
            call,
            vec![rule([(
                flags,
                SeccompCmpOp::MaskedEq(fast_open),
                fast_open,
            )])?],
        );
    }
    calls.extend(X32_SENDS.map(|call| (call, Vec::new())));
    // seccompiler has no such action, so another one stands in for it.
    let mut program = filter(calls, SeccompAction::Trace(0))?;
    let stand_in = (
        (libc::BPF_RET | libc::BPF_K) as u16,
        libc::SECCOMP_RET_TRACE,
    );
    for step in program
        .iter_mut()
        .filter(|step| (step.code, step.k) == stand_in)
    {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

/// A rule that matches when all its comparisons hold. It needs at least one comparison.
fn rule(
    comparisons: impl IntoIterator<Item = (u8, SeccompCmpOp, u64)>,
) -> Result<SeccompRule, BackendError> {
    let condition = |(argument, operator, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, value)
    };
    SeccompRule::new(
        comparisons
            .into_iter()
            .map(condition)
            .collect::<Result<_, _>>()?,
    )
}

fn filter(mut calls: Calls, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    let twins: Vec<i64> = calls.keys().map(|call| call | X32_BIT).collect();
    calls.extend(twins.into_iter().map(|call| (call, Vec::new())));
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(calls, SeccompAction::Allow, action, architecture)?.try_into()
}
