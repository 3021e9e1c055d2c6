//! SHA-256 hashes of contents, for use as keys.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::error::{Error, Result};
use super::text::hexadecimal;

/// Builds a cache key from everything that an entry depends on.
#[derive(Clone, Default)]
pub struct ContentHash(Sha256);

impl ContentHash {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub fn with_file(self, path: &Path) -> Result<Self> {
        let digest = || -> io::Result<_> {
            let (mut file, mut contents) = (File::open(path)?, Sha256::new());
            let mut buffer = vec![0; 1 << 16];
            loop {
                match file.read(&mut buffer)? {
                    0 => return Ok(contents.finalize()),
                    count => contents.update(&buffer[..count]),
                }
            }
        };
        Ok(self.with(digest().map_err(|cause| Error::unreadable(path, &cause))?))
    }

    pub fn key(self) -> String {
        hexadecimal(&self.0.finalize()[..16])
    }
}
