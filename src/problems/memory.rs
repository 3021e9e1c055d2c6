//! Huge pages and prefetching, which both speed up random access to large arrays.

/// Starts loading `array[index]` into the cache. The index may be out of range.
#[inline(always)]
pub fn prefetch<T>(array: &[T], index: usize) {
    let address = array.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, whatever the address, and every x86-64 has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Prefetching looks this many items ahead. A load then has time to arrive, and is still cached
/// when it is needed.
pub const STEP: usize = 12;

/// Returns the items `STEP` and `2 * STEP` places after `index`. With both, a loop can prefetch one
/// load and also a second load that depends on the first.
#[inline(always)]
pub fn ahead<T: Copy>(items: &[T], index: usize) -> Option<[T; 2]> {
    items
        .get(index + 2 * STEP)
        .map(|&far| [items[index + STEP], far])
}

/// Returns a zeroed array, and asks the operating system to keep it in 2 MiB pages.
///
/// A variant may fill hundreds of megabytes and then read them at random. With 4 KiB pages it spends
/// much of its time on page faults and address translation. Pages that are never touched cost
/// nothing.
pub fn zeroed<T: Copy + Default>(len: usize) -> Vec<T> {
    let array = vec![T::default(); len];
    prefer_huge(&array);
    array
}

/// An empty array that can grow to `capacity` on huge pages.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut array = Vec::with_capacity(capacity);
    prefer_huge(array.spare_capacity_mut());
    array
}

#[cfg(target_os = "linux")]
fn prefer_huge<T>(array: &[T]) {
    use rustix::mm::{Advice, madvise};
    const HUGE_PAGE: usize = 2 << 20;

    let start = array.as_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = size_of_val(array).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies inside `array`, and this advice does not change its contents.
        // A refusal only leaves the pages small.
        let _ = unsafe {
            madvise(
                start.add(skipped).cast_mut().cast(),
                len,
                Advice::LinuxHugepage,
            )
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge<T>(_array: &[T]) {}
