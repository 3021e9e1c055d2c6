//! The full sandbox on several nodes. Ranks must use the node's real network, or their times would
//! mean nothing. So the launcher makes each connection for them, and only among the run's nodes.
//!
//! seccomp stops the calls that begin a connection, and hands them to the launcher
//! (seccomp_unotify(2)). The launcher acts on its own copy of the address, which the program cannot
//! change after the check. What is then sent and received does not pass through podium.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, mpsc};
use std::{io, mem, thread};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use rustix::thread::set_no_new_privs;

use super::system_calls;

/// Ports from here on are never a service's, so ranks may always connect to them.
pub const LOWEST_SAFE_PORT: u16 = 49152;
/// The first kernel that lets the launcher give a program a socket.
const OLDEST_LINUX: [u32; 2] = [5, 9];
const MOST_WAITING_CALLS: usize = 400;
/// The size of a `sockaddr_in`.
const ADDRESS_BYTES: usize = 16;

/// From now on, this thread and its children reach only `peers`.
pub fn restrict_to(peers: &[Ipv4Addr]) -> io::Result<()> {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let version = release
        .split(['.', '-'])
        .map_while(|part| part.parse::<u32>().ok());
    if version.lt(OLDEST_LINUX) {
        return Err(io::Error::other(
            "that needs Linux 5.9; with --sandbox partial, ranks can use the whole network",
        ));
    }
    let (peers, lowest_port) = (peers.to_vec(), lowest_port());
    let (sender, receiver) = mpsc::channel();
    // A filter holds only for the thread that installs it, so this one stays free.
    thread::Builder::new().spawn(move || {
        let gate = receiver.recv().map(|listener| Gate {
            listener,
            peers,
            lowest_port,
        });
        gate.map(|gate| Arc::new(gate).serve())
    })?;
    sender.send(install_filter()?).map_err(io::Error::other)
}

/// MPI listens where the kernel chooses. Below that lie the node's services, such as ssh and mail.
fn lowest_port() -> u16 {
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    let first = range
        .split_whitespace()
        .next()
        .and_then(|port| port.parse().ok());
    first.unwrap_or(32768).clamp(1024, LOWEST_SAFE_PORT)
}

fn install_filter() -> io::Result<OwnedFd> {
    let mut filter = system_calls::connections().map_err(io::Error::other)?;
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr().cast(),
    };
    set_no_new_privs(true)?;
    // With the first flag, from Linux 5.19, no signal interrupts a call that is being answered.
    for flags in [libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0] {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: `program` points to a filter of its length, and the result is a new descriptor.
        unsafe {
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            if let listener @ 0.. = libc::syscall(libc::SYS_seccomp, mode, flags, &program) {
                return Ok(OwnedFd::from_raw_fd(listener as i32));
            }
        }
    }
    Err(io::Error::last_os_error())
}

struct Gate {
    listener: OwnedFd,
    peers: Vec<Ipv4Addr>,
    lowest_port: u16,
}

enum Reply {
    /// The kernel carries the call out. Only for a call whose arguments are all in registers.
    Continue,
    Value(i32),
}

