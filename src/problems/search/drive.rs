//! Runs a problem's search over a range, chunk by chunk, on one thread, on all cores or on a GPU.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::mpsc;

use clap::Args;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::gpu::{GpuHits, Launch};
use super::progress::Progress;
use super::span::Span;
use super::tally::{Hits, Tally};
use crate::support::error::{Context, Result};
use crate::support::output::Output;

/// With a listener, each thread works at most this many chunks ahead of it. This limits the number
/// of hits that wait in memory.
const CHUNKS_AHEAD: usize = 8;
/// Under a watchdog, a launch may be as small as one of this many parts of a chunk.
const STEPS_IN_CHUNK: u64 = 1 << 12;

/// The `--list` flag, which every search adds to its flags of `podium solve`.
#[derive(Args)]
pub struct ListOption {
    /// Print every hit, in order
    #[arg(long)]
    pub list: bool,
}

type Listener<'a> = Box<dyn FnMut(&[u64]) -> Result<()> + 'a>;

/// One search of a range, with its progress display and an optional listener for the hits.
pub struct Search<'a> {
    range: Span,
    tally: Tally,
    progress: Progress,
    listener: Option<Listener<'a>>,
}

impl<'a> Search<'a> {
    /// A search that only returns its tally.
    pub fn silent(range: Span) -> Self {
        Self {
            range,
            tally: Tally::default(),
            progress: Progress::hidden(),
            listener: None,
        }
    }

    /// Makes the search for `podium solve`. If it takes long, it shows its progress in `unit`. With
    /// `--list`, it prints the line `describe(hit)` for each hit.
    pub fn for_solve<Line: Display>(
        range: Span,
        unit: &'static str,
        listing: &ListOption,
        out: &'a mut Output,
        mut describe: impl FnMut(u64) -> Line + 'a,
    ) -> Self {
        let search = Self {
            progress: Progress::new(range.len, unit),
            ..Self::silent(range)
        };
        if !listing.list {
            return search;
        }
        search.with_listener(move |hits| {
            hits.iter().try_for_each(|&hit| out.line(describe(hit)))?;
            out.flush()
        })
    }

    /// Hands every hit to `listener` as the search goes, in the order of the range.
    pub fn with_listener(mut self, listener: impl FnMut(&[u64]) -> Result<()> + 'a) -> Self {
        self.listener = Some(Box::new(listener));
        self
    }

    pub fn on_one_thread(
        self,
        chunk_len: u64,
        mut search: impl FnMut(Span, &mut Hits),
    ) -> Result<Tally> {
        self.sequentially(chunk_len, |span, listed| {
            Ok(Hits::gather(span, listed, &mut search))
        })
    }

    /// Each free thread takes the next chunk, so chunks may differ in cost. A chunk should take 0.1
    /// to 1 ms: then handing it out costs little, and no core waits long at the end.
    pub fn on_all_cores(
        self,
        chunk_len: u64,
        search: impl Fn(Span, &mut Hits) + Sync,
    ) -> Result<Tally> {
        if self.listener.is_some() {
            return self.on_all_cores_in_order(chunk_len, &search);
        }
        let tally_chunk = |span: Span| {
            let tally = Hits::gather(span, false, &search).tally;
            self.progress.advance(span.len);
            tally
        };
        let tallies = self.range.chunks(chunk_len).par_bridge().map(tally_chunk);
        Ok(tallies.reduce(Tally::default, Tally::plus))
    }

    /// The pool searches a few chunks ahead, while this thread passes the oldest chunk's hits to
    /// the listener. This thread must not belong to the pool.
    fn on_all_cores_in_order(
        mut self,
        chunk_len: u64,
        search: &(impl Fn(Span, &mut Hits) + Sync),
    ) -> Result<Tally> {
        rayon::in_place_scope_fifo(|scope| {
            let mut started = self.range.chunks(chunk_len).map(|span| {
                let (sender, receiver) = mpsc::sync_channel(1);
                scope.spawn_fifo(move |_| drop(sender.send(Hits::gather(span, true, search))));
                (span, receiver)
            });
            let ahead = CHUNKS_AHEAD * rayon::current_num_threads();
            let mut running: VecDeque<_> = started.by_ref().take(ahead).collect();
            while let Some((span, receiver)) = running.pop_front() {
                self.accept(span, receiver.recv().cannot("finish the search")?)?;
                running.extend(started.next());
            }
            Ok(self.tally)
        })
    }

