//! Where the seeds of generated cases come from.

use std::path::Path;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::config::Config;
use crate::support::environment::variable;
use crate::support::error::{Error, Result};
use crate::support::text;

const SECRET_VARIABLE: &str = "PODIUM_SECRET";
const MAX_SECRET_BYTES: u64 = 1 << 16;

#[derive(Clone, Default)]
pub enum Draw {
    /// The seeds in judge.toml, which everyone knows.
    #[default]
    Public,
    /// `--seed`: new inputs that the user may look at.
    Fresh(u64),
    /// Inputs that students never see. Each `label` gives another draw from one secret.
    Hidden { secret: String, label: String },
}

impl Draw {
    /// Hidden if `PODIUM_SECRET` is set or the course has its secret file, and otherwise public.
    pub fn of_course(config: &Config, label: &str) -> Result<Self> {
        let given = variable(SECRET_VARIABLE).map(|secret| secret.to_string_lossy().into_owned());
        // A file that the course names must exist; the default one may.
        let file = config
            .secret_file()
            .filter(|file| file.exists() || config.names_own_secret_file());
        let secret = match (given, file) {
            // CI sets an unavailable secret to the empty string, which must not pass for a secret.
            (Some(secret), _) if !secret.trim().is_empty() => secret,
            (_, Some(file)) => read_secret(&file)?,
            (_, None) => return Ok(Self::Public),
        };
        Ok(Self::Hidden {
            secret: secret.trim().to_owned(),
            label: label.to_owned(),
        })
    }

    pub fn is_given_by_environment() -> bool {
        variable(SECRET_VARIABLE).is_some()
    }

    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::Hidden { .. })
    }

    /// Knowing some seeds of a draw tells nothing of its secret or of other seeds.
    pub(super) fn seed(&self, problem: &str, case: &str, public: u64) -> u64 {
        let (key, label) = match self {
            Self::Public => return public,
            Self::Fresh(seed) => (seed.to_string(), "\0fresh"),
            Self::Hidden { secret, label } => (secret.clone(), label.as_str()),
        };
        let mac =
            Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length");
        let digest = mac
            .chain_update([label, problem, case].join("\n"))
            .finalize()
            .into_bytes();
        // 63 bits, so that a course's own generator can read it as a signed number.
        u64::from_le_bytes(std::array::from_fn(|index| digest[index])) >> 1
    }
}

/// Every hidden input follows from this text, so it must not depend on a guess at an encoding.
fn read_secret(file: &Path) -> Result<String> {
    let bytes = text::read_bytes(file, MAX_SECRET_BYTES)?;
    match str::from_utf8(text::skip_preamble(file, &bytes)?) {
        Ok(secret) if secret.trim().is_empty() => Err(Error::in_file(file, "the secret is empty")),
        Ok(secret) => Ok(text::with_plain_line_ends(secret)),
        Err(_) => Err(Error::in_file(file, "the secret is not UTF-8 text")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_seeds_stay_the_same_between_releases() {
        let hidden = Draw::Hidden {
            secret: "s3cret".into(),
            label: "final".into(),
        };
        // The first 8 bytes, little-endian and halved, of Python's hmac for the same key and text.
        assert_eq!(hidden.seed("storms", "dense", 1), 5_294_232_105_442_256_352);
        assert_eq!(Draw::Public.seed("storms", "dense", 1), 1);
    }
}
