//! Finds the highest peak of a layer, which is the answer for one storm.

use fearless_simd::{Level, dispatch};

use super::tiles::{Cell, Observer};

/// The default, position 0 and value 0, is the answer when there is no peak.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Peak {
    pub position: usize,
    pub value: f64,
}

/// Returns the indices of the cells that are higher than both neighbours and higher than `floor`.
#[inline]
pub fn peaks_above<C: Cell>(floor: f64, cells: &[C]) -> impl Iterator<Item = usize> {
    let is_peak = |near: &[C]| (near[1] > near[0]) & (near[1] > near[2]);
    // Most parts of a large layer have no peak. This first pass finds that out quickly, because it
    // has no branches and is vectorised.
    let any =
        dispatch!(Level::new(), _ => cells.windows(3).fold(false, |any, near| any | is_peak(near)));
    let searched = if any { cells } else { &[] };
    let indexed = (1..).zip(searched.windows(3));
    indexed
        .filter(move |(_, near)| is_peak(near) && near[1].into() > floor)
        .map(|(k, _)| k)
}

impl<C: Cell> Observer<C> for Peak {
    fn see(&mut self, first: usize, cells: &[C]) {
        for k in peaks_above(self.value, cells) {
            let peak = Peak {
                position: first + k,
                value: cells[k].into(),
            };
            Observer::<C>::merge(self, peak);
        }
    }

    fn merge(&mut self, right: Self) {
        if right.value > self.value {
            *self = right;
        }
    }
}
