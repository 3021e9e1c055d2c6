//! Reads an Aldebaran (`.aut`) file, on every thread of the current pool.
//!
//! The text is cut at line ends into *pieces* that fit a core's cache. A *wave* is a group of
//! pieces that are read in parallel. First the lines of each piece are counted, which shows where
//! its transitions belong in the arrays. Then each piece is parsed straight into that place. The
//! label table is read-only during a wave, so it needs no lock. New labels are added between waves.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use memmap2::Mmap;
use rayon::prelude::*;

use super::labels::Labels;
use super::syntax::{self, Header};
use crate::problems::memory;
use crate::support::error::{Error, Result};
use crate::support::text::skip_preamble;

const PIECE_BYTES: usize = 128 << 10;
const PIECES_PER_THREAD: usize = 8;
/// The length of `(0,,0)`.
pub const SHORTEST_TRANSITION: usize = 6;

/// The contents of a file. The transitions are in the file's order.
#[derive(Debug)]
pub struct Aut {
    pub header: Header,
    pub sources: Vec<u32>,
    pub labels: Vec<u32>,
    pub targets: Vec<u32>,
    pub label_names: Labels,
}

pub fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| Error::unreadable(path, &cause))
}

pub fn read(path: &Path) -> Result<Aut> {
    read_open(path, open(path)?)
}

pub fn read_open(path: &Path, mut file: File) -> Result<Aut> {
    let unreadable = |cause| Error::unreadable(path, &cause);
    // SAFETY: the bytes are only read, always within bounds that were checked. Like every tool
    // that maps its input, this relies on nobody rewriting the file meanwhile.
    if let Ok(text) = unsafe { Mmap::map(&file) }
        && !text.is_empty()
    {
        return parse(path, &text, PIECE_BYTES);
    }

    // The input is a pipe or a device. It may never end, so check its header before reading the
    // rest.
    let mut text = Vec::new();
    (&mut file)
        .take(PIECE_BYTES as u64)
        .read_to_end(&mut text)
        .map_err(unreadable)?;
    find_header(path, &text)?;
    file.read_to_end(&mut text).map_err(unreadable)?;
    parse(path, &text, PIECE_BYTES)
}

/// Returns the header, and the offset at which its line ends.
pub fn find_header(path: &Path, text: &[u8]) -> Result<(Header, usize)> {
    let unmarked = skip_preamble(path, text)?;
    let header_start = text.len() - unmarked.trim_ascii_start().len();
    if header_start == text.len() {
        let cause = "the file is empty; expected the header `des (initial, transitions, states)`";
        return Err(Error::at_line(path, 1, cause));
    }
    let line = text[header_start..]
        .split(|byte| b"\r\n".contains(byte))
        .next()
        .unwrap_or_default();
    let header = syntax::header(line)
        .map_err(|cause| Error::at_line(path, 1 + line_ends(&text[..header_start]), cause))?;
    Ok((header, header_start + line.len()))
}

pub fn parse(path: &Path, text: &[u8], piece_bytes: usize) -> Result<Aut> {
    // Lines that end in a lone carriage return are rare, so only a file that fails is searched for them.
    parse_lines(path, text, piece_bytes).or_else(|error| {
        let mut lone = memchr::memchr_iter(b'\r', text)
            .filter(|&at| text.get(at + 1) != Some(&b'\n'))
            .peekable();
        lone.peek().ok_or(error)?;
        let mut unified = text.to_vec();
        lone.for_each(|at| unified[at] = b'\n');
        parse_lines(path, &unified, piece_bytes)
    })
}

/// For lines that end in a line feed.
fn parse_lines(path: &Path, text: &[u8], piece_bytes: usize) -> Result<Aut> {
    let refuse = |at: usize, cause: String| Error::at_line(path, 1 + line_ends(&text[..at]), cause);
    let (header, header_end) = find_header(path, text)?;
    let body_start = next_line(text, header_end);
    if !text[header_end..body_start].trim_ascii().is_empty() {
        return Err(refuse(
            header_end,
            "expected a new line after the header".to_owned(),
        ));
    }
    let declared = header.transitions as usize;

    // The header may be wrong, so allocate no more than the file's size can fill. A wave needs a
    // place for each of its lines, even blank and surplus ones. Unwritten places take no memory.
    let widest_wave = rayon::current_num_threads() * PIECES_PER_THREAD;
    let places = declared.min(text.len() / SHORTEST_TRANSITION)
        + text.len().min(widest_wave * (piece_bytes + 2));
    let mut columns = [(); 3].map(|()| memory::zeroed(places));
    let mut label_names = Labels::default();

    let (mut at, mut found) = (body_start, 0);
    // The first waves are small, because most labels are still new then.
    let mut width = 1;
    while at < text.len() && found <= declared {
        let mut pieces = Vec::new();
        while at < text.len() && pieces.len() < width {
            let end = next_line(text, at + piece_bytes);
            pieces.push((at, &text[at..end]));
            at = end;
        }
        width = widest_wave.min(width * 2);
        found = read_wave(
            &pieces,
            header.states,
            &mut label_names,
            &mut columns,
            found,
        )
        .map_err(|(at, cause)| refuse(at, cause))?;
    }

    if found > declared {
        let mut surplus = body_start;
        for _ in 0..=declared {
            surplus = next_line(text, text.len() - text[surplus..].trim_ascii_start().len());
        }
        return Err(refuse(
            surplus - 1,
            format!("the file has more transitions than the {declared} that its header declares"),
        ));
    }
    if found < declared {
        let cause = format!(
            "the file ends after {found} transitions, but the header declares {declared}; is it cut off?"
        );
        return Err(refuse(text.trim_ascii_end().len(), cause));
    }
    let [sources, labels, targets] = columns.map(|mut column| {
        column.truncate(found);
        column
    });
    Ok(Aut {
        header,
        sources,
        labels,
        targets,
        label_names,
    })
}

