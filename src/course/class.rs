//! Who is graded together, and which of their submissions may count.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::mentions::Directory;
use super::{Action, Deadline, Decision, Labels, Score, Store, Student, Submission, fold};
use crate::config::{Amount, Config, Counts, Exception, Moment};
use crate::support::error::{Error, Result};
use crate::support::text::{one_line, quote};

#[derive(Default)]
pub struct Class {
    pub groups: Vec<Group>,
    /// For staff. They include the mistakes.
    pub warnings: Vec<String>,
    /// About entries of judge.toml that do not fit this class. Those entries have no effect, so a
    /// server can go on; `check_class` stops the commands that give out grades.
    mistakes: Vec<String>,
    /// Each student's index in `groups`.
    group_of: HashMap<i64, usize>,
}

/// A team, or a student alone.
#[derive(Default, Clone)]
pub struct Group {
    pub team: Option<String>,
    pub pseudonym: String,
    pub members: Vec<Student>,
    /// The members' ranked submissions, oldest first.
    pub submissions: Vec<Submission>,
    pub deadline: Deadline,
    /// What judge.toml and the staff's decisions say of the team (`None`) and of single members.
    exceptions: Vec<(Option<i64>, Exception)>,
    /// By member.
    pub labels: HashMap<i64, String>,
}

impl Class {
    pub fn load(store: &Store, config: &Config, problem: &str) -> Result<Self> {
        Self::read(store, config, problem, None)
    }

    /// The same groups as `load` gives, but only `student`'s has its submissions.
    pub fn around(store: &Store, config: &Config, problem: &str, student: i64) -> Result<Self> {
        Self::read(store, config, problem, Some(student))
    }

    /// `None` for someone who is not graded on this problem.
    pub fn group(&self, student: i64) -> Option<&Group> {
        self.group_of
            .get(&student)
            .map(|&index| &self.groups[index])
    }

    /// `student`, and everyone whose submissions count for them.
    pub fn team_of(&self, student: i64) -> Vec<i64> {
        let Some(own) = self.group_of.get(&student) else {
            return vec![student];
        };
        let mates = self.group_of.iter().filter(|(_, index)| *index == own);
        mates.map(|(&id, _)| id).collect()
    }

    fn read(store: &Store, config: &Config, problem: &str, only: Option<i64>) -> Result<Self> {
        let (known, staff) = (store.students()?, store.staff()?);
        let (ungraded, students): (Vec<_>, _) = (store.graded_on(problem)?.into_iter())
            .partition(|student| staff.contains(&student.id));
        let mut directory = Directory::new(&known, &staff, students);

        let mut class = Self::default();
        class.form_teams(config, &mut directory);
        class.add_the_others(&directory.class);
        let authors = only.map(|student| class.team_of(student));
        class.add_submissions(store.ranked_submissions_of(problem, authors.as_deref())?);
        class.add_exceptions(config, problem, &directory);
        class.add_decisions(config, problem, &store.decisions(Some(problem))?);
        let unlisted = directory.class.iter().filter(|student| student.id < 0);
        let labels = Labels::among(known.iter().chain(unlisted));
        for group in &mut class.groups {
            let exceptions = Vec::from_iter(group.exceptions.iter().map(|(_, own)| own));
            let last = group.submissions.last().map(|last| last.id);
            group.deadline = Deadline::new(config, problem, &exceptions, last);
            group.labels = group.members.iter().map(|s| (s.id, labels.of(s))).collect();
        }
        class.warnings.extend(ungraded.iter().map(|person| {
            let name = one_line(&labels.of(person));
            format!("{name} is on the staff, so what was handed in under that name is not graded")
        }));
        class.warnings.extend(class.mistakes.clone());
        Ok(class)
    }

