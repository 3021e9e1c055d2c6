//! The full sandbox: a root folder in memory that holds only what the program may see, no network
//! but its own loopback, and no process but its own.

use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process::{Gid, Pid, Uid, getegid, geteuid, pivot_root};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use super::allowed::{MAX_FILES, NOBODY, SYSTEM_FOLDERS, device_groups, devices};
use crate::runner::{Confinement, Process};

pub const ALL: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS;

const HARMLESS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// A program is always `nobody` inside. For root that is the real `nobody`, because root owns the
/// system's files even without capabilities; for others it is their own id under another name.
pub fn map_users(launcher: Pid, confinement: &Confinement) -> io::Result<()> {
    let write = |file: &str, text: &str| fs::write(format!("/proc/{launcher}/{file}"), text);
    let both = format!("0 0 1\n{NOBODY} {NOBODY} 1\n");
    if geteuid().is_root() && getegid().is_root() && write("uid_map", &both).is_ok() {
        let groups = device_groups(confinement).into_iter().map(Gid::as_raw);
        let more = String::from_iter(groups.map(|group| format!("{group} {group} 1\n")));
        return write("gid_map", &(both + &more));
    }
    write("setgroups", "deny")?;
    write("uid_map", &format!("{NOBODY} {} 1\n", geteuid().as_raw()))?;
    write("gid_map", &format!("{NOBODY} {} 1\n", getegid().as_raw()))
}

pub fn become_nobody(groups: &[Gid]) -> io::Result<()> {
    if geteuid().is_root() {
        let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
        set_thread_groups(groups)?;
        set_thread_res_gid(group, group, group)?;
        set_thread_res_uid(user, user, user)?;
    }
    Ok(())
}

pub fn enter(
    process: &Process,
    folder: &Path,
    populate: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    let confinement = &process.confinement;
    mount::mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?;
    let root = Root::mount(
        &folder.with_file_name("root"),
        process.resources.map_or(1 << 30, |most| most.disk),
    )?;
    for system in SYSTEM_FOLDERS
        .map(Path::new)
        .into_iter()
        .filter(|path| path.exists())
    {
        match fs::read_link(system) {
            Ok(target) if fs::canonicalize(system)?.starts_with("/usr") => {
                symlink(target, root.place(system))?
            }
            _ => root.show(system)?,
        }
    }
    // Shallow paths first, so that a deeper one can make an exception.
    let real = confinement
        .readable
        .iter()
        .map(|path| fs::canonicalize(path).map_err(at(path)));
    let real = real.collect::<io::Result<Vec<_>>>()?;
    let shown = real.iter().map(|path| (path.as_path(), true));
    let mut exceptions: Vec<_> = confinement
        .hidden
        .iter()
        .map(|path| (Path::new(path), false))
        .chain(shown)
        .collect();
    exceptions.sort();
    for (path, visible) in exceptions {
        if visible {
            root.show(path)
        } else {
            root.hide(path)
        }?;
    }
    for path in &confinement.readable {
        root.copy_links(path).map_err(at(path))?;
    }
    devices(confinement)
        .iter()
        .try_for_each(|device| root.show(device))?;
    root.make_mounts_read_only()?;
    root.add_standard_places()?;
    populate(&root.place(folder))?;

    std::env::set_current_dir(&root.0)?;
    pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")?;
    if let Some(network) = &confinement.network {
        return Ok(rustix::system::sethostname(network.host_name.as_bytes())?);
    }
    rustix::system::sethostname(b"localhost")?;
    if confinement.loopback {
        raise_loopback()?;
    }
    Ok(())
}

/// The future root folder. It is the one writable place, so its size is the disk limit.
struct Root(PathBuf);

impl Root {
    fn mount(at: &Path, size: u64) -> io::Result<Self> {
        fs::create_dir(at)?;
        let options = CString::new(format!("size={size},nr_inodes={MAX_FILES},mode=0777"))?;
        mount::mount("podium", at, "tmpfs", HARMLESS, options.as_c_str())?;
        Ok(Self(at.to_owned()))
    }

