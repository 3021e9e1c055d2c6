//! The site as judge.toml describes it now. While that file is broken, the last good site stays.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use axum::extract::FromRef;
use walkdir::{DirEntry, WalkDir};

use super::log;
use super::site::Site;
use crate::config::{Config, PROBLEM_FILE};
use crate::course::check_secret;
use crate::programs::is_tool_folder;
use crate::support::error::{Error, Result};
use crate::support::file_stamp::FileStamp;
use crate::support::mutex::lock;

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
                log::event("judge.toml has changed, and the new settings are in use");
                *watched = Watched {
                    stamps: stamps(&site.config),
                    site,
                    failed_at: None,
                };
            }
            Err(error) => {
                if old.set_settings_fault(error.to_string()) {
                    log::warning(format_args!(
                        "{error}; the server keeps the last settings that worked"
                    ));
                }
                (watched.stamps, watched.failed_at) = (seen, Some(Instant::now()));
            }
        }
        watched.site.clone()
    }
}

/// Of the settings, and of the files that the site shows or hands out.
fn stamps(config: &Config) -> Stamps {
    let shown = config.problems.values().flat_map(|problem| {
        let named = problem.named_paths().into_iter();
        let settings = problem.from.iter().map(|folder| folder.join(PROBLEM_FILE));
        named.map(|(_, path)| path.to_owned()).chain(settings)
    });
    let files = shown.flat_map(|path| {
        let walk = WalkDir::new(config.resolve(path)).sort_by_file_name();
        let walk = walk.into_iter().filter_entry(|found| {
            found.depth() == 0 || !is_tool_folder(&found.file_name().to_string_lossy())
        });
        // A reference may be the course's own folder, whose store changes all the time.
        let walk = walk.flatten().map(DirEntry::into_path);
        walk.take_while(|path| path.canonicalize().ok().as_deref() != config.folder())
    });
    let files = config.file().into_iter().chain(files);
    files.map(|path| FileStamp::of(&path)).collect()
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
