//! Accepts connections, but never so many that the judge runs out of file descriptors. When all
//! places are taken, the connection that has been silent longest makes room.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::serve::Listener;
use rustix::net::Shutdown;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};

use crate::support::mutex::lock;

const MOST_CONNECTIONS: u64 = 4096;
/// A connection that has been silent for less time is waiting for its answer, or about to ask.
const SILENCE: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

pub struct Connections {
    listener: TcpListener,
    open: Vec<Weak<Mutex<Watched>>>,
    most: usize,
}

struct Watched {
    stream: TcpStream,
    last_used: Instant,
}

impl Connections {
    pub fn new(listener: TcpListener) -> Self {
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        let _ = setrlimit(Resource::Nofile, limit);
        // An upload has a temporary file too, and the last third is the judge's.
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self {
            listener,
            open: Vec::new(),
            most: (descriptors / 3).clamp(1, MOST_CONNECTIONS) as usize,
        }
    }

    /// Closes up to a quarter of the connections. Returns whether there is room already.
    fn make_room(&mut self) -> bool {
        self.open.retain(|connection| connection.strong_count() > 0);
        if self.open.len() < self.most {
            return true;
        }
        let mut open = Vec::from_iter(self.open.iter().filter_map(Weak::upgrade));
        open.sort_by_cached_key(|connection| lock(connection).last_used);
        for connection in open.iter().take(self.most.div_ceil(4)) {
            let connection = lock(connection);
            if connection.last_used.elapsed() >= SILENCE {
                let _ = rustix::net::shutdown(&connection.stream, Shutdown::Both);
            }
        }
        false
    }
}

impl Listener for Connections {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        while !self.make_room() {
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        let (stream, address) = Listener::accept(&mut self.listener).await;
        let last_used = Instant::now();
        let watched = Arc::new(Mutex::new(Watched { stream, last_used }));
        self.open.push(Arc::downgrade(&watched));
        (Connection(watched), address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

pub struct Connection(Arc<Mutex<Watched>>);

impl Connection {
    fn transfer<T>(&self, poll: impl FnOnce(Pin<&mut TcpStream>) -> Poll<T>) -> Poll<T> {
        let mut watched = lock(&self.0);
        let polled = poll(Pin::new(&mut watched.stream));
        if polled.is_ready() {
            watched.last_used = Instant::now();
        }
        polled
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.transfer(|stream| stream.poll_read(context, buffer))
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.transfer(|stream| stream.poll_write(context, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut lock(&self.0).stream).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut lock(&self.0).stream).poll_shutdown(context)
    }
}
