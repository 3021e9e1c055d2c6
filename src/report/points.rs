//! What a rubric gives a program, for `podium judge --points`.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

use console::style;
use serde_json::{Value, json};

use super::class_export;
use super::table::Table;
use crate::config::{Part, Rubric};
use crate::course::{Item, Score, SuiteVerdict};
use crate::judge::{Entry, Report};
use crate::support::text::one_line;

pub struct Points {
    name: String,
    is_part: bool,
    score: Score,
    /// These are known one by one even where the total is not, as on a machine with few cores.
    items: Vec<Item>,
}

impl Points {
    /// `reports` hold the program's entries on the rubric's suites.
    pub fn of<'a>(
        rubric: &Rubric,
        program: &Entry,
        reports: impl Iterator<Item = &'a Report>,
    ) -> Self {
        let verdicts = Vec::from_iter(reports.filter_map(|report| {
            let mut entries = report.entries.iter();
            let entry = entries.find(|entry| !entry.built_in && entry.name == program.name)?;
            Some(SuiteVerdict::in_report(report, entry))
        }));
        Self {
            name: program.name.clone(),
            is_part: program.part.is_some(),
            score: Score::earned(rubric, &verdicts),
            items: Item::all(rubric, &verdicts),
        }
    }

    /// Adds a `score` to the program's entry in `report`, which is a `Report` as JSON.
    pub fn add_to(&self, report: &mut Value) {
        let part = |item: &Item| match &item.earned {
            Ok(part) => json!(part),
            Err(unscored) => {
                json!({ "name": item.name, "points": null, "out_of": item.out_of, "reason": unscored.why })
            }
        };
        let mut entries = report["entries"].as_array_mut().into_iter().flatten();
        if let Some(entry) = entries.find(|entry| entry["name"] == self.name) {
            let Score {
                points,
                out_of,
                not_graded,
                ..
            } = &self.score;
            let parts = Value::from_iter(self.items.iter().map(part));
            entry["score"] = json!({ "points": points, "out_of": out_of, "not_graded": not_graded, "parts": parts });
        }
    }
}

impl fmt::Display for Points {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let known = || self.items.iter().flat_map(|item| &item.earned);
        let total = match self.score.points {
            Some(points) => format!("{points} of {} points", self.score.out_of),
            None if known().next().is_none() => "not graded".to_owned(),
            None => format!(
                "not graded here; what could be measured gives {:.2} of {} points",
                known().map(|part| part.points).sum::<f64>(),
                known().filter_map(|part| part.out_of).sum::<f64>(),
            ),
        };
        let mut table = Table::new(&["part", ">points", "why"]);
        for item in &self.items {
            let (points, why) = match &item.earned {
                Ok(part) => (class_export::points(part.points, part.out_of), &part.reason),
                Err(unscored) => (format!("? of {}", item.out_of), &unscored.why),
            };
            table.row([one_line(&item.name), points, one_line(why)]);
        }
        write!(
            out,
            "{}: {total}\n{table}",
            style(one_line(&self.name)).bold()
        )
    }
}

/// The sum of one hand-in's parts.
pub struct Total {
    name: String,
    /// The names of its parts' entries.
    entries: Vec<String>,
    score: Score,
}

impl Total {
    /// One for each hand-in of which all `parts` were judged.
    pub fn all(parts: &[Part], points: &[Points]) -> Vec<Self> {
        let mut hand_ins: BTreeMap<&str, BTreeMap<&str, &Points>> = BTreeMap::new();
        for own in points.iter().filter(|own| own.is_part) {
            if let Some((hand_in, part)) = own.name.rsplit_once(':') {
                hand_ins.entry(hand_in).or_default().insert(part, own);
            }
        }
        hand_ins.retain(|_, judged| judged.len() == parts.len());
        Vec::from_iter(hand_ins.into_iter().map(|(name, judged)| Self {
            name: name.to_owned(),
            entries: judged.values().map(|own| own.name.clone()).collect(),
            score: Score::sum(parts, |part| {
                judged[part.name.as_deref().unwrap_or_default()]
                    .score
                    .clone()
            }),
        }))
    }

    /// Adds a `total` to the entry of each part in `report`, which is a `Report` as JSON.
    pub fn add_to(&self, report: &mut Value) {
        let Score {
            points,
            out_of,
            not_graded,
            ..
        } = &self.score;
        for entry in report["entries"].as_array_mut().into_iter().flatten() {
            if self.entries.iter().any(|name| entry["name"] == *name) {
                entry["total"] =
                    json!({ "points": points, "out_of": out_of, "not_graded": not_graded });
            }
        }
    }
}

impl fmt::Display for Total {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let name = style(one_line(&self.name)).bold();
        match self.score.points {
            Some(points) => writeln!(
                out,
                "{name}: {points} of {} points in all",
                self.score.out_of
            ),
            None => writeln!(out, "{name}: no total here, because a part is not graded"),
        }
    }
}
