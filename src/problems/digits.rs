//! Converts up to eight decimal digits at a time, without a branch for each.

/// Returns the value and the count of the digits that start `text`, but of eight at most. Returns
/// `None` if there is no digit, or if `text` has fewer than eight bytes.
#[inline(always)]
pub fn leading_number(text: &[u8]) -> Option<(u32, usize)> {
    let head = u64::from_le_bytes(*text.first_chunk()?) ^ ZEROS;
    let count = not_digits(head).trailing_zeros() / 8;
    (count > 0).then(|| (decimal(head << (64 - 8 * count)), count as usize))
}

/// Like `leading_number`, for the digits that end `text`.
#[inline(always)]
pub fn trailing_number(text: &[u8]) -> Option<(u32, usize)> {
    let tail = u64::from_le_bytes(*text.last_chunk()?) ^ ZEROS;
    let count = not_digits(tail).leading_zeros() / 8;
    (count > 0).then(|| (decimal(tail & u64::MAX << (64 - 8 * count)), count as usize))
}

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const ZEROS: u64 = b'0' as u64 * EACH_BYTE;

/// Sets the top bit of each byte that is above 9.
#[inline(always)]
fn not_digits(bytes: u64) -> u64 {
    (((bytes & (0x7f * EACH_BYTE)) + 0x76 * EACH_BYTE) | bytes) & (0x80 * EACH_BYTE)
}

/// Returns the value of eight digits, of which the first is in the lowest byte. It joins digits
/// into pairs, pairs into fours, and fours into the whole number.
#[inline(always)]
fn decimal(digits: u64) -> u32 {
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32
}
