//! The site as judge.toml describes it now. While that file is broken, the last good site stays.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use axum::extract::FromRef;

use super::site::Site;
use crate::config::Config;
use crate::course::check_secret;
use crate::support::error::{Error, Result};
use crate::support::file_stamp::FileStamp;
use crate::support::mutex::lock;
use crate::support::output::{remark, warn};

/// An editor may save in several writes, so a file is read only after it has been still this long.
const SETTLING: Duration = Duration::from_millis(100);
/// The fault may lie in a file that the settings name, so broken settings are tried again this often.
const RETRY: Duration = Duration::from_secs(2);

type Stamps = Vec<Option<FileStamp>>;

#[derive(Clone)]
pub struct LiveSite(Arc<Mutex<Watched>>);

struct Watched {
    site: Arc<Site>,
    stamps: Stamps,
    failed_at: Option<Instant>,
}

/// Each request gets the site as it is when the request arrives.
impl FromRef<LiveSite> for Arc<Site> {
    fn from_ref(live: &LiveSite) -> Self {
        live.current()
    }
}

impl LiveSite {
    pub fn new(site: Arc<Site>) -> Self {
        let stamps = stamps(&site.config);
        Self(Arc::new(Mutex::new(Watched {
            site,
            stamps,
            failed_at: None,
        })))
    }

    pub fn current(&self) -> Arc<Site> {
        let mut watched = lock(&self.0);
        let (old, seen) = (watched.site.clone(), stamps(&watched.site.config));
        if seen == watched.stamps && watched.failed_at.is_none_or(|at| at.elapsed() < RETRY) {
            return old;
        }
        let mut ages = seen
            .iter()
            .flatten()
            .filter_map(|stamp| stamp.modified.elapsed().ok());
        if ages.any(|age| age < SETTLING) {
            thread::sleep(SETTLING);
        }
        let loaded = successor(&old);
        if stamps(&old.config) != seen {
            return old;
        }
        match loaded {
            Ok(site) => {
                remark("judge.toml has changed, and the new settings are in use");
                *watched = Watched {
                    stamps: stamps(&site.config),
                    site,
                    failed_at: None,
                };
            }
            Err(error) => {
                if old.set_settings_fault(error.to_string()) {
                    warn(format_args!(
                        "{error}; the server keeps the last settings that worked"
                    ));
                }
                (watched.stamps, watched.failed_at) = (seen, Some(Instant::now()));
            }
        }
        watched.site.clone()
    }
}

/// Of judge.toml, and of the files that the site shows.
fn stamps(config: &Config) -> Stamps {
    let shown = config
        .problems
        .values()
        .flat_map(|problem| [&problem.statement, &problem.starter]);
    let files = config
        .file()
        .into_iter()
        .chain(shown.flatten().map(|path| config.resolve(path)));
    files.map(|path: PathBuf| FileStamp::of(&path)).collect()
}

fn successor(old: &Site) -> Result<Arc<Site>> {
    let file = old.config.file().unwrap_or_default();
    // An empty file is valid, but here it is one that a full disk or an editor has cut short.
    if FileStamp::of(&file).is_some_and(|stamp| stamp.length == 0) {
        return Err(Error::in_file(&file, "the file is empty"));
    }
    let config = Config::load(Some(&file))?;
    if config.course.store != old.config.course.store {
        return Err(config.fault(
            &["course", "store"],
            "restart the server to use another store",
        ));
    }
    let site = Arc::new(old.with_config(config)?);
    site.with_store(|store| check_secret(store, &site.config).and_then(|()| site.warm_up(store)))??;
    Ok(site)
}
