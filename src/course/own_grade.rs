//! One student's grade. It comes from the gradebook's own code, but reads only their team's
//! submissions, so it is quick enough for every page.

use std::collections::HashMap;

use super::class::Class;
use super::gradebook::rows_of;
use super::scorer::Scorer;
use super::{Detail, Freshness, Row, Store, View};
use crate::config::Config;
use crate::support::error::Result;

pub struct OwnGrade<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub freshness: &'a Freshness,
    pub problem: &'a str,
    /// It must hold the submissions of the student's team.
    pub class: &'a Class,
    pub student: i64,
}

impl OwnGrade<'_> {
    /// The student's row of the gradebook, without a rank. `None` for someone who is not graded.
    pub fn now(&self) -> Result<Option<Row>> {
        self.with_first(usize::MAX)
    }

    /// The student's row as it was with `submission`, and with each of up to `earlier` submissions
    /// before it. Oldest first.
    pub fn up_to(&self, submission: i64, earlier: usize) -> Result<Vec<Row>> {
        let group = self.class.group(self.student);
        let place = group.and_then(|own| own.submissions.iter().position(|s| s.id == submission));
        let places = place
            .into_iter()
            .flat_map(|place| place.saturating_sub(earlier)..=place);
        places
            .filter_map(|place| self.with_first(place + 1).transpose())
            .collect()
    }

    fn with_first(&self, submissions: usize) -> Result<Option<Row>> {
        let Some(mut group) = self.class.group(self.student).cloned() else {
            return Ok(None);
        };
        group.submissions.truncate(submissions);
        let view = View {
            toolchain: None,
            detail: Detail::Brief,
        };
        let Self {
            store,
            config,
            problem,
            ..
        } = *self;
        let scorer = Scorer {
            store,
            config,
            problem,
            view,
            freshness: self.freshness.clone(),
        };
        let mut rows = rows_of(&scorer, &group, &HashMap::new())?.into_iter();
        Ok(rows.find(|row| row.student.id == self.student))
    }
}
