//! The online judge.
//!
//! ```text
//! browser → pages ┐                     ┌ queue → worker → Grader, here or on Slurm
//!                 ├ access → Desk → store                     ↓
//! client  → json  ┘                     └ results ←───────────┘
//! ```
//!
//! All that matters is in the store, so the process may be killed at any moment.

mod access;
mod admission;
mod boards;
mod downloads;
mod json;
mod limiter;
mod offer;
mod pages;
mod records;
mod refusal;
pub mod roster;
mod routes;
mod site;
mod tables;
mod turns;
mod upload;
mod worker;

use std::convert::Infallible;
use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use self::site::Site;
use self::worker::Worker;
use crate::config::Config;
use crate::course::{Round, Store};
use crate::judge::{Judge, SandboxPolicy};
use crate::runner::Cores;
use crate::runner::Isolation;
use crate::support::error::{Context, Error, Result, describe};
use crate::support::output::warn;

/// Requests that may use the store at once.
const STORE_THREADS: usize = 8;

pub struct Settings {
    pub listen: String,
    pub slurm: bool,
    pub own_core: bool,
}

/// Serves until the process is stopped. `ready` gets the address once requests are answered.
pub fn serve(
    config: Config,
    settings: &Settings,
    ready: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<Infallible> {
    let cores = settings.own_core.then(Cores::divide).transpose()?;
    if let Some([_, judge]) = cores {
        judge.enter()?;
    }
    let store = tables::open(&config)?;
    if !Round::Ranked.draw(&config)?.is_hidden() {
        return Err(Error::input(
            "the course has no secret, so the ranked cases would be the public ones; `podium init` writes one",
        ));
    }
    Isolation::try_full().map_err(|cause| {
        Error::failure(format_args!(
            "the full sandbox does not work on this machine ({cause}), and students' programs never run \
             without it; `podium doctor` says how to enable it"
        ))
    })?;
    let _only_server = claim(&store)?;

    let (ring, bell) = mpsc::sync_channel(1);
    let site = Arc::new(Site::new(config, ring)?);
    let relay = |event| worker::relay(&site, event);
    let mut judge = Judge::new(
        &site.config,
        SandboxPolicy::Exactly(Isolation::Full),
        &relay,
    )?;
    judge.keep_private(store.path().parent().unwrap_or(store.path()));

    let listener = TcpListener::bind(&settings.listen).map_err(|cause| {
        Error::input(format_args!(
            "cannot listen on {}: {}",
            settings.listen,
            describe(&cause)
        ))
    })?;
    for offer in &site.offers {
        boards::standings(&site, &store, &offer.name)?;
    }
    let worker = Worker {
        site: &site,
        store: &store,
        bell,
    };
    let address = listener.local_addr().cannot("listen")?;
    answer_requests(site.clone(), listener, cores.map(|[server, _]| server))?;
    ready(address)?;
    match settings.slurm {
        true => worker.run_on_slurm(),
        false => worker.run_here(&judge),
    }
}

/// Two servers on one queue would judge things twice.
fn claim(store: &Store) -> Result<File> {
    let path = store.path().with_added_extension("serving");
    let file = File::create(&path).map_err(|cause| Error::unwritable(&path, &cause))?;
    // A server that was just killed takes a moment to go.
    for _ in 0..20 {
        if file.try_lock().is_ok() {
            return Ok(file);
        }
        thread::sleep(Duration::from_millis(50));
    }
    Err(Error::in_file(
        store.path(),
        "another `podium serve` is using this store",
    ))
}

fn answer_requests(site: Arc<Site>, listener: TcpListener, cores: Option<Cores>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(STORE_THREADS)
        .build()
        .cannot("start the server")?;
    let listener = runtime.block_on(async {
        listener.set_nonblocking(true)?;
        // At a deadline, more connect at once than the usual backlog of 128.
        rustix::net::listen(&listener, 1024)?;
        tokio::net::TcpListener::from_std(listener)
    });
    let server = axum::serve(listener.cannot("listen")?, routes::router(site));
    thread::spawn(move || {
        if let Some(Err(error)) = cores.map(Cores::enter) {
            warn(error);
        }
        // It waits out errors in accepting connections, and never returns.
        runtime.block_on(server.into_future())
    });
    Ok(())
}