impl Gate {
    fn serve(self: Arc<Self>) {
        loop {
            // SAFETY: all zeros is a valid `seccomp_notif`, and the kernel insists on it.
            let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
            match self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
                Ok(_) => {}
                Err(Errno::INTR | Errno::NOENT) => continue,
                Err(_) => return,
            }
            // Each call that waits holds a clone, a thread and descriptors that no limit counts.
            if Arc::strong_count(&self) > MOST_WAITING_CALLS {
                self.reply(call.id, Err(Errno::AGAIN.into()));
                continue;
            }
            // `connect` and `accept` may wait.
            let gate = self.clone();
            let answer = move || gate.reply(call.id, gate.carry_out(&call));
            if thread::Builder::new()
                .stack_size(128 << 10)
                .spawn(answer)
                .is_err()
            {
                self.reply(call.id, Err(Errno::NOMEM.into()));
            }
        }
    }

    fn carry_out(&self, call: &libc::seccomp_notif) -> io::Result<Reply> {
        let [first, second, third, fourth, ..] = call.data.args;
        match i64::from(call.data.nr) {
            libc::SYS_socket => {
                self.socket(call.id, [first, second, third].map(|word| word as i32))
            }
            libc::SYS_connect => self.connect(call, second),
            libc::SYS_accept => self.accept(call, [second, third], 0),
            libc::SYS_accept4 => self.accept(call, [second, third], fourth as u32),
            _ => Err(Errno::OPNOTSUPP.into()),
        }
    }

    fn socket(&self, id: u64, [family, kind, protocol]: [i32; 3]) -> io::Result<Reply> {
        let flags = kind & (libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        match (family, kind & !flags, protocol) {
            (libc::AF_UNIX | libc::AF_NETLINK, ..)
            | (libc::AF_INET, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => Ok(Reply::Continue),
            // UDP could send anywhere. MPI only asks such a socket about interfaces, and TCP can answer.
            (libc::AF_INET, libc::SOCK_DGRAM, _) => {
                let flags = SocketFlags::from_bits_retain(flags as u32);
                let own = flags | SocketFlags::CLOEXEC;
                let socket = net::socket_with(AddressFamily::INET, SocketType::STREAM, own, None)?;
                self.give(id, &socket, flags)
            }
            _ => Err(Errno::AFNOSUPPORT.into()),
        }
    }

    fn connect(&self, call: &libc::seccomp_notif, address_at: u64) -> io::Result<Reply> {
        let (socket, memory) = self.reach_into(call)?;
        let mut bytes = [0; 8];
        memory.read_exact_at(&mut bytes, address_at)?;
        let [family @ .., high, low, a, b, c, d] = bytes;
        let address = SocketAddrV4::new([a, b, c, d].into(), u16::from_be_bytes([high, low]));
        if i32::from(u16::from_ne_bytes(family)) != libc::AF_INET
            || !self.is_peer(address)
            || address.port() < self.lowest_port
        {
            return Err(Errno::CONNREFUSED.into());
        }
        net::connect(&socket, &address)?;
        Ok(Reply::Value(0))
    }

    fn accept(
        &self,
        call: &libc::seccomp_notif,
        [address_at, size_at]: [u64; 2],
        flags: u32,
    ) -> io::Result<Reply> {
        let ((socket, memory), flags) =
            (self.reach_into(call)?, SocketFlags::from_bits_retain(flags));
        let (connection, peer) = loop {
            let (connection, peer) = net::acceptfrom_with(&socket, flags | SocketFlags::CLOEXEC)?;
            let peer = peer.and_then(|peer| SocketAddrV4::try_from(peer).ok());
            if let Some(peer) = peer.filter(|&peer| self.is_peer(peer)) {
                break (connection, peer);
            }
        };
        if address_at != 0 {
            let (family, mut room) = ((libc::AF_INET as u16).to_ne_bytes(), [0; 4]);
            let bytes = [
                &family[..],
                &peer.port().to_be_bytes(),
                &peer.ip().octets(),
                &[0; 8],
            ]
            .concat();
            memory.read_exact_at(&mut room, size_at)?;
            let fitting = ADDRESS_BYTES.min(u32::from_ne_bytes(room) as usize);
            memory.write_all_at(&bytes[..fitting], address_at)?;
            memory.write_all_at(&(ADDRESS_BYTES as u32).to_ne_bytes(), size_at)?;
        }
        self.give(call.id, &connection, flags)
    }

    fn is_peer(&self, address: SocketAddrV4) -> bool {
        address.ip().is_loopback() || self.peers.contains(address.ip())
    }

    /// The socket that is the call's first argument, and the caller's memory.
    fn reach_into(&self, call: &libc::seccomp_notif) -> io::Result<(OwnedFd, File)> {
        let folder = format!("/proc/{}", call.pid);
        let status = fs::read(format!("{folder}/status"))?;
        let process = String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
        let process = pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        let socket = pidfd_getfd(process, call.data.args[0] as i32, PidfdGetfdFlags::empty())?;
        let memory = File::options()
            .read(true)
            .write(true)
            .open(format!("{folder}/mem"))?;
        // The caller still waits, so its number has not gone to another process.
        self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id })?;
        Ok((socket, memory))
    }

    /// Adds `socket` to the caller's descriptors.
    fn give(&self, id: u64, socket: &OwnedFd, flags: SocketFlags) -> io::Result<Reply> {
        let mut gift = libc::seccomp_notif_addfd {
            id,
            flags: 0,
            srcfd: socket.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (flags & SocketFlags::CLOEXEC).bits(),
        };
        Ok(Reply::Value(
            self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift)?,
        ))
    }

    fn reply(&self, id: u64, reply: io::Result<Reply>) {
        let (val, error, flags) = match reply {
            Ok(Reply::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Reply::Value(value)) => (value.into(), 0, 0),
            Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EFAULT), 0),
        };
        let mut response = libc::seccomp_notif_resp {
            id,
            val,
            error,
            flags,
        };
        // This fails if the caller has ended meanwhile.
        let _ = self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> rustix::io::Result<i32> {
        // SAFETY: each caller in this file passes the type that its request reads or fills in.
        match unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &raw mut *argument) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            value => Ok(value),
        }
    }
}
