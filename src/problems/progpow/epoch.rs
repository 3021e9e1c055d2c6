//! Computes what depends on the epoch: the sizes (§3 of the statement), the light cache (§4) and
//! the items of the DAG (§5).

use std::array;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};

use super::item::Item;
use super::keccak::{k256, k512};
use super::mixers::{FNV_PRIME, fnv1};
use super::pages::prefetch;

pub const BLOCKS_PER_EPOCH: u32 = 30_000;

const SWEEPS: usize = 3;
const PARENTS: u32 = 512;
/// Building an item takes 512 dependent cache misses, so this many items are built together.
const CHAINS: usize = 32;

#[derive(Clone, Copy)]
pub struct Epoch(pub u32);

impl Epoch {
    pub fn of_block(block: u32) -> Self {
        Self(block / BLOCKS_PER_EPOCH)
    }

    pub fn light_items(self) -> usize {
        largest_prime(262_144 + 2048 * self.0) as usize
    }

    /// Returns the number of rows in the whole DAG.
    pub fn rows(self) -> u32 {
        largest_prime(8_388_608 + 65_536 * self.0) / 2
    }

    /// Fills `light`, whose length must be `light_items()`.
    pub fn build_light_cache(self, light: &mut [Item]) {
        let seed = (0..self.0).fold([0; 8], |seed, _| k256(&seed));
        let n = light.len();
        light[0] = k512(&seed);
        for i in 1..n {
            light[i] = k512(&light[i - 1]);
        }
        for _ in 0..SWEEPS {
            for i in 0..n {
                let (before, picked) = (light[(i + n - 1) % n], light[light[i][0] as usize % n]);
                light[i] = k512(&array::from_fn::<_, 16, _>(|k| before[k] ^ picked[k]));
            }
        }
    }
}

fn largest_prime(limit: u32) -> u32 {
    let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (2..=limit).rev().find(is_prime).unwrap_or(2)
}

/// Computes the DAG's items from `first` onward.
pub fn build_items(light: &[Item], first: u32, items: &mut [Item]) {
    for (first, items) in (first..).step_by(CHAINS).zip(items.chunks_mut(CHAINS)) {
        dispatch!(Level::new(), simd => build_side_by_side(simd, light, first, items));
    }
}

#[inline(always)]
fn build_side_by_side<S: Simd>(simd: S, light: &[Item], first: u32, items: &mut [Item]) {
    let n = light.len() as u32;
    for (i, item) in (first..).zip(&mut *items) {
        *item = light[(i % n) as usize];
        item[0] ^= i;
        *item = k512(item);
    }
    for j in 0..PARENTS {
        let mut parents = [&light[0]; CHAINS];
        for ((i, item), parent) in (first..).zip(&*items).zip(&mut parents) {
            *parent = &light[(fnv1(i ^ j, item[j as usize % 16]) % n) as usize];
            prefetch(parent);
        }
        for (item, &parent) in items.iter_mut().zip(parents) {
            *item = ((u32x16::simd_from(simd, *item) * FNV_PRIME)
                ^ u32x16::simd_from(simd, parent))
            .into();
        }
    }
    for item in items {
        *item = k512(item);
    }
}
