//! What all requests share, and what one request works with.

use std::collections::HashMap;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use super::boards::Boards;
use super::limiter::Limiter;
use super::offer::Offer;
use super::refusal::{Outcome, Refusal};
use super::tables::{self, tokens::Holder};
use crate::config::Config;
use crate::course::Store;
use crate::support::error::{Context, Result};

pub struct Site {
    pub config: Config,
    pub offers: Vec<Offer>,
    pub boards: Boards,
    pub limiter: Mutex<Limiter>,
    /// What the judge has begun on each running submission.
    pub stages: Mutex<HashMap<i64, Vec<String>>>,
    /// By problem and student. Working one out reads the whole class.
    pub deadlines: Mutex<HashMap<(String, i64), Option<Timestamp>>>,
    idle_stores: Mutex<Vec<Store>>,
    bell: SyncSender<()>,
}

/// The site as one person may use it.
pub struct Desk<'a> {
    pub site: &'a Arc<Site>,
    pub store: &'a Store,
    pub you: &'a Holder,
    /// A browser's.
    pub session: Option<&'a str>,
}

impl Site {
    /// `bell` rings when there is something new to judge.
    pub fn new(config: Config, bell: SyncSender<()>) -> Result<Self> {
        Ok(Self {
            offers: Offer::all(&config)?,
            boards: Boards::default(),
            limiter: Mutex::new(Limiter::new(config.serve.requests_per_minute)),
            stages: Mutex::default(),
            deadlines: Mutex::default(),
            idle_stores: Mutex::default(),
            bell,
            config,
        })
    }

    pub fn title(&self) -> &str {
        match self.config.course.title.as_str() {
            "" => "podium",
            title => title,
        }
    }

    pub fn offer(&self, problem: &str) -> Outcome<&Offer> {
        let found = self
            .offers
            .iter()
            .find(|offer| offer.name == problem.to_lowercase());
        found.ok_or_else(|| {
            let names =
                Vec::from_iter(self.offers.iter().map(|offer| offer.name.as_str())).join(", ");
            Refusal::missing(format_args!(
                "this course has no problem `{problem}`; choose from: {names}"
            ))
        })
    }

    pub fn wake_judge(&self) {
        // If it is full, it has rung already.
        let _ = self.bell.try_send(());
    }

    /// Lends `work` a connection to the store.
    pub fn with_store<T>(&self, work: impl FnOnce(&Store) -> T) -> Result<T> {
        let idle = lock(&self.idle_stores).pop();
        let store = idle.map_or_else(|| tables::open(&self.config), Ok)?;
        let done = work(&store);
        lock(&self.idle_stores).push(store);
        Ok(done)
    }

    /// `with_store` on a thread that may wait for the disk.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, &Store) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let site = self.clone();
        let task = tokio::task::spawn_blocking(move || site.with_store(|store| work(&site, store)));
        task.await.cannot("answer a request")??
    }
}

/// One request's panic must not fail all that follow.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
