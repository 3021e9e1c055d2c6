//! Reads storm files. A file holds a count, and then that many `position energy` pairs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::problems::digits::leading_number;
use crate::support::error::{Error, Result};
use crate::support::output::warn;
use crate::support::text::{quote, skip_preamble};

pub const MAX_SIZE: usize = i32::MAX as usize;
pub const MAX_PARTICLES: usize = 100_000_000;

const BUFFER_BYTES: usize = 1 << 16;
/// No number needs more bytes than this, even with leading zeros.
const MAX_WORD_BYTES: usize = 256;

/// This has the same layout as `int2` in the CUDA kernel.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Particle {
    pub position: i32,
    pub energy: i32,
}

impl Particle {
    /// Returns the energy that the particle adds to the cell it hits, in a layer of `size` cells.
    pub fn amplitude(self, size: usize) -> f32 {
        self.energy as f32 * 1000.0 / size as f32
    }
}

/// A storm is shared, because the same file may be given many times.
pub type Storm = Arc<Vec<Particle>>;

#[derive(Debug, Clone)]
pub struct Scenario {
    pub size: usize,
    pub storms: Vec<Storm>,
}

impl Scenario {
    pub fn read(size: usize, files: &[PathBuf], in_parallel: bool) -> Result<Self> {
        let mut distinct: Vec<&Path> = Vec::new();
        let mut index_of = HashMap::new();
        for file in files {
            index_of.entry(file).or_insert_with(|| {
                distinct.push(file);
                distinct.len() - 1
            });
        }
        let parsed: Vec<Parsed> = if in_parallel {
            let all: Vec<Result<Parsed>> =
                distinct.par_iter().map(|file| read_file(file)).collect();
            all.into_iter().collect::<Result<_>>()?
        } else {
            distinct
                .iter()
                .map(|file| read_file(file))
                .collect::<Result<_>>()?
        };
        for (
            file,
            Parsed {
                storm,
                surplus_line,
            },
        ) in distinct.iter().zip(&parsed)
        {
            if let Some(line) = surplus_line {
                let cause = format!(
                    "the count is {}, so the rest of the file is ignored",
                    storm.len()
                );
                warn(Error::at_line(file, line, cause));
            }
        }
        let storms = files
            .iter()
            .map(|file| parsed[index_of[file]].storm.clone())
            .collect();
        Ok(Self { size, storms })
    }

    /// Parses a made-up storm on every thread, and returns a scenario with it. The first use of
    /// memory and code is slow, and on a GPU that would be a large part of the judged time.
    pub fn rehearsal() -> Result<Self> {
        const PARTICLES: usize = 1 << 15;
        // Enough for every multiprocessor of a large GPU to get a block.
        const CELLS: usize = 1 << 15;
        let text = format!("{PARTICLES}{}", "\n0 1".repeat(PARTICLES));
        let parse = || parse(Path::new(""), text.as_bytes());
        // The allocator keeps a block of this size only from its second use on.
        rayon::broadcast(|_| (0..2).for_each(|_| drop(parse())));
        Ok(Self {
            size: CELLS,
            storms: vec![parse()?.storm],
        })
    }

    pub fn particles(&self) -> usize {
        self.storms.iter().map(|storm| storm.len()).sum()
    }
}

pub fn parse_size(word: &str) -> Result<usize> {
    let size = word
        .parse()
        .ok()
        .filter(|size| (1..=MAX_SIZE).contains(size));
    size.ok_or_else(|| {
        let found = quote(word);
        Error::input(format_args!(
            "the layer size must be a whole number from 1 to {MAX_SIZE}, not {found}"
        ))
    })
}

#[derive(Debug)]
pub struct Parsed {
    pub storm: Storm,
    /// The line at which extra text starts, if the file goes on after its last pair.
    pub surplus_line: Option<u64>,
}

fn read_file(path: &Path) -> Result<Parsed> {
    let file = File::open(path).map_err(|cause| Error::unreadable(path, &cause))?;
    parse(path, file)
}

pub fn parse(path: &Path, source: impl Read) -> Result<Parsed> {
    let mut words = Words::new(path, source)?;
    let Some(count) = words.integer("particle count")? else {
        return Err(words.error("the file is empty; it must start with the number of particles"));
    };
    if !(0..=MAX_PARTICLES as i32).contains(&count) {
        return Err(words.error(&format!(
            "the particle count {count} is not from 0 to {MAX_PARTICLES}"
        )));
    }
    // A longer list grows as pairs are read, so that a false count cannot cause a huge allocation.
    let mut particles = Vec::with_capacity((count as usize).min(1 << 16));
    loop {
        words.usual_pairs(count as usize, &mut particles);
        let complete = particles.len();
        if complete == count as usize {
            break;
        }
        let Some(position) = words.integer("position")? else {
            let cause =
                format!("too few pairs: the count is {count}, but the file ends after {complete}");
            return Err(words.error(&cause));
        };
        let Some(energy) = words.integer("energy")? else {
            let cause = format!(
                "too few pairs: pair {} of {count} has no energy",
                complete + 1
            );
            return Err(words.error(&cause));
        };
        particles.push(Particle { position, energy });
    }
    Ok(Parsed {
        storm: Arc::new(particles),
        surplus_line: words.skip_blanks()?.then_some(words.word_line),
    })
}

/// Reads blank-separated words through a buffer of fixed size.
struct Words<'a, R> {
    path: &'a Path,
    source: R,
    buffer: Vec<u8>,
    next: usize,
    exhausted: bool,
    line: u64,
    /// The line of the latest word.
    word_line: u64,
}