/// The offset of a bad line, and what is wrong with it.
type Fault = (usize, String);

/// Appends the transitions of `pieces` (each with its offset in the file) to the `found` that
/// `columns` already holds, and returns the new count.
fn read_wave(
    pieces: &[(usize, &[u8])],
    states: u32,
    label_names: &mut Labels,
    columns: &mut [Vec<u32>; 3],
    mut found: usize,
) -> Result<usize, Fault> {
    let line_counts: Vec<usize> = pieces
        .par_iter()
        .map(|(_, piece)| 1 + line_ends(&piece[..piece.len() - 1]))
        .collect();
    let mut free = columns.each_mut().map(|column| &mut column[found..]);
    let places: Vec<[&mut [u32]; 3]> = line_counts
        .iter()
        .map(|&lines| {
            free.each_mut().map(|column| {
                column
                    .split_off_mut(..lines)
                    .expect("a place for each line")
            })
        })
        .collect();

    let level = Level::new();
    let outcomes: Vec<Result<Piece, Fault>> = (pieces, places)
        .into_par_iter()
        .map(|(&(start, piece), places)| {
            dispatch!(level, simd => read_piece(simd, piece, states, label_names, places))
                .map_err(|(at, cause)| (start + at, cause))
        })
        .collect();

    let mut written_at = found;
    for (piece, lines) in outcomes.into_iter().zip(line_counts) {
        let piece = piece?;
        // Close the gap that blank lines left.
        if written_at != found {
            for column in columns.iter_mut() {
                column.copy_within(written_at..written_at + piece.transitions, found);
            }
        }
        for (index, name) in piece.new_labels {
            columns[1][found + index] = label_names.add(name);
        }
        written_at += lines;
        found += piece.transitions;
    }
    Ok(found)
}

struct Piece<'a> {
    transitions: usize,
    /// Transitions whose label has no number yet.
    new_labels: Vec<(usize, &'a [u8])>,
}

#[inline(always)]
fn read_piece<'a, S: Simd>(
    simd: S,
    text: &'a [u8],
    states: u32,
    label_names: &Labels,
    [sources, labels, targets]: [&mut [u32]; 3],
) -> Result<Piece<'a>, Fault> {
    let mut new_labels = Vec::new();
    let mut count = 0;
    let mut rest = text;
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let (line, after) = rest.split_at(line_length(simd, rest));
        rest = after.get(1..).unwrap_or_default();

        let transition = match syntax::usual_transition(line, states) {
            Some(transition) => transition,
            None => match syntax::transition(line, states).map_err(|cause| (start, cause))? {
                Some(transition) => transition,
                None => continue,
            },
        };
        sources[count] = transition.source;
        targets[count] = transition.target;
        match label_names.find(transition.label) {
            Some(number) => labels[count] = number,
            None => new_labels.push((count, transition.label)),
        }
        count += 1;
    }
    Ok(Piece {
        transitions: count,
        new_labels,
    })
}

/// Most lines end within one vector, which is cheaper to search than a call to `memchr`.
#[inline(always)]
fn line_length<S: Simd>(simd: S, text: &[u8]) -> usize {
    if let Some(window) = text.get(..64) {
        let ends = u8x64::from_slice(simd, window).simd_eq(b'\n').to_bitmask();
        if ends != 0 {
            return ends.trailing_zeros() as usize;
        }
    }
    memchr::memchr(b'\n', text).unwrap_or(text.len())
}

/// Returns the offset of the first line that starts after offset `at`.
fn next_line(text: &[u8], at: usize) -> usize {
    let end = text.get(at..).and_then(|rest| memchr::memchr(b'\n', rest));
    end.map_or(text.len(), |end| at + end + 1)
}

fn line_ends(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged_files;

    #[test]
    fn a_damaged_system_keeps_to_its_header_or_is_refused_with_a_line() {
        let seeds = [
            "des (0, 3, 1000)\n(0, \"a(1, 2)\", 999)\n(17,\"long label\",2)\n\n(2, tau, 0)\n",
            "\u{feff}des (1,2,2)\r(0,a,1)\r(1,b,0)",
        ];
        feed_damaged_files(&seeds, 2000, |path| {
            let Aut {
                header,
                sources,
                targets,
                ..
            } = read(path)?;
            assert_eq!(
                [sources.len(), targets.len()],
                [header.transitions as usize; 2]
            );
            let mut states = sources.iter().chain(&targets).chain([&header.initial]);
            assert!(states.all(|&state| state < header.states));
            Ok(())
        });
    }
}
