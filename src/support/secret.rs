//! Random secrets, such as tokens.

use sha2::{Digest, Sha256};

use super::error::{Context, Result};
use super::text::hexadecimal;

/// 160 random bits. Hexadecimal is easy to select with a double click, and never starts with `-`.
pub fn generate() -> Result<String> {
    of_length(20)
}

pub fn of_length(bytes: usize) -> Result<String> {
    let mut bytes = vec![0; bytes];
    getrandom::fill(&mut bytes).cannot("get random bytes")?;
    Ok(hexadecimal(&bytes))
}

/// The hash that is stored instead of a secret. Random secrets need no salt and no slow hash.
pub fn digest(secret: &str) -> String {
    hexadecimal(&Sha256::digest(secret))
}
