//! Formats numbers for people, with three significant digits and a suitable unit.

/// Rounds to three significant digits, but keeps every digit before the decimal point.
pub fn significant(value: f64) -> String {
    let decimals = [99.95, 9.995, 0.09995]
        .iter()
        .take_while(|&&bound| value.abs() < bound)
        .count();
    format!("{value:.decimals$}")
}

fn time_unit(seconds: f64) -> (f64, &'static str) {
    match seconds {
        0.9995.. => (1.0, "s"),
        0.000_999_5.. => (1e3, "ms"),
        _ => (1e6, "µs"),
    }
}

pub fn time(seconds: f64) -> String {
    let (scale, unit) = time_unit(seconds);
    format!("{} {unit}", significant(seconds * scale))
}

/// Formats the `ends` of an interval in the unit that `time(seconds)` uses.
pub fn interval(seconds: f64, ends: [f64; 2]) -> String {
    let [low, high] = ends.map(|end| significant(end * time_unit(seconds).0));
    format!("{low}–{high}")
}

pub fn factor(ratio: f64) -> String {
    format!("{}×", significant(ratio))
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn rate(per_second: f64, unit: &str) -> String {
    quantity(per_second, unit) + "/s"
}

pub fn quantity(amount: f64, unit: &str) -> String {
    let prefixes = [
        (1e18, "E"),
        (1e15, "P"),
        (1e12, "T"),
        (1e9, "G"),
        (1e6, "M"),
        (1e3, "k"),
    ];
    let (scale, prefix) = prefixes
        .into_iter()
        .find(|(scale, _)| amount >= *scale)
        .unwrap_or((1.0, ""));
    // A symbol joins its prefix, as in `MH/s` and `GFLOP/s`. A word does not, as in `M pairs/s`.
    let is_word = unit.len() > 1 && unit.contains(char::is_lowercase);
    let gap = if is_word && !prefix.is_empty() {
        " "
    } else {
        ""
    };
    format!("{} {prefix}{gap}{unit}", significant(amount / scale))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let times = [0.9996, 0.9994, 0.099_96, 0.000_012_34, 1234.5].map(time);
        assert_eq!(times, ["1.00 s", "999 ms", "100 ms", "12.3 µs", "1234 s"]);
        assert_eq!(interval(1.01, [0.99, 1.2]), "0.99–1.20");
        assert_eq!(
            [
                rate(3.8e10, "H"),
                rate(2.5e6, "pairs"),
                rate(1.2e10, "FLOP")
            ],
            ["38.0 GH/s", "2.50 M pairs/s", "12.0 GFLOP/s"]
        );
    }
}
