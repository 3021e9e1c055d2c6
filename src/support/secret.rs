//! Words that nobody can guess.

use sha2::{Digest, Sha256};

use super::error::{Context, Result};
use super::text::hexadecimal;

/// 160 random bits, in hexadecimal: a double click selects it, and no shell mistakes it for a flag.
pub fn generate() -> Result<String> {
    of_length(20)
}

pub fn of_length(bytes: usize) -> Result<String> {
    let mut bytes = vec![0; bytes];
    getrandom::fill(&mut bytes).cannot("get random bytes")?;
    Ok(hexadecimal(&bytes))
}

/// What is stored instead of a secret. Random secrets need no salt and no slow hash.
pub fn digest(secret: &str) -> String {
    hexadecimal(&Sha256::digest(secret))
}
