//! What one request works with.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::site::Site;
use crate::course::{Account, Class, Deadline, Store};
use crate::support::error::Result;

/// The site as one signed-in person may use it.
pub struct UserView<'a> {
    pub site: &'a Arc<Site>,
    pub store: &'a Store,
    pub you: &'a Account,
    /// `None` for a request to the API.
    pub session: Option<&'a str>,
    /// By problem. They last for one request, so a new extension or team holds at once.
    pub classes: RefCell<HashMap<String, Rc<Class>>>,
}

impl UserView<'_> {
    /// For a student, it holds only their own team's submissions.
    pub fn class(&self, problem: &str) -> Result<Rc<Class>> {
        if let Some(known) = self.classes.borrow().get(problem) {
            return Ok(known.clone());
        }
        let (store, config) = (self.store, &self.site.config);
        let class = Rc::new(match self.you.staff {
            true => Class::load(store, config, problem)?,
            false => Class::around(store, config, problem, self.you.student.id)?,
        });
        self.classes
            .borrow_mut()
            .insert(problem.to_owned(), class.clone());
        Ok(class)
    }

    /// The ids of `student` and their team mates.
    pub fn team_of(&self, problem: &str, student: i64) -> Result<Vec<i64>> {
        match self.site.config.teams.is_empty() {
            true => Ok(vec![student]),
            false => Ok(self.class(problem)?.team_of(student)),
        }
    }

    pub fn own_team(&self, problem: &str) -> Result<Vec<i64>> {
        self.team_of(problem, self.you.student.id)
    }

    /// With any extension of the student's or their team's.
    pub fn deadline(&self, problem: &str, student: i64) -> Result<Deadline> {
        let common = || Deadline::new(&self.site.config, problem, &[], None);
        let class = self.class(problem)?;
        Ok(class
            .group(student)
            .map_or_else(common, |group| group.deadline))
    }

    pub fn own_deadline(&self, problem: &str) -> Result<Deadline> {
        self.deadline(problem, self.you.student.id)
    }

    pub fn local_time(&self, instant: Timestamp) -> String {
        self.site.config.course.local_time(instant)
    }
}
