//! What all requests share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::cache::Cache;
use super::refusal::{Refusal, WebResult};
use super::served_problem::ServedProblem;
use super::stages::Stages;
use super::standings::Standings;
use super::toolchain_health::ToolchainHealth;
use crate::config::Config;
use crate::course::queue::Notifier;
use crate::course::{Account, CommonFailure, Freshness, Round, Store};
use crate::programs::hand_in::Files;
use crate::similar::Findings;
use crate::support::error::{Context, Error, Result};
use crate::support::mutex::lock;

const TEN_SECONDS: Duration = Duration::from_secs(10);
const MINUTE: Duration = Duration::from_secs(60);

pub struct Site {
    pub config: Config,
    pub problems: Vec<ServedProblem>,
    pub stages: Arc<Stages>,
    pub freshness: Freshness,
    /// Why judge.toml as it is now has not replaced `config`.
    settings_fault: Mutex<Option<String>>,
    pub on_slurm: bool,
    pub standings: Arc<Cache<Standings>>,
    pub failures: Arc<Cache<Vec<CommonFailure>>>,
    pub similar: Arc<Cache<Findings>>,
    pub packs: Arc<Cache<Files>>,
    pub toolchains: Arc<Cache<Vec<ToolchainHealth>>>,
    /// By student. Requests without a valid token share the key `None`, because behind a proxy they
    /// share an address too.
    limiter: Arc<DefaultKeyedRateLimiter<Option<i64>>>,
    idle_stores: Mutex<Vec<Store>>,
    /// Tells the workers that there is something new to judge.
    pub notifier: Arc<Notifier>,
}

impl Site {
    pub fn new(config: Config, on_slurm: bool) -> Result<Self> {
        if !Round::Leaderboard.draw(&config)?.is_hidden() {
            return Err(Error::input(
                "the course has no secret, so the ranked cases would be the public ones; `podium init` writes one",
            ));
        }
        Ok(Self {
            problems: ServedProblem::all(&config)?,
            on_slurm,
            standings: Cache::new(TEN_SECONDS),
            failures: Cache::new(MINUTE),
            similar: Cache::new(MINUTE),
            packs: Cache::new(TEN_SECONDS),
            toolchains: Cache::new(MINUTE),
            limiter: Arc::new(RateLimiter::keyed(Quota::per_minute(
                config.serve.requests_per_minute,
            ))),
            stages: Arc::default(),
            freshness: Freshness::default(),
            settings_fault: Mutex::default(),

            idle_stores: Mutex::default(),
            notifier: Arc::default(),
            config,
        })
    }

    /// The same site under other settings.
    pub fn with_config(&self, config: Config) -> Result<Self> {
        let mut site = Self::new(config, self.on_slurm)?;
        site.notifier = self.notifier.clone();
        site.stages = self.stages.clone();
        if site.config.serve.requests_per_minute == self.config.serve.requests_per_minute {
            site.limiter = self.limiter.clone();
        }
        Ok(site)
    }

    /// Works out the leaderboards, which also shows whether the settings fit the store.
    pub fn warm_up(self: &Arc<Self>, store: &Store) -> Result<()> {
        for served in &self.problems {
            self.standings(store, &served.name, Duration::ZERO)?;
            if let Some(at) = self.frozen_at(served) {
                self.frozen_standings(&served.name, at)?;
            }
        }
        Ok(())
    }

    pub fn settings_fault(&self) -> Option<String> {
        lock(&self.settings_fault).clone()
    }

    /// Returns whether the fault is a new one.
    pub fn set_settings_fault(&self, fault: String) -> bool {
        lock(&self.settings_fault).replace(fault.clone()) != Some(fault)
    }

    pub fn title(&self) -> &str {
        match self.config.course.title.as_str() {
            "" => "podium",
            title => title,
        }
    }

    pub fn served(&self, problem: &str) -> WebResult<&ServedProblem> {
        let found = self
            .problems
            .iter()
            .find(|served| served.name == problem.to_lowercase());
        found.ok_or_else(|| {
            let names =
                Vec::from_iter(self.problems.iter().map(|served| served.name.as_str())).join(", ");
            Refusal::missing(format_args!(
                "this course has no problem `{problem}`; choose from: {names}"
            ))
        })
    }

    pub fn notify_worker(&self) {
        self.notifier.notify();
    }

    /// Counts a request against its sender's rate limit.
    pub fn throttle(&self, who: Option<&Account>) -> WebResult<()> {
        self.limiter
            .check_key(&who.map(|who| who.student.id))
            .map_err(|refused| {
                let limit = self.config.serve.requests_per_minute;
                let whose = if who.is_some() {
                    ""
                } else {
                    " without a valid token"
                };
                let wait = refused.wait_time_from(self.limiter.clock().now());
                Refusal::too_many(
                    format_args!("more than {limit} requests a minute{whose}; slow down"),
                    Some(wait),
                )
            })
    }

    /// Lends `work` a connection to the store.
    pub fn with_store<T>(&self, work: impl FnOnce(&Store) -> T) -> Result<T> {
        let idle = lock(&self.idle_stores).pop();
        let store = idle.map_or_else(|| Store::open(&self.config), Ok)?;
        let done = work(&store);
        lock(&self.idle_stores).push(store);
        Ok(done)
    }

    /// `with_store` on a thread that may wait for the disk.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, &Store) -> WebResult<T> + Send + 'static,
    ) -> WebResult<T> {
        let site = self.clone();
        let task = tokio::task::spawn_blocking(move || site.with_store(|store| work(&site, store)));
        task.await.cannot("answer a request")??
    }
}
