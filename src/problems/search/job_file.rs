//! Reads job files, which consist of `key value` lines. An error names the file, the line and the
//! cause.
//!
//! Keys may be in any letter case. Blank lines and lines that start with `#` are skipped. A `#`
//! comment may also follow a value that is read with [`Value::words`].

use std::fmt::Display;
use std::num::IntErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::support::error::{Error, Result};
use crate::support::text::{self, quote};
use crate::support::units::count;

const MOST_BYTES: u64 = 1 << 20;

pub struct JobFile {
    path: PathBuf,
    text: String,
    keys: &'static [&'static str],
}

/// The text that follows a key, or one word of that text.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// The key, spelled as in the list of keys that was passed to `read`.
    pub key: &'static str,
    /// The text as it was typed, without blanks at its ends.
    pub text: &'a str,
    pub line: usize,
    path: &'a Path,
}

impl JobFile {
    /// Reads a file in which every line starts with one of `keys`.
    pub fn read(path: &Path, keys: &'static [&'static str]) -> Result<Self> {
        // Keys and values are ASCII, so a wrong guess at the encoding cannot change one.
        Self::parse(path, text::read(path, MOST_BYTES)?, keys)
    }

    /// Like `read`, for text that is already in memory.
    pub fn parse(path: &Path, text: String, keys: &'static [&'static str]) -> Result<Self> {
        let path = path.to_owned();
        let file = Self { path, text, keys };
        if let Some((line, key, _)) = file.lines().find(|(_, key, _)| file.known(key).is_none()) {
            let (key, keys) = (quote(key), keys.join(", "));
            let cause = format!("unknown key {key}; a line is `KEY VALUE`, with one of {keys}");
            return Err(Error::at_line(&file.path, line, cause));
        }
        Ok(file)
    }

    /// Returns the value of every line, in file order. Use it for keys that may repeat.
    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.lines().filter_map(|(line, key, text)| {
            Some(Value {
                key: self.known(key)?,
                text,
                line,
                path: &self.path,
            })
        })
    }

    /// The value of a key that must appear exactly once.
    pub fn value(&self, key: &str) -> Result<Value<'_>> {
        let mut found = self.values().filter(|value| value.key == key);
        match (found.next(), found.next()) {
            (Some(value), None) => Ok(value),
            (Some(Value { line, .. }), Some(again)) => Err(again.error(format_args!(
                "`{key}` is repeated; it is also on line {line}"
            ))),
            (None, _) => Err(self.error_at_end(format_args!("`{key}` is missing"))),
        }
    }

    /// Returns the value of a key that must appear exactly once, as a single number.
    pub fn number(&self, key: &str, allowed: RangeInclusive<u64>) -> Result<u64> {
        let [word] = self.value(key)?.words()?;
        word.number(format_args!("`{key}`"), allowed)
    }

    /// Makes an error at the last line, for something that the file lacks.
    pub fn error_at_end(&self, cause: impl Display) -> Error {
        Error::at_line(&self.path, self.text.lines().count().max(1), cause)
    }

    fn known(&self, key: &str) -> Option<&'static str> {
        let mut keys = self.keys.iter().copied();
        keys.find(|known| known.eq_ignore_ascii_case(key))
    }

    /// Returns the number, key and value of each line that is neither blank nor a comment.
    fn lines(&self) -> impl Iterator<Item = (usize, &str, &str)> {
        (1..)
            .zip(self.text.lines().map(str::trim))
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .map(|(number, line)| {
                let (key, value) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
                (number, key, value.trim_start())
            })
    }
}

impl Value<'_> {
    /// Splits the value into exactly `N` words. A comment after them is ignored.
    pub fn words<const N: usize>(self) -> Result<[Self; N]> {
        let uncommented = self.text.split('#').next().unwrap_or_default();
        let words = uncommented.split_whitespace();
        let words: Vec<Self> = words.map(|text| Self { text, ..self }).collect();
        let (key, found) = (self.key, words.len());
        let cause = |_| {
            self.error(format_args!(
                "`{key}` takes {}, not {found}",
                count(N, "value")
            ))
        };
        words.try_into().map_err(cause)
    }

    /// Parses a decimal number, or a hex number after `0x`. Error messages call the value `name`.
    pub fn number(self, name: impl Display, allowed: RangeInclusive<u64>) -> Result<u64> {
        let parsed = match self.text.split_at_checked(2) {
            Some(("0x" | "0X", digits)) if !digits.starts_with('+') => {
                u64::from_str_radix(digits, 16)
            }
            _ => self.text.parse(),
        };
        let (least, most, text) = (allowed.start(), allowed.end(), quote(self.text));
        let kind = match parsed {
            Ok(number) if allowed.contains(&number) => return Ok(number),
            Err(error) if *error.kind() != IntErrorKind::PosOverflow => "a whole number ",
            _ => "",
        };
        Err(self.error(format_args!(
            "{name} must be {kind}from {least} to {most}, not {text}"
        )))
    }

    pub fn error(self, cause: impl Display) -> Error {
        Error::at_line(self.path, self.line, cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged_files;

    fn size(text: &str) -> Result<u64> {
        JobFile::parse(Path::new("job"), text.into(), &["size", "name"])?.number("size", 1..=255)
    }

    #[test]
    fn spelling_spacing_and_comments_change_nothing() {
        for text in [
            "size 171",
            "# a\n\n\tSIZE\t0xAb \nname x\n",
            "Size 0171 # b",
        ] {
            assert_eq!(size(text).unwrap(), 171);
        }
    }

    #[test]
    fn damaged_bytes_are_read_or_refused_with_a_line() {
        let seed = b"\xef\xbb\xbf# pr\xe1ctica\r\nname a b\r\n\r\nSIZE 0xAb # c\r\n";
        feed_damaged_files(&[seed], 2000, |path| {
            let size = JobFile::read(path, &["size", "name"])?.number("size", 1..=255)?;
            assert!((1..=255).contains(&size));
            Ok(())
        });
    }

    #[test]
    fn each_fault_is_named_with_its_line() {
        for (text, message) in [
            ("", "job:1: `size` is missing"),
            ("name a\n\n", "job:2: `size` is missing"),
            (
                "size 1\nSIZE 1",
                "job:2: `size` is repeated; it is also on line 1",
            ),
            ("size 1\nsize=1", "job:2: unknown key `size=1`"),
            ("size", "job:1: `size` takes 1 value, not 0"),
            ("size 1 000", "job:1: `size` takes 1 value, not 2"),
            ("size 0", "job:1: `size` must be from 1 to 255, not `0`"),
            ("size 18446744073709551617", "job:1: `size` must be from 1"),
            ("size -1", "job:1: `size` must be a whole number"),
            ("size 1e2", "job:1: `size` must be a whole number"),
            ("size 0x+1", "job:1: `size` must be a whole number"),
        ] {
            let error = size(text).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