    /// `start` launches the kernels that search `launch.span`, and need not wait for them. Each
    /// launch has about 20 µs of overhead, so a chunk should take a large GPU 10 to 100 ms. Its
    /// length must be a multiple of `STEPS_IN_CHUNK`.
    pub fn on_gpu(
        self,
        gpu_hits: &mut GpuHits,
        chunk_len: u64,
        mut start: impl FnMut(&Launch) -> Result<()>,
    ) -> Result<Tally> {
        self.sequentially(chunk_len, |span, listed| {
            gpu_hits.collect(span, chunk_len / STEPS_IN_CHUNK, listed, &mut start)
        })
    }

    fn sequentially(
        mut self,
        chunk_len: u64,
        mut search: impl FnMut(Span, bool) -> Result<Hits>,
    ) -> Result<Tally> {
        for span in self.range.chunks(chunk_len) {
            self.search_whole(span, &mut search)?;
        }
        Ok(self.tally)
    }

    /// Searches a span. If the list of hits was too small for all of them, searches the span again
    /// in pieces that should each fill half of the list.
    fn search_whole(
        &mut self,
        span: Span,
        search: &mut impl FnMut(Span, bool) -> Result<Hits>,
    ) -> Result<()> {
        let hits = search(span, self.listener.is_some())?;
        let room = hits.list.as_ref().map(|list| list.len() as u64);
        if let Some(room) = room.filter(|&room| room < hits.tally.count) {
            let pieces = 2 * hits.tally.count.div_ceil(room);
            let mut pieces = span.chunks(span.len.div_ceil(pieces));
            return pieces.try_for_each(|piece| self.search_whole(piece, search));
        }
        self.accept(span, hits)
    }

    fn accept(&mut self, span: Span, hits: Hits) -> Result<()> {
        self.tally = self.tally.plus(hits.tally);
        self.progress.advance(span.len);
        match (&mut self.listener, hits.list) {
            (Some(listener), Some(mut list)) if !list.is_empty() => {
                list.sort_unstable();
                self.progress.suspend_for(|| listener(&list))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    type Driver<'a> = &'a dyn Fn(Search) -> Result<Tally>;

    fn is_hit(index: u64) -> bool {
        index % 7 < 3
    }

    /// Reports hits in reverse order, and checks that a span is not empty and stays within one
    /// chunk.
    fn search(chunk_len: u64) -> impl Fn(Span, &mut Hits) {
        move |span, hits| {
            assert!(span.first <= span.last());
            assert_eq!(span.first / chunk_len, span.last() / chunk_len);
            hits.extend((span.first..=span.last()).rev().filter(|&i| is_hit(i)));
        }
    }

    /// Wraps `search` so that it acts like a GPU whose buffer holds only five hits.
    fn cramped(search: impl Fn(Span, &mut Hits)) -> impl Fn(Span, bool) -> Result<Hits> {
        move |span, listed| {
            let mut hits = Hits::gather(span, listed, &search);
            hits.list.iter_mut().for_each(|list| list.truncate(5));
            Ok(hits)
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn every_driver_finds_every_hit_once_and_in_order(
            edge in prop::sample::select(vec![0u64, 1 << 32, 1 << 63]),
            before in 0..600u64,
            len in 0..1200u64,
            chunk_len in prop_oneof![1..300u64, Just(u64::MAX)],
        ) {
            let range = Span { first: edge.wrapping_sub(before), len };
            let all: Vec<u64> = range.indices().filter(|&index| is_hit(index)).collect();
            let expected = Tally {
                count: all.len() as u64,
                first: all.iter().copied().min(),
                sum: all.iter().map(|&hit| u128::from(hit)).sum::<u128>() as u64,
            };
            let drivers: [Driver; 3] = [
                &|driver| driver.on_one_thread(chunk_len, search(chunk_len)),
                &|driver| driver.on_all_cores(chunk_len, search(chunk_len)),
                &|driver| driver.sequentially(chunk_len, cramped(search(chunk_len))),
            ];
            for drive in drivers {
                let mut listed = Vec::new();
                let listing = Search::silent(range).with_listener(|hits| {
                    listed.extend_from_slice(hits);
                    Ok(())
                });
                prop_assert_eq!(drive(listing).unwrap(), expected);
                prop_assert_eq!(&listed, &all);
                prop_assert_eq!(drive(Search::silent(range)).unwrap(), expected);
            }
        }
    }

    #[test]
    fn the_last_index_is_a_hit_like_any_other() {
        let only = |len| {
            let first = u64::MAX;
            let search = Search::silent(Span { first, len });
            let tally = search.on_all_cores(8, |span, hits| hits.extend(span.indices()));
            tally.unwrap().to_string()
        };
        assert_eq!(only(0), "0 -1 0");
        assert_eq!(only(1), "1 18446744073709551615 18446744073709551615");
        assert_eq!(only(3), "3 0 0");
    }
}