    fn place(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn show(&self, path: &Path) -> io::Result<()> {
        let place = self.place(path);
        let show = || {
            if path.is_dir() {
                fs::create_dir_all(&place)?;
            } else if !place.exists() {
                fs::create_dir_all(place.parent().unwrap_or(&place))?;
                File::create(&place)?;
            }
            Ok(mount::mount_bind_recursive(path, &place)?)
        };
        show().map_err(at(path))
    }

    /// Makes the links and folders that `path` passes through, so that it leads where it does outside.
    /// A second mount under the link's name would uncover what is hidden under the real name.
    fn copy_links(&self, path: &Path) -> io::Result<()> {
        let steps = Vec::from_iter(path.ancestors());
        for step in steps.into_iter().rev() {
            let (Some(parent), Some(name)) = (step.parent(), step.file_name()) else {
                continue;
            };
            let parent = fs::canonicalize(parent)?;
            let place = self.place(parent.join(name));
            let is_missing = place.symlink_metadata().is_err();
            if let Ok(target) = fs::read_link(step) {
                if is_missing {
                    symlink(&target, place)?;
                }
                self.copy_links(&parent.join(target))?;
            } else if is_missing {
                fs::create_dir(place)?;
            }
        }
        Ok(())
    }

    fn hide(&self, path: &Path) -> io::Result<()> {
        let place = self.place(path);
        match fs::symlink_metadata(&place) {
            Ok(found) if found.is_dir() => {
                mount::mount("hidden", place, "tmpfs", HARMLESS, c"mode=0755")?
            }
            Ok(_) => mount::mount_bind("/dev/null", place)?,
            Err(_) => {}
        }
        Ok(())
    }

    /// Makes everything mounted so far read-only. Devices can still be written to.
    fn make_mounts_read_only(&self) -> io::Result<()> {
        let table = fs::read("/proc/self/mountinfo")?;
        let lines = table.split(|&byte| byte == b'\n');
        let points = lines
            .filter_map(|line| line.split(|&byte| byte == b' ').nth(4))
            .map(unescape);
        for point in points.filter(|point| point.starts_with(&self.0) && *point != self.0) {
            match make_read_only(&point) {
                // This mount is covered by a later one, or we cannot reach it and neither can the
                // program.
                Err(
                    rustix::io::Errno::NOENT | rustix::io::Errno::ACCESS | rustix::io::Errno::INVAL,
                ) => {}
                sealed => sealed?,
            }
        }
        Ok(())
    }

    fn add_standard_places(&self) -> io::Result<()> {
        for folder in ["tmp", "var/tmp", "dev/shm", "dev/pts", "proc"] {
            fs::create_dir_all(self.place(folder))?;
        }
        let options = c"newinstance,ptmxmode=0666,mode=0620";
        mount::mount(
            "devpts",
            self.place("dev/pts"),
            "devpts",
            MountFlags::NOSUID,
            options,
        )?;
        // Writable, because CUDA does not start unless it can name its threads.
        mount::mount(
            "proc",
            self.place("proc"),
            "proc",
            HARMLESS | MountFlags::NOEXEC,
            None,
        )?;
        let settings = self.place("proc/sys");
        mount::mount_bind(&settings, &settings)?;
        make_read_only(&settings)?;
        let links = [
            ("ptmx", "pts/ptmx"),
            ("fd", "/proc/self/fd"),
            ("stdin", "fd/0"),
            ("stdout", "fd/1"),
            ("stderr", "fd/2"),
        ];
        links
            .into_iter()
            .try_for_each(|(name, target)| symlink(target, self.place("dev").join(name)))
    }
}

/// Adds `path` to an error's message.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("{}: {error}", path.display()))
}

fn make_read_only(point: &Path) -> rustix::io::Result<()> {
    // In a user namespace a remount must keep these flags. It keeps those about access times itself.
    let kept = [
        (StatVfsMountFlags::NODEV, MountFlags::NODEV),
        (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
    ];
    let present = statvfs(point)?.f_flag;
    let kept = kept
        .into_iter()
        .filter(|(flag, _)| present.contains(*flag))
        .map(|(_, flag)| flag);
    let flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | kept.collect();
    mount::mount_remount(point, flags, "")
}

/// The mount table writes a blank or backslash in a path as `\` and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |code, digit| code << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

fn raise_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: all zeros is a valid `ifreq`, which is what this request reads.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if status == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