impl<'a, R: Read> Words<'a, R> {
    fn new(path: &'a Path, source: R) -> Result<Self> {
        let mut words = Self {
            path,
            source,
            buffer: Vec::with_capacity(BUFFER_BYTES),
            next: 0,
            exhausted: false,
            line: 1,
            word_line: 1,
        };
        words
            .refill()
            .map_err(|cause| Error::unreadable(path, &cause))?;
        words.next = words.buffer.len() - skip_preamble(path, &words.buffer)?.len();
        Ok(words)
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.next);
        self.next = 0;
        let room = BUFFER_BYTES - self.buffer.len();
        self.exhausted = self
            .source
            .by_ref()
            .take(room as u64)
            .read_to_end(&mut self.buffer)?
            < room;
        Ok(())
    }

    /// Moves to the next word, and makes sure that all of it is in the buffer. Returns false at the
    /// end of the file.
    #[inline]
    fn skip_blanks(&mut self) -> Result<bool> {
        loop {
            if self.buffer.len() - self.next <= MAX_WORD_BYTES && !self.exhausted {
                self.refill()
                    .map_err(|cause| Error::unreadable(self.path, &cause))?;
            }
            match self.buffer[self.next..] {
                [] => return Ok(false),
                [b'\r', b'\n', ..] => {}
                [b'\r' | b'\n', ..] => self.line += 1,
                [byte, ..] if is_blank(byte) => {}
                _ => break,
            }
            self.next += 1;
        }
        self.word_line = self.line;
        Ok(true)
    }

    /// Quickly reads pairs in the spelling that tools write, until there are `count`. It stops before
    /// any other spelling, and near the end of the buffer.
    fn usual_pairs(&mut self, count: usize, particles: &mut Vec<Particle>) {
        let (mut next, known) = (self.next, particles.len());
        while particles.len() < count
            && let Some(window) = self.buffer[next..].first_chunk()
            && let Some((particle, length)) = usual_pair(window)
        {
            particles.push(particle);
            next += length;
        }
        self.next = next;
        self.line += (particles.len() - known) as u64;
        self.word_line = self.line;
    }

    #[inline]
    fn integer(&mut self, role: &str) -> Result<Option<i32>> {
        if !self.skip_blanks()? {
            return Ok(None);
        }
        let rest = &self.buffer[self.next..];
        let rest = &rest[..rest.len().min(MAX_WORD_BYTES + 1)];
        let sign_length = usize::from(matches!(rest[0], b'-' | b'+'));
        let (mut length, mut magnitude) = (sign_length, 0_i64);
        while let Some(digit @ b'0'..=b'9') = rest.get(length) {
            magnitude = (magnitude * 10 + i64::from(digit - b'0')).min(1 << 40);
            length += 1;
        }
        if length == sign_length || rest.get(length).is_some_and(|&byte| !is_blank(byte)) {
            return Err(self.bad_word(role, "is not an integer"));
        }
        match i32::try_from(if rest[0] == b'-' {
            -magnitude
        } else {
            magnitude
        }) {
            Ok(value) if length <= MAX_WORD_BYTES => {
                self.next += length;
                Ok(Some(value))
            }
            Ok(_) => {
                Err(self.bad_word(role, &format!("is longer than {MAX_WORD_BYTES} characters")))
            }
            Err(_) => Err(self.bad_word(role, "does not fit in 32 bits")),
        }
    }

    #[cold]
    fn bad_word(&self, role: &str, fault: &str) -> Error {
        let word = self.buffer[self.next..]
            .split(|&byte| is_blank(byte))
            .next();
        self.error(&format!(
            "the {role} {} {fault}",
            quote(word.unwrap_or_default())
        ))
    }

    fn error(&self, cause: &str) -> Error {
        Error::at_line(self.path, self.word_line, cause)
    }
}

/// Reads a line end, and then two numbers of up to eight digits with a space between them. Also
/// returns the length of all that.
#[inline(always)]
fn usual_pair(window: &[u8; 32]) -> Option<(Particle, usize)> {
    let ([b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..]) = &window[..] else {
        return None;
    };
    let (position, digits) = leading_number(rest)?;
    let rest = rest[digits..].strip_prefix(b" ")?;
    let (energy, digits) = leading_number(rest)?;
    let particle = Particle {
        position: position as i32,
        energy: energy as i32,
    };
    is_blank(rest[digits]).then_some((particle, window.len() - rest.len() + digits))
}

/// Accepts the same bytes as C's `isspace`.
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    const USUAL: &str =
        "6\n1 20\r\n12345678 9\n3 123456789\n40 5\n600 70000\n8 9\n                               ";

    fn read_plainly(bytes: &[u8]) -> Option<Vec<Particle>> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
        let mut words = text
            .split([' ', '\t', '\n', '\x0b', '\x0c', '\r'])
            .filter(|word| !word.is_empty());
        let mut number = || words.next()?.parse::<i32>().ok();
        let count = usize::try_from(number()?).ok()?;
        (0..count)
            .map(|_| {
                Some(Particle {
                    position: number()?,
                    energy: number()?,
                })
            })
            .collect()
    }

    #[test]
    fn a_damaged_storm_reads_as_it_does_word_by_word() {
        feed_damaged(
            &["3\r\n1 20\n-3\t+40\n500000 600\n", USUAL],
            1000,
            |bytes| {
                let expected = read_plainly(bytes);
                let read = |bytes: &[u8]| Some(parse(Path::new("s"), bytes).ok()?.storm.to_vec());
                assert_eq!(read(bytes), expected);
                // Read it again, with the end of the first buffer in the middle of the text.
                let late = [&[b' '; BUFFER_BYTES - 20][..], bytes].concat();
                assert_eq!(read(&late), read_plainly(&late));
                expected.is_some()
            },
        );
    }
}
