//! Reads a class's download into the store. Every entry ends up in a submission or on the list of
//! what is unmatched, and a bad one costs only its own student. A download that podium may have
//! misread as a whole is not stored at all.
//!
//! ```text
//! Download → the class's folder → Layout → each student's attempts or commits → submissions
//! ```

mod attempts;
mod commits;
mod contents;
mod doubts;
mod download;
mod git;
mod layouts;
mod owners;
mod pieces;
mod reading;
mod reread;
mod run;
mod uploads;
mod work;
mod wrappers;

use std::path::Path;

use jiff::tz::TimeZone;

pub use self::layouts::Layout;
pub use self::reading::{Reading, Taken};

use self::attempts::Gatherer;
use self::download::Download;
use self::layouts::Context;
use self::owners::Owners;
use self::pieces::Sorted;
use self::run::Run;
use self::wrappers::{Level, find_class};
use super::{Store, Student};
use crate::config::{Config, Moment};
use crate::programs::Starters;
use crate::support::error::{Error, Result};
use crate::support::text::quote;

pub struct Intake<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub problem: &'a str,
    /// For every submission, instead of the one that its files suggest.
    pub toolchain: Option<&'a str>,
    /// Staff know the layout, so podium does not doubt it.
    pub layout: Option<Layout>,
    /// The folder of the download that holds the class.
    pub inside: Option<&'a str>,
    /// For times that name no zone, instead of the course's.
    pub time_zone: Option<&'a TimeZone>,
}

