//! The labels of a system, numbered in order of first appearance.

/// A hash table from label to number. It is made for the reader's inner loop: a label of up to 16
/// bytes is hashed and compared as two words.
#[derive(Clone, Debug)]
pub struct Labels {
    /// The table uses open addressing, and is at most a quarter full. A slot holds a label's number
    /// plus one, or 0 if it is empty.
    slots: Vec<u32>,
    entries: Vec<Entry>,
    text: Vec<u8>,
}

#[derive(Clone, Debug)]
struct Entry {
    ends: [u64; 2],
    start: usize,
    len: usize,
}

impl Default for Labels {
    fn default() -> Self {
        Self {
            slots: vec![0; 4096],
            entries: Vec::new(),
            text: Vec::new(),
        }
    }
}

impl Labels {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn name(&self, number: u32) -> &[u8] {
        let entry = &self.entries[number as usize];
        &self.text[entry.start..][..entry.len]
    }

    #[inline(always)]
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.slots[self.slot(name)].checked_sub(1)
    }

    /// Returns the label's number. A new label gets the next free number.
    pub fn add(&mut self, name: &[u8]) -> u32 {
        let slot = self.slot(name);
        if let Some(number) = self.slots[slot].checked_sub(1) {
            return number;
        }
        self.entries.push(Entry {
            ends: ends(name),
            start: self.text.len(),
            len: name.len(),
        });
        self.text.extend_from_slice(name);
        let count = self.entries.len() as u32;
        self.slots[slot] = count;
        if self.entries.len() * 4 > self.slots.len() {
            self.slots = vec![0; self.slots.len() * 2];
            for number in 0..count {
                let slot = self.slot(self.name(number));
                self.slots[slot] = number + 1;
            }
        }
        count - 1
    }

    /// The slot that holds `name`, or the empty one where it belongs.
    #[inline(always)]
    fn slot(&self, name: &[u8]) -> usize {
        let ends = ends(name);
        let is_long = name.len() > 16;
        let mut hash = fold(ends[0], ends[1] ^ name.len() as u64);
        if is_long {
            for word in name[8..].as_chunks().0 {
                hash = fold(hash, u64::from_le_bytes(*word));
            }
        }
        loop {
            let slot = hash as usize & (self.slots.len() - 1);
            let Some(number) = self.slots[slot].checked_sub(1) else {
                return slot;
            };
            let entry = &self.entries[number as usize];
            if entry.ends == ends
                && entry.len == name.len()
                && (!is_long || self.name(number) == name)
            {
                return slot;
            }
            hash = hash.wrapping_add(1);
        }
    }
}

/// Returns the first and last bytes of a label. Together with the length, they identify a label of
/// up to 16 bytes.
#[inline(always)]
fn ends(name: &[u8]) -> [u64; 2] {
    if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk()) {
        [head, tail].map(|bytes| u64::from_le_bytes(*bytes))
    } else if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk()) {
        [head, tail].map(|bytes| u32::from_le_bytes(*bytes).into())
    } else if let (Some(&head), Some(&tail)) = (name.first(), name.last()) {
        [
            u16::from_le_bytes([head, tail]).into(),
            name[name.len() / 2].into(),
        ]
    } else {
        [0, 0]
    }
}

/// Mixes two words by folding their 128-bit product.
#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}