    fn form_teams(&mut self, config: &Config, directory: &mut Directory) {
        let named = config.teams.values().flatten().map(|who| fold(who));
        let (named, mut unlisted) = (named.collect(), Vec::new());
        for (team, names) in &config.teams {
            let mut group = Group {
                team: Some(team.clone()),
                ..Group::default()
            };
            let (index, mut causes) = (self.groups.len(), Vec::new());
            for name in names {
                let member = match directory.find(name, &named) {
                    Ok(Some(student)) => student.clone(),
                    // A download names only the member who handed in.
                    Ok(None) => {
                        unlisted.push(quote(name));
                        directory.add(name)
                    }
                    Err(cause) => {
                        causes.push(cause.to_string());
                        continue;
                    }
                };
                if *self.group_of.entry(member.id).or_insert(index) != index {
                    causes.push(format!("{} is in another team too", quote(name)));
                } else if !group.members.contains(&member) {
                    group.members.push(member);
                }
            }
            // An LMS may name a team's hand-in after the team.
            let folded = fold(team);
            for student in directory
                .spelled(&folded)
                .filter(|s| fold(&s.identity.name) == folded)
            {
                if *self.group_of.entry(student.id).or_insert(index) != index {
                    causes.push("a student of this name is in another team".to_owned());
                }
            }
            let stored = (group.members.iter().chain(directory.spelled(&folded)))
                .filter(|s| s.id > 0 && self.group_of.get(&s.id) == Some(&index))
                .min_by_key(|s| s.id);
            group.pseudonym = stored.map(|s| s.pseudonym.clone()).unwrap_or_default();
            self.groups.push(group);
            let fault = |cause| config.fault(&["teams", team], cause).to_string();
            self.mistakes.extend(causes.into_iter().map(fault));
        }
        if !unlisted.is_empty() {
            let cause = format!(
                "these members get their team's grade, but are in no hand-in and on no roster: {}. \
                 Check their spelling, or list the class with `podium roster import`",
                unlisted.join(", ")
            );
            self.warnings
                .push(config.fault(&["teams"], cause).to_string());
        }
    }

    fn add_the_others(&mut self, students: &[Student]) {
        for student in students {
            self.group_of.entry(student.id).or_insert_with(|| {
                self.groups.push(Group {
                    pseudonym: student.pseudonym.clone(),
                    members: vec![student.clone()],
                    ..Group::default()
                });
                self.groups.len() - 1
            });
        }
    }

    fn add_submissions(&mut self, submissions: Vec<Submission>) {
        for submission in submissions {
            if let Some(&index) = self.group_of.get(&submission.student) {
                self.groups[index].submissions.push(submission);
            }
        }
        for group in &mut self.groups {
            if group.submissions.iter().all(|s| s.submitted_at.is_some()) {
                group.submissions.sort_by_key(|s| s.submitted_at);
            }
        }
    }

    fn add_exceptions(&mut self, config: &Config, problem: &str, directory: &Directory) {
        let table = &config.grading(problem).students;
        let named = table.keys().map(|who| fold(who)).collect();
        for (who, exception) in table {
            let fault = |cause| config.fault(&["grading", problem, "students", who], cause);
            let team = config.teams.keys().position(|team| fold(team) == fold(who));
            let found = team
                .map(|index| Ok(Some((index, None))))
                .unwrap_or_else(|| {
                    let student = directory.find(who, &named)?;
                    Ok(student.map(|found| (self.group_of[&found.id], Some(found.id))))
                });
            let added = found.and_then(|found| match found {
                Some((index, id)) => {
                    self.groups[index].add_exception(config, problem, id, exception)
                }
                // A student with an extension may have handed in nothing yet.
                None => {
                    let absent = Student::find(&directory.class, who).err();
                    self.warnings
                        .extend(absent.map(|cause| fault(cause).to_string()));
                    Ok(())
                }
            });
            self.mistakes
                .extend(added.err().map(|cause| fault(cause).to_string()));
        }
    }

    /// A decision made on the site replaces what judge.toml says of the same thing, until staff
    /// withdraw it. Of several decisions, the newest holds.
    fn add_decisions(&mut self, config: &Config, problem: &str, decisions: &[Decision]) {
        let mut settled = HashSet::new();
        for decision in decisions.iter().rev() {
            let Some((student, &index)) =
                (decision.student).and_then(|id| Some((id, self.group_of.get(&id)?)))
            else {
                continue;
            };
            let (member, exception) = match decision.action {
                Action::Extension { deadline } => (
                    None,
                    Exception {
                        deadline: deadline.map(Moment::Exact),
                        ..Exception::default()
                    },
                ),
                Action::Override { points } => (
                    Some(student),
                    Exception {
                        points: points.map(Amount),
                        reason: Some(decision.reason.clone()),
                        ..Exception::default()
                    },
                ),
                _ => continue,
            };
            let group = &mut self.groups[index];
            if settled.insert((index, member)) && group.replace_exception(member, exception) {
                let what = if member.is_some() {
                    "override"
                } else {
                    "extension"
                };
                let named = group.members.iter().find(|own| own.id == student);
                let name = named
                    .map(|own| one_line(&own.identity.label()))
                    .unwrap_or_default();
                let cause = format!(
                    "the {what} that {name} got on the site holds in place of the one here"
                );
                self.warnings.push(
                    config
                        .fault(&["grading", problem, "students"], cause)
                        .to_string(),
                );
            }
        }
    }
}

