use serde_json::json;

use super::review::Review;
use super::{html, junit, markdown, scaling, terminal};
use crate::judge::{Report, rank};
use crate::testing::feed_damaged;

fn saved_report() -> String {
    let entry = |name, time: f64| {
        json!({
            "name": name, "built_in": name == "seq", "rank": 1, "speedup": 8.0 / time, "time_s": time,
            "interval_s": [0.5, 9.5], "flags": ["slow-start"], "remarks": ["clean"],
            "cases": [{ "case": "a", "judged_s": time, "interval_s": [0.5, 9.5] }],
            "scaling": [{ "workers": 4, "time_s": time, "speedup": 3.5, "efficiency": 0.9 }],
        })
    };
    let wrong = json!({ "name": "b.c", "verdict": "wrong-answer", "message": "no", "output": "x\ny", "repeat": "z" });
    let report = json!({
        "schema": 1, "problem": "storms", "suite": "quick", "clock": "judged", "work_unit": "H",
        "machine": { "cpu": "Z80", "cores": 2, "simd": "SSE", "memory_bytes": 65536, "os": "Linux" },
        "cases": [{ "case": "a", "kind": "ranked", "about": "small", "hidden": false, "work": 1e6 }],
        "entries": [entry("a.c", 2.5), entry("seq", 8.0), wrong],
    });
    report.to_string()
}

/// Reports come back from the store, from a cluster's nodes and from a server.
#[test]
fn a_damaged_report_is_refused_or_shown_in_every_format() {
    feed_damaged(&[saved_report()], 3000, |bytes| {
        let Ok(saved) = serde_json::from_slice::<Report>(bytes) else {
            return false;
        };
        let mut ranked = saved.clone();
        rank(&mut ranked.entries, saved.clock);
        for report in [saved, ranked] {
            let reviews = [Review {
                report: &report,
                min_speedup: Some(2.0),
                max_slowdown: None,
            }];
            let chart = html::ranking::board(&report.entries, None).into_string();
            let texts = [
                terminal::Text(&report).to_string(),
                markdown::of_reviews(&reviews),
                html::feedback::page(&reviews),
            ];
            assert!(texts.iter().all(|text| !text.contains(['\0', '\r'])));
            assert!(!texts[2].contains("<b>") && !chart.contains("<b>"));
            roxmltree::Document::parse(&junit::of_reviews(&reviews)).unwrap();
            roxmltree::Document::parse(&scaling::chart(&[report]).to_string()).unwrap();
        }
        true
    });
}
