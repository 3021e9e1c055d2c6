//! What is kept of a program's output: its `Time:` and `Result:` lines, and a bounded excerpt.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::support::text::printable;

/// Bytes kept from each end of a stream.
const EXCERPT_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// What follows the last `Time:`.
    pub time: Option<String>,
    /// What follows the first `Result:`.
    pub result: Option<String>,
    pub result_lines: usize,
}

/// Finds the answer in standard output as it arrives.
#[derive(Default)]
pub struct AnswerScanner {
    label: String,
    answer: Answer,
    line: Vec<u8>,
    last_arrival: Duration,
    answered: Option<Duration>,
}

impl AnswerScanner {
    pub fn new(label: &str) -> Self {
        Self {
            label: label.to_owned(),
            ..Self::default()
        }
    }

    pub fn push(&mut self, bytes: &[u8], arrival: Duration) {
        self.last_arrival = arrival;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    pub fn has_answer(&self) -> bool {
        self.answered.is_some()
    }

    /// The answer and when it was complete. A last line needs no newline.
    pub fn finish(mut self) -> (Answer, Option<Duration>) {
        self.end_line();
        (self.answer, self.answered)
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        // The output is a terminal, so a program may use colours or erase its progress report.
        let text = match text.contains('\x1b') {
            true => console::strip_ansi_codes(&text),
            false => Cow::Borrowed(&*text),
        };
        let (mut end, label) = (text.len(), self.label.as_str());
        let mut labelled = Vec::new();
        // After a carriage return or a backspace, a label starts a line of its own.
        let starts = text.rmatch_indices(['\r', '\x08']).map(|(at, _)| at + 1);
        for start in starts.chain([0]) {
            let rest = &text[start..end];
            let line = rest.strip_prefix('\u{feff}').unwrap_or(rest);
            let line = line.trim_start_matches([' ', '\t', '\x0c']);
            if line.starts_with("Time:") || line.starts_with(label) {
                labelled.push(line.trim_end_matches('\x08'));
                end = start;
            }
        }
        for line in labelled.into_iter().rev() {
            let after = |label| line.strip_prefix(label).map(str::trim_ascii);
            if let Some(result) = after(label) {
                self.answer.result_lines += 1;
                self.answer.result.get_or_insert_with(|| result.to_owned());
                self.answered.get_or_insert(self.last_arrival);
            } else if let Some(time) = after("Time:") {
                self.answer.time = Some(time.to_owned());
            }
        }
    }
}

/// The beginning and end of a stream.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    lines: u64,
}

impl Excerpt {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(EXCERPT_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        self.tail
            .drain(..self.tail.len().saturating_sub(EXCERPT_BYTES));
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn lines(&self) -> u64 {
        self.lines
    }

    /// The start and the end of the stream, without what lay between them.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.head[..], &self.tail].concat()).into_owned()
    }

    pub fn contains(&self, words: &str) -> bool {
        memchr::memmem::find(&[&self.head[..], &self.tail].concat(), words.as_bytes()).is_some()
    }

