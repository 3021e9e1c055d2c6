//! Keeps what takes long to work out, such as the leaderboards. Another thread renews it.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::error::{Error, Result};
use crate::support::mutex::lock;

/// How long a reader waits when there is no old value to take.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);

pub struct Cache<T> {
    by_key: Mutex<HashMap<String, Kept<T>>>,
    renewed: Condvar,
    /// Not every change raises the revision, so a value is also renewed at this age.
    max_age: Duration,
}

struct Kept<T> {
    value: Option<Result<Arc<T>, String>>,
    revision: i64,
    made_at: Instant,
    is_renewing: bool,
}

pub struct Cached<T> {
    pub value: Arc<T>,
    /// Whether it is older than the revision that was asked for.
    pub is_outdated: bool,
    /// Whether a newer value is being worked out, perhaps only because of its age.
    pub is_renewing: bool,
}

impl<T: Send + Sync + 'static> Cache<T> {
    pub fn new(max_age: Duration) -> Arc<Self> {
        Arc::new(Self {
            by_key: Mutex::default(),
            renewed: Condvar::new(),
            max_age,
        })
    }

    /// Calls `load` if the kept value is older than `revision`. After `patience`, the reader takes
    /// the old value.
    pub fn get(
        self: &Arc<Self>,
        key: &str,
        revision: i64,
        patience: Duration,
        load: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Cached<T>> {
        let mut all = lock(&self.by_key);
        let kept = all.entry(key.to_owned()).or_insert_with(|| Kept {
            value: None,
            revision,
            made_at: Instant::now(),
            is_renewing: false,
        });
        let has_value = matches!(kept.value, Some(Ok(_)));
        let is_old = kept.made_at.elapsed() > self.max_age || kept.revision < revision;
        if !kept.is_renewing && (!has_value || is_old) {
            kept.is_renewing = true;
            let (cache, key) = (self.clone(), key.to_owned());
            thread::spawn(move || cache.keep(key, revision, load()));
        }
        let patience = if has_value { patience } else { FIRST_PATIENCE };
        let waited = (self.renewed).wait_timeout_while(all, patience, |all| all[key].is_renewing);
        let (all, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let kept = &all[key];
        let value = kept
            .value
            .clone()
            .unwrap_or(Err("a page took too long to work out".into()));
        Ok(Cached {
            value: value.map_err(Error::Failure)?,
            is_outdated: kept.revision < revision,
            is_renewing: kept.is_renewing,
        })
    }

    fn keep(&self, key: String, revision: i64, value: Result<T>) {
        let kept = Kept {
            value: Some(value.map(Arc::new).map_err(|error| error.to_string())),
            revision,
            made_at: Instant::now(),
            is_renewing: false,
        };
        let _old = lock(&self.by_key).insert(key, kept);
        self.renewed.notify_all();
    }
}
