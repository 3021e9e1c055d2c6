//! The 32-byte values of ProgPoW: headers, seeds and hashes.

/// A digest is 32 bytes, held as little-endian words.
pub type Digest = [u32; 8];

/// Writes the bytes of a digest in hex, starting with the first byte.
pub fn hex(digest: &Digest) -> String {
    digest
        .map(|word| format!("{:08x}", word.swap_bytes()))
        .concat()
}
