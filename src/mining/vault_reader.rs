//! Reads a vault as bytes. Only the last byte of a record is a newline, so damage to one line never
//! spreads to the next.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::coin::Coin;
use crate::support::error::{Error, Result};

/// The length of a record without its newline.
const RECORD_LEN: usize = 58;
const LONGEST_LINE: u64 = 1 << 20;

/// One line of a vault. A line can both hold a coin and be damaged.
#[derive(Debug, Default)]
pub struct VaultLine {
    /// Lines are numbered from 1.
    pub number: u64,
    pub coin: Option<Coin>,
    pub damage: Option<String>,
    /// A harmless change that text editors make. In a warning, this text follows the word "lines".
    pub irregularity: Option<&'static str>,
    /// Whether the line is a record, or looks like a damaged one.
    pub resembles_record: bool,
}

/// Calls `visit` with each line of `source`.
pub fn read(
    path: &Path,
    source: impl Read,
    mut visit: impl FnMut(VaultLine) -> Result<()>,
) -> Result<()> {
    let mut source = BufReader::new(source);
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let mut bounded = source.by_ref().take(LONGEST_LINE + 1);
        match bounded.read_until(b'\n', &mut bytes) {
            Ok(0) => break,
            Ok(len) if len as u64 <= LONGEST_LINE => {
                // If a vault lacks its last newline, `cat` puts two records on one line.
                let mut rest = &bytes[..];
                while let Some((first, more)) = rest.split_at_checked(RECORD_LEN)
                    && !more.trim_ascii().is_empty()
                    && parse(first).is_ok()
                {
                    visit(examine(number, first))?;
                    rest = more;
                }
                visit(examine(number, rest))?;
            }
            Ok(_) => {
                let cause =
                    format!("this file is not a vault: a line is over {LONGEST_LINE} bytes long");
                return Err(Error::at_line(path, number, cause));
            }
            Err(cause) => return Err(Error::unreadable(path, &cause)),
        }
    }
    Ok(())
}

fn examine(number: u64, line: &[u8]) -> VaultLine {
    let (record, irregularity) = strip_additions(line);
    let mut line = VaultLine {
        number,
        resembles_record: matches!(
            record,
            [b'V']
                | [b'V', b'0'..=b'9']
                | [b'V', b'0'..=b'9', b'0'..=b'9']
                | [b'V', b'0'..=b'9', b'0'..=b'9', b':', ..]
        ),
        ..VaultLine::default()
    };
    if record.trim_ascii().is_empty() {
        line.irregularity = Some("that are blank");
        return line;
    }
    match parse(record) {
        Ok(coin) => (line.coin, line.irregularity) = (Some(coin), irregularity),
        Err(cause) => {
            // After a record that was cut off, another program may have appended a whole one
            // without starting a new line.
            let stray = record.len().saturating_sub(RECORD_LEN);
            line.coin = parse(&record[stray..]).ok();
            line.damage = Some(match line.coin {
                Some(_) => format!("{stray} stray bytes come before a valid record"),
                None => cause,
            });
        }
    }
    line.resembles_record |= line.coin.is_some();
    line
}

/// Removes the line ending and anything that an editor added. Also returns what was irregular.
fn strip_additions(line: &[u8]) -> (&[u8], Option<&'static str>) {
    let (mut record, mut irregularity) = match line.strip_suffix(b"\n") {
        Some(record) => (record, None),
        None => (line, Some("without a newline at the end")),
    };
    if let Some(rest) = record.strip_prefix("\u{feff}".as_bytes()) {
        (record, irregularity) = (rest, Some("with a byte-order mark"));
    }
    // A coin's last byte may itself be a CR or a blank, so cut by length instead of trimming.
    if let Some((proper, extra @ [_, ..])) = record.split_at_checked(RECORD_LEN)
        && extra.trim_ascii().is_empty()
    {
        (record, irregularity) = (proper, Some("ending in CRLF or blanks"));
    }
    (record, irregularity)
}

fn parse(record: &[u8]) -> Result<Coin, String> {
    if record.len() != RECORD_LEN {
        let edited = match memchr::memmem::find(record, "\u{fffd}".as_bytes()) {
            Some(_) => "; a text editor has replaced some of them by U+FFFD",
            None => "",
        };
        let (len, right) = (record.len() + 1, RECORD_LEN + 1);
        return Err(format!("the record has {len} bytes, not {right}{edited}"));
    }
    let [
        b'V',
        tens @ b'0'..=b'9',
        units @ b'0'..=b'9',
        b':',
        text @ ..,
    ] = record
    else {
        return Err("the record does not start with `V`, two digits and `:`".into());
    };
    let mut bytes = [b'\n'; 55];
    bytes[..54].copy_from_slice(text);
    let coin = Coin::verify(bytes).map_err(|cause| cause.to_string())?;
    let (stated, value) = (10 * (tens - b'0') + (units - b'0'), coin.value());
    if stated != value {
        return Err(format!("the coin's value is {value}, not {stated}"));
    }
    Ok(coin)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const RECORD: &[u8] = b"V00:DETI coin 2 podium                          0000795JY\\\n";

    fn lines(bytes: &[u8]) -> Vec<VaultLine> {
        let mut lines = Vec::new();
        let keep = |line| {
            lines.push(line);
            Ok(())
        };
        read(Path::new("vault"), bytes, keep).unwrap();
        lines
    }

    #[test]
    fn no_change_to_one_byte_of_a_record_passes() {
        assert_eq!(lines(RECORD)[0].coin.unwrap().record(), RECORD);
        for (at, byte) in (0..RECORD_LEN).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut changed = RECORD.to_vec();
            changed[at] = byte;
            let lines = lines(&changed);
            let sound = lines.iter().any(|line| line.coin.is_some());
            let damaged = lines.iter().any(|line| line.damage.is_some());
            assert_eq!((sound, damaged), (changed == RECORD, changed != RECORD));
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn damage_hides_no_record_after_it(
            kept in 0..RECORD_LEN,
            noise in prop::collection::vec(any::<u8>(), 0..130),
        ) {
            let lines = lines(&[&RECORD[..kept], &noise, RECORD].concat());
            prop_assert_eq!(lines.last().unwrap().coin.unwrap().record(), RECORD);
        }
    }
}