/// Fails if judge.toml names someone who is not in the class, or gives them impossible points.
pub fn check_class(store: &Store, config: &Config, problem: &str) -> Result<()> {
    let mistakes = Class::load(store, config, config.problem(problem)?.0)?.mistakes;
    match mistakes.is_empty() {
        true => Ok(()),
        false => Err(Error::Input(mistakes.join("\n"))),
    }
}

impl Group {
    fn add_exception(
        &mut self,
        config: &Config,
        problem: &str,
        member: Option<i64>,
        exception: &Exception,
    ) -> Result<()> {
        if let Some(points) = exception.points.map(|points| points.0) {
            let total = self.total(config, problem);
            let is_rival = |(who, own): &(_, Exception)| *who == member && own.points.is_some();
            if points > total && !exception.bonus {
                return Err(Error::input(format_args!(
                    "{points} points are more than the total of {total}; if that is meant, add `bonus = true`"
                )));
            } else if self.exceptions.iter().any(is_rival) {
                return Err(Error::input(
                    "another entry of this table gives them points too; keep one of the two",
                ));
            }
        }
        self.exceptions.push((member, exception.clone()));
        Ok(())
    }

    /// Returns whether `new` takes the place of something in judge.toml.
    fn replace_exception(&mut self, member: Option<i64>, new: Exception) -> bool {
        let mut had_rival =
            new.points.is_some() && member.is_some_and(|id| self.override_for(id).is_some());
        for (_, old) in self
            .exceptions
            .iter_mut()
            .filter(|_| new.deadline.is_some())
        {
            had_rival |= old.deadline.take().is_some();
        }
        self.exceptions.insert(0, (member, new));
        had_rival
    }

    /// The most that the rubric gives with a toolchain that the group has used, or else with any.
    fn total(&self, config: &Config, problem: &str) -> f64 {
        let total = |toolchain: &String| {
            Score::sum(&config.parts(problem, Some(toolchain)), |part| {
                Score::ungraded(&part.rubric, "")
            })
            .out_of
        };
        let used = self.submissions.iter().filter_map(|s| s.toolchain.as_ref());
        let most = used.map(total).reduce(f64::max);
        most.unwrap_or_else(|| config.toolchains.keys().map(total).fold(0.0, f64::max))
    }

    /// A member's own override comes before the team's.
    pub fn override_for(&self, student: i64) -> Option<(f64, &str)> {
        [Some(student), None].into_iter().find_map(|wanted| {
            let mut own = self.exceptions.iter().filter(|(who, _)| *who == wanted);
            own.find_map(|(_, own)| Some((own.points?.0, own.reason.as_deref()?)))
        })
    }

    /// The submissions that could count, the preferred one first: those with `toolchain`, or with any.
    /// Those that came too late are there only if there is nothing else.
    pub fn candidates(&self, config: &Config, toolchain: Option<&str>) -> Vec<&Submission> {
        let all = self.submissions.iter();
        let fits = |s: &&Submission| toolchain.is_none() || s.toolchain.as_deref() == toolchain;
        let mut all = Vec::from_iter(all.filter(fits));
        let Some(grading) = all.first().map(|first| config.grading(&first.problem)) else {
            return all;
        };
        let is_in_time = |s: &&Submission| !self.deadline.lateness(s).is_too_late;
        if grading.late.max_days.is_some() && all.iter().any(is_in_time) {
            all.retain(is_in_time);
        }
        if grading.counts != Counts::First {
            all.reverse();
        }
        all
    }

    /// `candidates` for each toolchain that the group has used.
    pub fn by_toolchain(&self, config: &Config) -> BTreeMap<&str, Vec<&Submission>> {
        let mut by_toolchain = BTreeMap::new();
        for name in self
            .submissions
            .iter()
            .filter_map(|s| s.toolchain.as_deref())
        {
            (by_toolchain.entry(name)).or_insert_with(|| self.candidates(config, Some(name)));
        }
        by_toolchain
    }
}
