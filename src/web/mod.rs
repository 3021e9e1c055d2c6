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
mod cache;
mod connections;
mod decisions;
mod diagnostics;
mod disclosure;
mod downloads;
mod grades;
mod health;
mod json;
mod leaderboards;
mod live;
mod log;
mod pages;
mod refusal;
mod repeat;
mod routes;
mod served_problem;
mod site;
mod stages;
mod standings;
mod submissions;
mod toolchain_health;
mod upload;
mod view;

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroU16;
use std::sync::Arc;
use std::thread;

use self::connections::Connections;
use self::live::LiveSite;
use self::site::Site;
use crate::config::Config;
use crate::course::queue::{self, Owner, Place, Shared, Worker};
use crate::course::{Store, adopt_secret, check_secret, open_store, slot_warnings};
use crate::runner::{Cores, Isolation, Slot};
use crate::support::error::{Context, Error, Result, describe};

/// Requests that may use the store at once.
const STORE_THREADS: usize = 8;

pub struct Settings {
    pub listen: String,
    pub slurm: bool,
    pub own_core: bool,
    pub slots: NonZeroU16,
    pub new_secret: bool,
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
    let slots = Slot::divide(settings.slots)?;
    let store = open_store(&config)?;
    if !settings.new_secret {
        check_secret(&store, &config)?;
    }
    let site = Arc::new(Site::new(config, settings.slurm)?);
    Isolation::try_full().map_err(|cause| {
        Error::failure(format_args!(
            "the full sandbox does not work on this machine ({cause}), and students' programs never run \
             without it; `podium doctor` says how to enable it"
        ))
    })?;
    let _only_server = queue::lock(&store, Owner::Server)?;
    adopt_secret(&store, &site.config, settings.new_secret)?;
    let (live, stages) = (LiveSite::new(site.clone()), site.stages.clone());
    let on_event = |submission, event| stages.note(submission, event);
    let on_progress = |progress: queue::Progress| stages.log(progress);
    let place = Place {
        on_slurm: settings.slurm,
        sandbox: Isolation::Full,
        private: None,
        shared: &Shared::default(),
    };
    // A machine that cannot judge at all is reported now, and not in the log.
    Worker::new(
        &store,
        &site.config,
        Owner::Server,
        &place,
        &on_event,
        &|_| (),
    )?;
    let listener = TcpListener::bind(&settings.listen).map_err(|cause| {
        Error::input(format_args!(
            "cannot listen on {}: {}",
            settings.listen,
            describe(&cause)
        ))
    })?;
    site.warm_up(&store)?;

    let address = listener.local_addr().cannot("listen")?;
    answer_requests(live.clone(), listener, cores.map(|[server, _]| server))?;
    let problems = Vec::from_iter(site.problems.iter().map(|served| served.name.as_str()));
    log::event(format_args!(
        "podium {} serves {} on {address}",
        env!("CARGO_PKG_VERSION"),
        problems.join(", ")
    ));
    for toolchain in site.toolchain_health()?.iter() {
        if let Some(fault) = &toolchain.fault {
            log::event(format_args!(
                "the form does not offer {}: {fault}",
                toolchain.name
            ));
        }
    }
    if site.config.patience.overtime.is_none() {
        log::event(
            "one slow program can hold up the queue for minutes; `patience.overtime = 35` in judge.toml bounds that",
        );
    }
    Slot::describe_all().into_iter().for_each(log::event);
    ready(address)?;
    let work = || -> Result<Infallible> {
        let store = queue::persist(&on_progress, || Store::open(&site.config));
        // Each set of settings gets a worker of its own.
        loop {
            let site = live.current();
            if Slot::of_this_thread().is_some_and(|slot| slot.index == 0) {
                let problems = site.config.assigned_problems().into_iter();
                let cores = slots[0].cores.count();
                problems
                    .flat_map(|name| slot_warnings(&site.config, name, cores))
                    .for_each(log::warning);
            }
            let is_outdated = || {
                stages.heartbeat();
                !Arc::ptr_eq(&site, &live.current())
            };
            let new_worker = || {
                Worker::new(
                    &store,
                    &site.config,
                    Owner::Server,
                    &place,
                    &on_event,
                    &on_progress,
                )
            };
            queue::serve(new_worker, &on_progress, &site.notifier, is_outdated);
        }
    };
    Slot::in_each(work).map(|never| never[0])
}

fn answer_requests(site: LiveSite, listener: TcpListener, cores: Option<Cores>) -> Result<()> {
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
    let server = axum::serve(
        Connections::new(listener.cannot("listen")?),
        routes::router(site),
    );
    thread::spawn(move || {
        if let Some(Err(error)) = cores.map(Cores::enter) {
            log::warning(error);
        }
        // It waits out errors in accepting connections, and never returns.
        runtime.block_on(server.into_future())
    });
    Ok(())
}
