//! Memory for the light cache and the DAG, which are read at random.

use memmap2::MmapMut;

use super::item::Item;
use crate::support::error::{Context, Result};

// Datasets are little-endian words on disk, and are used without conversion.
const _: () = assert!(cfg!(target_endian = "little"));

/// An array of items in huge pages, if the system has them. With small pages, most reads would also
/// miss the TLB.
pub struct HugePages(MmapMut);

impl HugePages {
    pub fn zeroed(items: usize) -> Result<Self> {
        let bytes = items * size_of::<Item>();
        let memory = MmapMut::map_anon(bytes).cannot(format_args!("allocate {bytes} bytes"))?;
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(Self(memory))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    #[inline(always)]
    pub fn items(&self) -> &[Item] {
        // SAFETY: any bytes are valid words. The mapping is page-aligned, so none are left out.
        unsafe { self.0.align_to().1 }
    }

    pub fn items_mut(&mut self) -> &mut [Item] {
        // SAFETY: as in `items`.
        unsafe { self.0.align_to_mut().1 }
    }
}

/// Starts bringing an item into the processor's cache.
#[inline(always)]
pub fn prefetch(item: &Item) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(item.as_ptr().cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(item[0]);
}
