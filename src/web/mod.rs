//! The online judge.
//!
//! ```text
//! browser → pages ┐                         ┌ jobs → course::queue::Worker
//!                 ├ access → UserView → store                 ↓
//! client  → json  ┘                         └ results ←───────┘
//! ```
//!
//! All that matters is in the store, so the process may be killed at any moment.

mod access;
mod admission;
mod boards;
mod downloads;
mod json;

mod pages;
mod refusal;
mod served_problem;
mod submissions;

mod routes;
mod site;

mod stages;
mod upload;
mod view;

use std::convert::Infallible;

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::thread;

use self::site::Site;
use crate::config::Config;
use crate::course::queue::{self, Owner, Place, Worker};
use crate::course::{Round, open_store};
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
    let store = open_store(&config)?;
    if !Round::Leaderboard.draw(&config)?.is_hidden() {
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
    let _only_server = queue::lock(&store, Owner::Server)?;
    let (notify, notified) = mpsc::sync_channel(1);
    let site = Arc::new(Site::new(config, notify)?);
    let on_event = |submission, event| site.stages.note(submission, event);
    let on_progress = |progress: queue::Progress| site.stages.log(progress);
    let place = Place {
        on_slurm: settings.slurm,
        sandbox: Isolation::Full,
        private: None,
    };
    let mut worker = Worker::new(
        &store,
        &site.config,
        Owner::Server,
        &place,
        &on_event,
        &on_progress,
    )?;
    let listener = TcpListener::bind(&settings.listen).map_err(|cause| {
        Error::input(format_args!(
            "cannot listen on {}: {}",
            settings.listen,
            describe(&cause)
        ))
    })?;
    for served in &site.problems {
        site.standings(&store, &served.name)?;
    }

    let address = listener.local_addr().cannot("listen")?;
    answer_requests(site.clone(), listener, cores.map(|[server, _]| server))?;
    ready(address)?;
    worker.serve(|| notified.recv().unwrap_or_default())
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