    /// At most about `max_lines` short lines, mostly the first, that are safe on a terminal.
    pub fn shown(&self, max_lines: usize) -> String {
        const MAX_COLUMNS: usize = 240;
        let whole = self.total == (self.head.len() + self.tail.len()) as u64;
        let gap: &[u8] = if whole { b"" } else { b"\n[...]\n" };
        let bytes = [&self.head, gap, &self.tail].concat();
        let text = String::from_utf8_lossy(&bytes);
        let shorten = |line: &str| match line.char_indices().nth(MAX_COLUMNS) {
            Some((end, _)) => printable(&line[..end]) + " [...]",
            None => printable(line),
        };
        let mut lines: Vec<&str> = text.trim_matches(['\n', '\r']).lines().collect();
        if lines.len() > max_lines {
            let last = max_lines / 4;
            lines.splice(max_lines - last..lines.len() - last, ["[...]"]);
        }
        Vec::from_iter(lines.into_iter().map(shorten)).join("\n")
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{feed_damaged, seeded};

    fn scan(pieces: &[&[u8]]) -> (Answer, Option<u64>) {
        let mut scanner = AnswerScanner::new("Result:");
        for (second, piece) in (0..).zip(pieces) {
            scanner.push(piece, Duration::from_secs(second));
        }
        let (answer, when) = scanner.finish();
        (answer, when.map(|when| when.as_secs()))
    }

    #[test]
    fn the_clock_stops_at_the_end_of_the_result_line() {
        let (answer, when) = scan(&[b"noise\r\nTime: 1.5\r\nRes", b"ult: 1 ", b"2\r\n", b"bye\n"]);
        assert_eq!(answer.time.as_deref(), Some("1.5"));
        assert_eq!(
            (answer.result.as_deref(), answer.result_lines),
            (Some("1 2"), 1)
        );
        assert_eq!(when, Some(2));
        assert_eq!(scan(&[b"Result: 1", b"2"]).1, Some(1));
        assert_eq!(scan(&[b"The Result: 1\n"]), (Answer::default(), None));
    }

    #[test]
    fn a_progress_report_or_a_colour_does_not_hide_the_answer() {
        for output in [
            "Time: 1\n50%\r100%\rResult: 7 8\n",
            "100%\r    \rTime: 1\r\nResult: 7 8\r\n",
            "100%\r\x1b[KTime: 1\n\x1b[1;32mResult:\x1b[0m 7 8\n",
            "100%\x08\x08\x08\x08Time: 1\nResult: 7 8\n",
            "Time: 0.5\rTime: 1\rResult: 7 8\r",
            "Result: 7 8\rTime: 1\r",
        ] {
            let expected = Answer {
                time: Some("1".to_owned()),
                result: Some("7 8".to_owned()),
                result_lines: 1,
            };
            assert_eq!(scan(&[output.as_bytes()]).0, expected, "{output:?}");
        }
        assert_eq!(scan(&[b"Result: 1\rResult: 2\n"]).0.result_lines, 2);
        // A token that was read from a Windows file may end in a carriage return.
        assert_eq!(scan(&[b"Result: a\r b\n"]).0.result.unwrap(), "a\r b");
    }

    #[test]
    fn an_excerpt_keeps_both_ends_of_a_long_stream() {
        let mut excerpt = Excerpt::default();
        (0..100_000).for_each(|number| excerpt.push(format!("{number}\x1b\n").as_bytes()));
        assert_eq!(
            excerpt.shown(4),
            "0\\x1b\n1\\x1b\n2\\x1b\n[...]\n99999\\x1b"
        );
    }

    #[test]
    fn damaged_output_has_the_result_lines_that_a_plain_reading_finds() {
        let seed = "\u{feff}Time: 0.25\r\n  Result: 7 1000.5\r\nbye";
        feed_damaged(&[seed], 2000, |bytes| {
            // A plain reading knows nothing of a terminal's control characters.
            let bytes = &Vec::from_iter(
                bytes
                    .iter()
                    .copied()
                    .filter(|byte| !b"\r\x08\x1b".contains(byte)),
            );
            let text = String::from_utf8_lossy(bytes);
            let lines = text
                .split('\n')
                .map(|line| line.strip_prefix('\u{feff}').unwrap_or(line));
            let results =
                Vec::from_iter(lines.filter_map(|line| line.trim_ascii().strip_prefix("Result:")));
            let (answer, when) = scan(&Vec::from_iter(bytes.chunks(3)));
            assert_eq!(
                answer.result.as_deref(),
                results.first().map(|first| first.trim_ascii())
            );
            assert_eq!(
                (answer.result_lines, when.is_some()),
                (results.len(), !results.is_empty())
            );
            answer.result_lines == 1
        });
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn any_output_scans_alike_however_it_is_split(
            words in vec(prop_oneof![Just(b"\nResult:".to_vec()), Just(b"\nTime:".to_vec()), vec(any::<u8>(), 0..9)], 0..12),
            size in 1..9_usize,
        ) {
            let bytes = words.concat();
            prop_assert_eq!(scan(&Vec::from_iter(bytes.chunks(size))).0, scan(&[&bytes]).0);
            let mut excerpt = Excerpt::default();
            excerpt.push(&bytes);
            prop_assert!(!excerpt.shown(8).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        }
    }
}
