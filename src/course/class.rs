//! Who is graded together, and which of their submissions may count.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::mentions::Directory;
use super::{Deadline, Labels, Score, Store, Student, Submission, fold};
use crate::config::{Config, Counts, Exception};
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
#[derive(Default)]
pub struct Group {
    pub team: Option<String>,
    pub pseudonym: String,
    pub members: Vec<Student>,
    /// The members' ranked submissions, oldest first.
    pub submissions: Vec<Submission>,
    pub deadline: Deadline,
    /// What judge.toml says of the team (`None`) and of single members.
    exceptions: Vec<(Option<i64>, Exception)>,
    /// By member.
    pub labels: HashMap<i64, String>,
}

impl Class {
    pub fn load(store: &Store, config: &Config, problem: &str) -> Result<Self> {
        // Submissions are read first, so that each one's student is among those read next.
        let submissions = store.ranked_submissions(problem, None)?;
        let authors: HashSet<i64> = submissions.iter().map(|own| own.student).collect();
        let (known, staff) = (store.students()?, store.staff()?);
        let mut students = store.students_of(problem)?;
        students.retain(|student| student.enrolled || authors.contains(&student.id));
        let (ungraded, students): (Vec<_>, _) =
            (students.into_iter()).partition(|student| staff.contains(&student.id));
        let mut directory = Directory {
            known: &known,
            staff: &staff,
            class: students,
        };

        let mut class = Self::default();
        class.form_teams(config, &mut directory);
        class.add_the_others(&directory.class);
        class.add_submissions(submissions);
        class.add_exceptions(config, problem, &directory);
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
            for student in (directory.class.iter()).filter(|s| fold(&s.identity.name) == folded) {
                if *self.group_of.entry(student.id).or_insert(index) != index {
                    causes.push("a student of this name is in another team".to_owned());
                }
            }
            let is_stored_member =
                |s: &&Student| s.id > 0 && self.group_of.get(&s.id) == Some(&index);
            let stored = directory.class.iter().find(is_stored_member);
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

    /// The most that the rubric gives with a toolchain that the group has used, or else with any.
    fn total(&self, config: &Config, problem: &str) -> f64 {
        let total = |toolchain: &String| {
            Score::ungraded(&config.rubric(problem, Some(toolchain)), "").out_of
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

/// The deadline that holds for a student, with any extension of theirs or their team's.
pub fn deadline_of(
    store: &Store,
    config: &Config,
    problem: &str,
    student: i64,
) -> Result<Deadline> {
    let common = Deadline::new(config, problem, &[], None);
    if config.grading(problem).students.is_empty() {
        return Ok(common);
    }
    let class = Class::load(store, config, problem)?;
    let index = class.group_of.get(&student);
    Ok(index.map_or(common, |&index| class.groups[index].deadline))
}
