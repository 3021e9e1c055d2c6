//! Numbers as spreadsheets write them, with either decimal mark and with marks between thousands.

use crate::support::text::quote;

const MARKS: [char; 2] = ['.', ','];

/// The decimal mark of a sheet, if its numbers show it.
#[derive(Clone, Copy, Default)]
pub struct Notation(pub Option<char>);

impl Notation {
    /// The mark of all those `cells` that can be read with only one of the two.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let mut shown = cells.filter_map(|cell| match MARKS.map(|mark| read(cell, mark)) {
            [Some(_), None] => Some('.'),
            [None, Some(_)] => Some(','),
            _ => None,
        });
        Self(
            shown
                .next()
                .filter(|&first| shown.all(|mark| mark == first)),
        )
    }

    /// `None` if `cell` is no number. The error says why its value is not certain.
    pub fn number(self, cell: &str) -> Result<Option<f64>, String> {
        match (MARKS.map(|mark| read(cell, mark)), self.0) {
            ([Some(one), Some(other)], None) if one != other => Err(format!(
                "{} could mean {} or {}; write the number without a mark between the thousands, \
                 and with at most two decimals",
                quote(cell),
                one.min(other),
                one.max(other)
            )),
            ([with_point, with_comma], Some(',')) => Ok(with_comma.or(with_point)),
            ([with_point, with_comma], _) => Ok(with_point.or(with_comma)),
        }
    }
}

pub fn is_number(cell: &str) -> bool {
    MARKS.iter().any(|&mark| read(cell, mark).is_some())
}

/// The value of `cell` if `mark` is the decimal mark. Any other mark must stand between thousands.
fn read(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.trim();
    let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let is_gap = |letter: char| letter.is_whitespace() || ".,'’".contains(letter);
    let groups = Vec::from_iter(whole.split(is_gap));
    let lead = groups[0].trim_start_matches(['-', '+']);
    let is_grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let number: f64 = format!("{}.{fraction}", groups.concat()).parse().ok()?;
    (number.is_finite() && (groups.len() == 1 || is_grouped)).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_decimal_mark_is_read_where_it_is_certain() {
        for (cell, number) in [
            ("7", 7.0),
            (" -7,50 ", -7.5),
            ("1.000,5", 1000.5),
            ("1,000.5", 1000.5),
            ("1,000,000", 1e6),
            ("1\u{202f}000", 1e3),
            ("1'000.00", 1e3),
            ("0,125", 0.125),
            ("1000.000", 1e3),
        ] {
            assert_eq!(Notation(None).number(cell), Ok(Some(number)), "{cell}");
        }
        for cell in [
            "-", "", "inf", "EX", "1.2.3", "1,5.0", "5 0", "1.3.2027", "50%",
        ] {
            assert_eq!(Notation(None).number(cell), Ok(None), "{cell}");
        }
    }

    #[test]
    fn three_digits_after_a_mark_need_the_other_numbers() {
        let beside = |others: &[&str]| Notation::of(others.iter().copied()).number("1,000");
        assert_eq!(beside(&["7", "4.50"]), Ok(Some(1000.0)));
        assert_eq!(beside(&["EX", "4,50"]), Ok(Some(1.0)));
        for others in [&["7", "2,000"][..], &["4.5", "4,5"]] {
            assert!(beside(others).unwrap_err().contains("could mean 1 or 1000"));
        }
    }
}
