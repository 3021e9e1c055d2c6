//! How much memory a program's processes use, as /proc shows it.

use std::fs;

use rustix::process::Pid;

use super::process_tree::read_lossy;

pub fn use_more_than(family: &[Pid], limit: u64) -> bool {
    let total = |measure: &dyn Fn(Pid) -> Option<u64>| {
        family.iter().filter_map(|&pid| measure(pid)).sum::<u64>()
    };
    // Resident sizes are cheap, but count a page once for each process that shares it.
    total(&resident) > limit && total(&|pid| proportional(pid).or_else(|| resident(pid))) > limit
}

/// The peak of the largest process among the descendants that have ended, mapped files included.
pub fn peak_of_descendants() -> u64 {
    // SAFETY: the call fills in one `rusage`, for which all zeros is valid too.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    (usage.ru_maxrss as u64) << 10
}

/// The peak of a living process since it started its program.
pub fn peak_of(pid: Pid) -> Option<u64> {
    sum_of_fields(&read_lossy(&format!("/proc/{pid}/status"))?, &["VmHWM:"])
}

fn resident(pid: Pid) -> Option<u64> {
    let of = |path: &str| resident_in_status(&read_lossy(path)?);
    of(&format!("/proc/{pid}/status")).or_else(|| {
        // A process whose first thread has ended shows its memory only under the others.
        let mut threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        threads.find_map(|thread| of(thread.path().join("status").to_str()?))
    })
}

/// gVisor has only `VmRSS`, which includes mapped files.
fn resident_in_status(status: &str) -> Option<u64> {
    sum_of_fields(status, &["RssAnon:", "RssShmem:", "VmSwap:"])
        .or_else(|| sum_of_fields(status, &["VmRSS:"]).filter(|&bytes| bytes > 0))
}

/// gVisor and Linux before 5.3 have no totals, so there each mapping is counted.
fn proportional(pid: Pid) -> Option<u64> {
    let totals = read_lossy(&format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    sum_of_fields(&totals, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])
        .or_else(|| sum_of_mappings(&read_lossy(&format!("/proc/{pid}/smaps"))?))
}

/// Shared memory counts in full. Of any other mapping only the anonymous pages count.
fn sum_of_mappings(smaps: &str) -> Option<u64> {
    let (mut total, mut share, mut is_shared_memory) = (None, 0, false);
    for line in smaps.lines() {
        if let Some(bytes) = field(line, "Pss:") {
            share = bytes;
        } else if let Some(anonymous) = field(line, "Anonymous:") {
            *total.get_or_insert(0) += match is_shared_memory {
                true => share,
                false => share.min(anonymous),
            };
        } else if let [_, access, _, _, _, path @ ..] = &Vec::from_iter(line.split_whitespace())[..]
            && !line.starts_with("VmFlags:")
        {
            let is_in_memory = |path: &&str| {
                ["/dev/shm/", "/dev/zero"]
                    .iter()
                    .any(|start| path.starts_with(start))
            };
            is_shared_memory = access.ends_with('s') && path.first().is_none_or(is_in_memory);
        }
    }
    total
}

fn sum_of_fields(text: &str, names: &[&str]) -> Option<u64> {
    let find = |name: &&str| text.lines().find_map(|line| field(line, name));
    names.iter().map(find).sum()
}

/// In bytes, from a line such as `RssAnon:  12 kB`.
fn field(line: &str, name: &str) -> Option<u64> {
    let kibibytes = line.strip_prefix(name)?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_measured_with_the_few_fields_that_gvisor_has() {
        let status = "Name:\ta\nVmSize:\t9000 kB\nVmRSS:\t700 kB\nVmData:\t800 kB\n";
        assert_eq!(resident_in_status(status), Some(700 << 10));
        let linux = format!("{status}RssAnon:\t30 kB\nRssShmem:\t2 kB\nVmSwap:\t0 kB\n");
        assert_eq!(resident_in_status(&linux), Some(32 << 10));

        let mapping = |access: &str, path: &str, resident: u32, anonymous: u32| {
            format!(
                "1000-2000 {access} 00000000 00:00 0    {path}\nRss: {resident} kB\nPss: {resident} kB\n\
                 Anonymous: {anonymous} kB\nSwapPss: 0 kB\nVmFlags: rd wr mr mw me ac\n"
            )
        };
        let smaps = [
            mapping("rw-p", "[heap]", 1, 1),
            mapping("rw-p", "/lib/libc.so", 5000, 20),
            mapping("rw-s", "/dev/zero (deleted)", 300, 0),
            mapping("r--s", "/inputs/large file", 60_000, 0),
        ];
        assert_eq!(sum_of_mappings(&smaps.concat()), Some(321 << 10));
        assert_eq!(sum_of_mappings(""), None);
    }

    #[test]
    fn the_sum_of_this_kernels_mappings_holds_touched_memory_but_not_reserved_memory() {
        let mut region = memmap2::MmapMut::map_anon(1 << 30).unwrap();
        region[..8 << 20].fill(1);
        let smaps = read_lossy("/proc/self/smaps").unwrap();
        let (touched, size) = (
            sum_of_mappings(&smaps).unwrap(),
            read_lossy("/proc/self/status").unwrap(),
        );
        let reserved = sum_of_fields(&size, &["VmSize:"]).unwrap();
        assert!(touched >= 8 << 20 && touched < reserved, "{touched}");
    }
}
