//! Who is graded together, and which of their submissions may count.

use std::collections::{BTreeMap, HashMap};

use super::{Deadline, Identity, Store, Student, Submission, fold};
use crate::config::{Config, Counts, Exception};
use crate::support::error::Result;

pub struct Class {
    pub groups: Vec<Group>,
    /// About names in judge.toml that match no student.
    pub warnings: Vec<String>,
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
}

impl Class {
    pub fn load(store: &Store, config: &Config, problem: &str) -> Result<Self> {
        let mut students = store.students_of(problem)?;
        let (mut groups, group_of) = form_groups(config, &mut students)?;
        for submission in store.ranked_submissions(problem, None)? {
            // One that arrived since the students were read waits for the next reading.
            if let Some(&index) = group_of.get(&submission.student) {
                groups[index].submissions.push(submission);
            }
        }
        for group in &mut groups {
            if group.submissions.iter().all(|s| s.submitted_at.is_some()) {
                group.submissions.sort_by_key(|s| s.submitted_at);
            }
        }
        let mut warnings = Vec::new();
        for (who, exception) in &config.grading(problem).students {
            let team = config.teams.keys().position(|team| fold(team) == fold(who));
            let found = team.map(|index| Ok((index, None))).unwrap_or_else(|| {
                Student::find(&students, who).map(|found| (group_of[&found.id], Some(found.id)))
            });
            match found {
                Ok((index, id)) => groups[index].exceptions.push((id, exception.clone())),
                Err(cause) => {
                    let keys = ["grading", problem, "students", who];
                    warnings.push(config.fault(&keys, cause).to_string());
                }
            }
        }
        for group in &mut groups {
            let exceptions = Vec::from_iter(group.exceptions.iter().map(|(_, own)| own));
            let last = group.submissions.last().map(|last| last.id);
            group.deadline = Deadline::new(config, problem, &exceptions, last);
        }
        Ok(Self { groups, warnings })
    }
}

/// The teams, then everyone else alone; and each student's index among those groups.
fn form_groups(
    config: &Config,
    students: &mut Vec<Student>,
) -> Result<(Vec<Group>, HashMap<i64, usize>)> {
    let (mut groups, mut group_of) = (Vec::new(), HashMap::new());
    for (team, names) in &config.teams {
        let members = team_members(config, team, names, students)?;
        let mut ids = Vec::from_iter(members.iter().map(|member| member.id));
        // An LMS may name a team's hand-in after the team.
        let named = students
            .iter()
            .filter(|s| fold(&s.identity.name) == fold(team));
        ids.extend(named.map(|student| student.id));
        let stored = students.iter().find(|s| s.id > 0 && ids.contains(&s.id));
        let pseudonym = stored.map(|student| student.pseudonym.clone());
        for id in ids {
            if group_of
                .insert(id, groups.len())
                .is_some_and(|i| i != groups.len())
            {
                let cause = "one of its members is in another team too";
                return Err(config.fault(&["teams", team], cause));
            }
        }
        groups.push(Group {
            team: Some(team.clone()),
            pseudonym: pseudonym.unwrap_or_default(),
            members,
            ..Group::default()
        });
    }
    for student in students {
        group_of.entry(student.id).or_insert_with(|| {
            groups.push(Group {
                pseudonym: student.pseudonym.clone(),
                members: vec![student.clone()],
                ..Group::default()
            });
            groups.len() - 1
        });
    }
    Ok((groups, group_of))
}

/// A download names only the member who handed in, so the others are added to `students`.
fn team_members(
    config: &Config,
    team: &str,
    names: &[String],
    students: &mut Vec<Student>,
) -> Result<Vec<Student>> {
    let mut members = Vec::new();
    for name in names {
        let wanted = fold(name);
        if !students
            .iter()
            .any(|s| s.identity.aliases().any(|a| a == wanted))
        {
            let mut identity = Identity::named(name);
            let any_has = |id: fn(&Identity) -> bool| students.iter().any(|s| id(&s.identity));
            let number = Some(wanted).filter(|id| id.bytes().all(|b| b.is_ascii_digit()));
            if name.contains('@') {
                identity.email = Some(name.clone());
            } else if any_has(|other| other.canvas_id.is_some()) {
                identity.canvas_id = number;
            } else if any_has(|other| other.moodle_id.is_some()) {
                identity.moodle_id = number;
            }
            students.push(Student {
                id: -1 - students.len() as i64,
                identity,
                ..Student::default()
            });
        }
        let found = Student::find(&*students, name);
        members.push(
            found
                .map_err(|cause| config.fault(&["teams", team], cause))?
                .clone(),
        );
    }
    Ok(members)
}

impl Group {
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
    // A team's hand-in may be stored under the team's own name, which is not a member.
    let is_theirs = |group: &Group| {
        group.members.iter().any(|member| member.id == student)
            || group.submissions.iter().any(|own| own.student == student)
    };
    let group = Class::load(store, config, problem)?
        .groups
        .into_iter()
        .find(is_theirs);
    Ok(group.map_or(common, |group| group.deadline))
}
