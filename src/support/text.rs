//! Text as people really save it, and text that is safe to show.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use super::error::{Error, Result};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// Windows-1252 from 0x80 to 0x9f. Its other bytes are their own code points.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// Given a file's first bytes, drops a byte-order mark and refuses UTF-16 and UTF-32.
pub fn skip_preamble<'a>(path: &Path, start: &'a [u8]) -> Result<&'a [u8]> {
    match start {
        [0xFF, 0xFE, ..]
        | [0xFE, 0xFF, ..]
        | [1..=255, 0, 1..=255, 0, ..]
        | [0, 1..=255, 0, 1..=255, ..] => Err(Error::at_line(
            path,
            1,
            "the file is UTF-16 text; save it as UTF-8",
        )),
        _ => Ok(start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start)),
    }
}

/// Bytes as text, in whatever encoding they were saved.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether a byte-order mark says that `bytes` are UTF-16.
pub fn is_utf16(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_some_and(|(found, _)| found != encoding_rs::UTF_8)
}

/// A file's text, with every line ending turned into `\n`.
#[derive(Default)]
pub struct Decoded {
    pub text: String,
    /// Where `text` has a letter for a byte that was not UTF-8, read as Windows-1252 instead.
    /// That does no harm in a comment, and may be wrong anywhere else.
    pub guesses: Vec<usize>,
}

impl Decoded {
    /// Reads a small file of at most `limit` bytes.
    pub fn read(path: &Path, limit: u64) -> Result<Self> {
        let bytes = read_bytes(path, limit)?;
        let (mut text, mut guesses) = (String::new(), Vec::new());
        for chunk in skip_preamble(path, &bytes)?.utf8_chunks() {
            text += &with_plain_line_ends(chunk.valid());
            for &byte in chunk.invalid() {
                guesses.push(text.len());
                text.push(from_windows_1252(byte));
            }
        }
        Ok(Self { text, guesses })
    }

    /// Refuses the file if `range` of its text holds a guess.
    pub fn require_utf8(&self, path: &Path, range: Range<usize>) -> Result<()> {
        let first = self.guesses.partition_point(|&at| at < range.start);
        match self.guesses.get(first).filter(|at| range.contains(at)) {
            Some(&at) => {
                let cause = "this line is not UTF-8 text; save the file as UTF-8";
                Err(Error::at_line(path, line_at(&self.text, at), cause))
            }
            None => Ok(()),
        }
    }
}

/// Like `Decoded::read`, for a file that must be UTF-8 throughout.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let decoded = Decoded::read(path, limit)?;
    decoded.require_utf8(path, 0..decoded.text.len())?;
    Ok(decoded.text)
}

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::unreadable(path, &cause))?;
    if bytes.len() as u64 > limit {
        let cause = format!("the file is larger than the limit of {limit} bytes");
        return Err(Error::in_file(path, cause));
    }
    Ok(bytes)
}

pub fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Latin-1's letters are among these.
pub fn from_windows_1252(byte: u8) -> char {
    let special = byte
        .checked_sub(0x80)
        .and_then(|at| WINDOWS_1252.chars().nth(at.into()));
    special.unwrap_or(byte.into())
}

/// The number, from 1, of the line that holds byte `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|&byte| byte == b'\n').count()
}

/// Spells out whatever could steer a terminal or reorder a line. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\t' => safe.push(letter),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' => safe += &format!("\\x{:02x}", letter as u32),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' => {
                safe.extend(letter.escape_unicode());
            }
            _ => safe.push(letter),
        }
    }
    safe
}

/// `printable`, and on one line: for names.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', " ")
}

/// Text that stays text in HTML and XML, attributes included.
pub fn escape_markup(text: &str) -> String {
    printable(text)
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// A short piece of someone's input, in backticks, for a message.
pub fn quote(input: impl AsRef<[u8]>) -> String {
    const SHOWN_BYTES: usize = 40;
    let input = input.as_ref();
    let shown = String::from_utf8_lossy(&input[..input.len().min(SHOWN_BYTES)]);
    let more = if input.len() > SHOWN_BYTES { "…" } else { "" };
    format!("`{}{more}`", one_line(&shown))
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Words joined so that a shell reads them back unchanged.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quoted: Vec<String> = words
        .into_iter()
        .map(|word| quoter.quote(word.as_ref()).unwrap_or_default().into_owned())
        .collect();
    quoted.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_saved(bytes: &[u8]) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), 16)
    }

    #[test]
    fn line_endings_and_a_byte_order_mark_are_normalised() {
        let text = read_saved(b"\xEF\xBB\xBFa\r\nb\rc\n").unwrap();
        assert_eq!(text, "a\nb\nc\n");
    }

    #[test]
    fn other_encodings_and_long_files_are_refused() {
        for (bytes, cause) in [
            (&b"\xFF\xFEa\0"[..], ":1: the file is UTF-16"),
            (b"a\0b\0", ":1: the file is UTF-16"),
            (b"a\r\nb\xE9", ":2: this line is not UTF-8"),
            (&[b'x'; 17], "limit of 16 bytes"),
        ] {
            let message = read_saved(bytes).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn escapes_are_spelled_out() {
        let shown = printable("a\x1b[2J\r\u{9b}\u{202e}é\n");
        assert_eq!(shown, "a\\x1b[2J\\x0d\\x9b\\u{202e}é\n");
    }
}