impl Intake<'_> {
    pub fn read(&self, path: &Path) -> Result<Reading> {
        let (mut download, entries) = Download::open(path)?;
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if (self.config.folder()).is_some_and(|course| course.starts_with(&real)) {
            let cause = "this folder holds the course itself; give the one with the submissions";
            return Err(Error::in_file(path, cause));
        }
        let label = real.file_name().unwrap_or_default().to_string_lossy();
        let (students, top) = (self.store.students()?, Level::top(&label, entries));
        let (class, layout) = match self.inside {
            Some(folder) => {
                let class = top
                    .below(folder)
                    .map_err(|cause| Error::in_file(path, cause))?;
                let layout = Layout::of(&class.name, &class.entries);
                (class, layout.unwrap_or(Layout::Plain))
            }
            None => {
                let is_student = |name: &str| Student::find(&students, name).is_ok();
                find_class(self.config, &mut download, top, &is_student)
            }
        };
        let layout = self.layout.unwrap_or(layout);
        let stop = |cause| Error::in_file(path, format_args!("{cause}. Nothing was stored"));
        let doubt = |cause: Option<String>| match cause.filter(|_| self.layout.is_none()) {
            None => Ok(()),
            Some(cause) => Err(stop(format!(
                "{cause}. Give the folder that has an entry for each student, or name it with --inside. \
                 If each entry really is one student's, add --layout plain"
            ))),
        };
        doubt(doubts::in_names(&mut download, &class, layout))?;
        let mut sorted = self
            .sort(&mut download, &class, layout, &students)
            .map_err(stop)?;
        let people = std::mem::take(&mut sorted.students);

        self.store.as_intake(self.problem, &label, |intake| {
            let mut run = Run {
                store: self.store,
                config: self.config,
                problem: self.problem,
                toolchain: self.toolchain,
                label: &label,
                intake,
                gatherer: Gatherer {
                    config: self.config,
                    problem: self.problem,
                    download: &mut download,
                    layout,
                },
                owners: Owners::new(self.store, intake, people.keys()),
                starters: Starters::of(self.config, self.problem),
                sorted,
                taken: Vec::new(),
                programs: Vec::new(),
            };
            for (who, attempts) in &people {
                run.take(who, attempts)?;
            }
            if let Some(names) = &run.owners.clash {
                let names = names.each_ref().map(|who| quote(who.label())).join(" and ");
                let remedy = "rename or remove one of them, or choose another --layout";
                return Err(stop(format!(
                    "{names} would become the same student; {remedy}"
                )));
            }
            doubt(
                doubts::in_programs(&run.programs, layout)
                    .filter(|_| !self.config.has_parts(self.problem)),
            )?;
            run.finish(path, class.path)
        })
    }

    fn sort(
        &self,
        download: &mut Download,
        class: &Level,
        layout: Layout,
        students: &[Student],
    ) -> Result<Sorted, String> {
        let enrolled = students.iter().filter(|student| student.enrolled);
        let local = |time| {
            let course = &self.config.course;
            let zoned = self
                .time_zone
                .and_then(|zone| zone.to_zoned_datetime(time).ok());
            let at =
                (zoned.as_ref()).map_or(course.instant(Moment::Local(time)), |own| own.timestamp());
            let shown = zoned.map_or(course.local_time(at), |own| own.strftime("%Z").to_string());
            (at, shown.rsplit(' ').next().unwrap_or_default().to_owned())
        };
        let context = Context {
            enrolled: &enrolled
                .filter_map(|student| student.identity.canvas_id.clone())
                .collect(),
            local: &local,
        };
        let mut sorted = layout.sort(download, &class.entries, &context)?;
        for entry in &class.passed {
            let reason = if entry.holds_no_file() {
                "it holds no file"
            } else {
                "it is outside the class's folder"
            };
            sorted.leave_out(&entry.name, reason);
        }
        let has_zone = self.time_zone.is_some() || self.config.sets(&["course", "time_zone"]);
        if layout.has_local_times()
            && !has_zone
            && self.config.grading(self.problem).deadline.is_some()
        {
            sorted.warnings.push(format!(
                "{layout}'s times name no zone, and were read in this machine's; if that is wrong, set \
                 course.time_zone and grade the download again"
            ));
        }
        Ok(sorted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    /// Whether a download with `program`, and with `bytes` in the file `name`, is read as Ada's.
    fn is_adas(program: &str, name: &str, bytes: &[u8]) -> bool {
        static CONFIG: std::sync::LazyLock<Config> =
            std::sync::LazyLock::new(|| Config::defaults().unwrap());
        let folder = tempfile::tempdir().unwrap();
        let download = folder.path().join("download");
        std::fs::create_dir_all(download.join(program).parent().unwrap()).unwrap();
        std::fs::write(download.join(program), "int main(void) {}").unwrap();
        std::fs::write(download.join(name), bytes).unwrap();
        let intake = Intake {
            store: &Store::at(folder.path().join("class.db")).unwrap(),
            config: &CONFIG,
            problem: "storms",
            toolchain: None,
            layout: None,
            inside: None,
            time_zone: None,
        };
        let taken = intake
            .read(&download)
            .map_or(Vec::new(), |reading| reading.taken);
        taken
            .iter()
            .any(|taken| taken.student.identity.name == "Ada Quill")
    }

    #[test]
    fn damaged_gradescope_metadata_is_read_or_refused() {
        let metadata = "submission_1001:\n  :submitters:\n  - :name: Ada Quill\n    :sid: '7'\n    \
                        :email: ada@example.org\n  :created_at: 2027-02-01 10:00:00.5 -08:00\n";
        feed_damaged(&[metadata], 100, |bytes| {
            is_adas("submission_1001/a.c", "submission_metadata.yml", bytes)
        });
    }

    #[test]
    fn a_damaged_blackboard_receipt_is_read_or_refused() {
        let attempt = "Lab 1_aquill_attempt_2027-02-01-10-00-00";
        let receipt = "Name: Ada Quill (aquill)\nAssignment: Lab 1\nDate Submitted: Monday, 1 February 2027 10:00:00 o'clock GMT\n";
        feed_damaged(&[receipt], 100, |bytes| {
            is_adas(&format!("{attempt}_a.c"), &format!("{attempt}.txt"), bytes)
        });
    }
}
