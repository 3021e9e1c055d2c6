//! Text as people really save it, and text that is safe to show.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::error::{Error, Result};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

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

/// Reads a small UTF-8 file of at most `limit` bytes, with every line ending turned into `\n`.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::unreadable(path, &cause))?;
    if bytes.len() as u64 > limit {
        let cause = format!("the file is larger than the limit of {limit} bytes");
        return Err(Error::in_file(path, cause));
    }
    let bytes = skip_preamble(path, &bytes)?;
    let unify = |text: &str| text.replace("\r\n", "\n").replace('\r', "\n");
    match std::str::from_utf8(bytes) {
        Ok(text) => Ok(unify(text)),
        Err(error) => {
            let valid = unify(&String::from_utf8_lossy(&bytes[..error.valid_up_to()]));
            let line = line_at(&valid, valid.len());
            let cause = "this line is not UTF-8 text; save the file as UTF-8";
            Err(Error::at_line(path, line, cause))
        }
    }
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

    fn read_bytes(bytes: &[u8]) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), 16)
    }

    #[test]
    fn line_endings_and_a_byte_order_mark_are_normalised() {
        let text = read_bytes(b"\xEF\xBB\xBFa\r\nb\rc\n").unwrap();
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
            let message = read_bytes(bytes).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn escapes_are_spelled_out() {
        let shown = printable("a\x1b[2J\r\u{9b}\u{202e}é\n");
        assert_eq!(shown, "a\\x1b[2J\\x0d\\x9b\\u{202e}é\n");
    }
}
