//! Turns bytes into text, and makes untrusted text safe to show.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::error::{Error, Result};

/// chardetng takes its hint as a top-level domain, and this one stands for Windows-1252. Without
/// the hint, it takes some short lists of Western names for Turkish or Central European text.
const WESTERN_HINT: &[u8] = b"edu";

/// Decodes `bytes` by their byte-order mark, which is dropped, or else in the detected encoding.
/// Valid UTF-8 is always read as UTF-8. Line endings are not changed.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let encoding = detector.guess(Some(WESTERN_HINT), Utf8Detection::Allow);
    encoding.decode(bytes).0
}

/// Whether a byte-order mark says that `bytes` are UTF-16.
pub fn is_utf16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// Decodes the contents of the file at `path`, or returns an error if they are not text.
pub fn decode_file<'a>(path: &Path, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
    let text = decode(bytes);
    require_text(path, text.as_bytes())?;
    Ok(text)
}

/// For parsers that work on bytes: skips a UTF-8 byte-order mark, and refuses UTF-16.
pub fn skip_preamble<'a>(path: &Path, start: &'a [u8]) -> Result<&'a [u8]> {
    if is_utf16(start) {
        let cause = "the file is UTF-16 text; save it as UTF-8";
        return Err(Error::at_line(path, 1, cause));
    }
    require_text(path, start)?;
    Ok(&start[Encoding::for_bom(start).map_or(0, |(_, length)| length)..])
}

/// No text file has a zero byte at its start, so a parser's error there would only confuse.
fn require_text(path: &Path, start: &[u8]) -> Result<()> {
    if start.iter().take(4).any(|&byte| byte == 0) {
        let cause =
            "the file is UTF-16 without a byte-order mark, UTF-32, or not text; save it as UTF-8";
        return Err(Error::at_line(path, 1, cause));
    }
    Ok(())
}

/// Reads a text file of at most `limit` bytes, and turns every line ending into `\n`.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    Ok(with_plain_line_ends(&decode_file(path, &bytes)?))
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

/// The number of the line that holds byte `offset`. The first line is 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|&byte| byte == b'\n').count()
}

/// Escapes the characters that can control a terminal, reorder a line or break an XML file.
/// Newlines and tabs are kept.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\t' => safe.push(letter),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' => safe += &format!("\\x{:02x}", letter as u32),
            '\u{202a}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                safe.extend(letter.escape_unicode());
            }
            _ => safe.push(letter),
        }
    }
    safe
}

/// Like `printable`, but the result has no newline or tab. Use it for names.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', " ")
}

/// Escapes text for an element or attribute of HTML or XML.
pub fn escape_markup(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// The start of a user's input, in backticks, for an error message.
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

/// Quotes and joins `words` into a shell command line.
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
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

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
    fn utf16_with_a_byte_order_mark_is_read() {
        assert_eq!(read_saved(b"\xFF\xFE\xE9\0\r\0\n\0").unwrap(), "é\n");
        assert_eq!(read_saved(b"\xFE\xFF\0\xE9\0\n").unwrap(), "é\n");
    }

    #[test]
    fn what_is_not_text_or_too_long_is_refused() {
        for (bytes, cause) in [
            (&b"a\0b\0"[..], ":1: the file is UTF-16 without a"),
            (b"\0a\0b", ":1: the file is UTF-16 without a"),
            (b"\xFF\xFE\0\0a\0\0\0", "UTF-32"),
            (&[b'x'; 17], "limit of 16 bytes"),
        ] {
            let message = read_saved(bytes).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn one_or_two_western_names_in_windows_1252_are_read() {
        let names = "José,João Conceição,Müller,Zoë,Šimon,Núñez,Søren,François,Määttä,\
                     Sigríður Ýr,Sævar Þór,Ömer Gündüz,Agnès,O’Brien,Mª Ángeles,";
        for first in names.split(',') {
            for second in names.split(',') {
                let roster = format!("name\r\n{first}\r\n{second}");
                assert_eq!(decode(&encoding_rs::WINDOWS_1252.encode(&roster).0), roster);
            }
        }
    }

    #[test]
    fn other_scripts_are_detected() {
        for (encoding, roster) in [
            (encoding_rs::WINDOWS_1251, "Иван Петров\nОльга Смирнова\n"),
            (encoding_rs::SHIFT_JIS, "山田太郎\n佐藤花子\n"),
        ] {
            assert_eq!(decode(&encoding.encode(roster).0), roster);
        }
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        /// A course's secret is read this way, and hidden cases depend on its every character.
        #[test]
        fn utf8_is_never_changed(text in r"([ -~\r\n]|\x1b\$B|\x1b\(B|Ã©|\PC){0,20}") {
            prop_assert_eq!(decode(text.as_bytes()), text.as_str());
        }
    }

    #[test]
    fn escapes_are_spelled_out() {
        let shown = printable("a\x1b[2J\r\u{9b}\u{202e}é\n");
        assert_eq!(shown, "a\\x1b[2J\\x0d\\x9b\\u{202e}é\n");
    }
}
