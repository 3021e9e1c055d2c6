//! What the server's machine can run, and whether it is well.

use std::env;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::site::Site;
use super::toolchain_health::ToolchainHealth;
use crate::support::cache;
use crate::support::error::Result;

const LOW_DISK_BYTES: u64 = 256 << 20;
/// No step of judging takes this long, unless something holds it up.
const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);

pub struct Disk {
    pub purpose: &'static str,
    /// `None` if the folder cannot be reached.
    pub free_bytes: Option<u64>,
}

impl Disk {
    pub fn is_low(&self) -> bool {
        self.free_bytes < Some(LOW_DISK_BYTES)
    }
}

impl Site {
    /// Each toolchain that some problem takes.
    pub fn toolchain_health(self: &Arc<Self>) -> Result<Arc<Vec<ToolchainHealth>>> {
        let site = self.clone();
        let examine = move || {
            let is_served = |name: &String| {
                site.problems
                    .iter()
                    .any(|served| served.toolchains.contains(name))
            };
            let served = site
                .config
                .toolchains
                .iter()
                .filter(|(name, _)| is_served(name));
            Ok(served
                .map(|(name, toolchain)| ToolchainHealth::of(name, toolchain, site.on_slurm))
                .collect())
        };
        Ok(self.toolchains.get("", 0, Duration::ZERO, examine)?.value)
    }

    pub fn disks(&self) -> [Disk; 3] {
        let free = |path: &Path| {
            let disk = rustix::fs::statvfs(path).ok()?;
            Some(disk.f_bavail.saturating_mul(disk.f_frsize))
        };
        let disks = [
            (
                "Store",
                free(&self.config.resolve(&self.config.course.store)),
            ),
            ("Cache", cache::root().ok().and_then(free)),
            ("Temporary files", free(&env::temp_dir())),
        ];
        disks.map(|(purpose, free_bytes)| Disk {
            purpose,
            free_bytes,
        })
    }

    pub fn is_queue_stuck(&self) -> bool {
        self.stages.silence() > LONGEST_SILENCE
    }
}

/// For a monitor, so it needs no token. It names only the kind of each fault.
pub async fn route(State(site): State<Arc<Site>>) -> (StatusCode, Json<Value>) {
    let store = site.blocking(|_, store| Ok(store.revision()?)).await;
    let faults = [
        ("store", store.is_err()),
        ("disk", site.disks().iter().any(Disk::is_low)),
        ("settings", site.settings_fault().is_some()),
        ("queue", site.is_queue_stuck()),
    ];
    let faults = Vec::from_iter(
        faults
            .into_iter()
            .filter_map(|(kind, is_there)| is_there.then_some(kind)),
    );
    let status = if faults.is_empty() {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (
        status,
        Json(json!({ "ok": faults.is_empty(), "faults": faults })),
    )
}
