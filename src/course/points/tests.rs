use super::*;
use crate::config::Scale;

#[test]
fn each_doubling_on_a_curve_earns_the_same() {
    let curve = Scale::Curve {
        from: 2.0,
        to: 16.0,
        points: 30.0,
    };
    let points = [0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 99.0].map(|x| rounded(curve.apply(x).0));
    assert_eq!(points, [0.0, 0.0, 0.0, 10.0, 20.0, 30.0, 30.0]);
}

#[test]
fn the_highest_threshold_that_is_met_counts() {
    let steps = Scale::Thresholds(vec![[2.0, 10.0], [4.0, 25.0]]);
    assert_eq!(
        [1.99, 2.0, 3.9, 4.0].map(|x| steps.apply(x).0),
        [0.0, 10.0, 10.0, 25.0]
    );
}

#[test]
fn a_penalty_never_goes_below_zero_or_grades_the_ungraded() {
    let earned = Score::default().with([part("checks", 33.33, None, String::new())]);
    let late = Lateness {
        days: 15,
        percent_off: 150.0,
        is_too_late: false,
    };
    let points = earned.penalised(late, String::new).points;
    assert_eq!(
        points.map(|points| points.to_string()).as_deref(),
        Some("0")
    );
    assert_eq!(Score::default().penalised(late, String::new).points, None);
}
