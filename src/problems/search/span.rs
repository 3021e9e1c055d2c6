//! A run of consecutive indices.

/// The indices `first + i` modulo 2^64, for `i` in `0..len`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Span {
    pub first: u64,
    pub len: u64,
}

impl Span {
    /// Returns the last index of a span that is not empty. The index after it may not fit in 64
    /// bits.
    pub fn last(self) -> u64 {
        self.first.wrapping_add(self.len - 1)
    }

    pub fn contains(self, index: u64) -> bool {
        index.wrapping_sub(self.first) < self.len
    }

    pub fn indices(self) -> impl Iterator<Item = u64> {
        (0..self.len).map(move |offset| self.first.wrapping_add(offset))
    }

    /// Cuts the span at every multiple of `chunk_len`, and where it wraps.
    pub fn chunks(self, chunk_len: u64) -> impl Iterator<Item = Self> {
        let mut rest = self;
        std::iter::from_fn(move || {
            let Self { first, len } = rest;
            let before_wrap = (u64::MAX - first).saturating_add(1);
            let len = len.min(chunk_len - first % chunk_len).min(before_wrap);
            rest.first = first.wrapping_add(len);
            rest.len -= len;
            (len > 0).then_some(Self { first, len })
        })
    }
}
