//! The 32-byte values of ProgPoW: headers, seeds and hashes.

/// 32 bytes as little-endian words.
pub type Digest = [u32; 8];

/// A digest's bytes in hex, first byte first.
pub fn hex(digest: &Digest) -> String {
    digest
        .map(|word| format!("{:08x}", word.swap_bytes()))
        .concat()
}
