//! Notices when the course's secret is lost or replaced. Going on would judge the class on other inputs.

use super::{Round, Store};
use crate::config::Config;
use crate::judge::Draw;
use crate::support::error::{Error, Result};
use crate::support::secret;

/// Fails if the store has results on hidden cases that came from another secret.
pub fn check_secret(store: &Store, config: &Config) -> Result<()> {
    let fault = match (present_digest(config)?, store.secret_digest()?) {
        (None, Some(kept)) if kept.is_empty() => return Ok(()),
        (None, _) => "the course's secret is missing",
        (Some(present), Some(kept)) if present != kept && !kept.is_empty() => {
            "the course's secret is not the one that the stored results were judged with"
        }
        _ => return Ok(()),
    };
    if !store.has_hidden_results()? {
        return Ok(());
    }
    let source = match Draw::is_given_by_environment() {
        true => "PODIUM_SECRET".into(),
        false => config.secret_file().unwrap_or_default(),
    };
    Err(Error::in_file(
        &source,
        format_args!(
            "{fault}. Restore it from a backup, or pass --new-secret to judge everyone again on other cases"
        ),
    ))
}

/// Makes the present secret the store's own. Unless it `is_new`, it must pass `check_secret`.
pub fn adopt_secret(store: &Store, config: &Config, is_new: bool) -> Result<()> {
    if !is_new {
        check_secret(store, config)?;
    }
    // An empty digest records that the course has chosen to have no secret.
    let present = present_digest(config)?.unwrap_or_default();
    match store.secret_digest()?.as_ref() == Some(&present) {
        true => Ok(()),
        false => store.set_secret_digest(&present),
    }
}

fn present_digest(config: &Config) -> Result<Option<String>> {
    Ok(match Round::Leaderboard.draw(config)? {
        Draw::Hidden { secret, .. } => Some(secret::digest(&format!("course {secret}"))),
        _ => None,
    })
}
