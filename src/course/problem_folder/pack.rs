//! What students may have of a problem: a small course of their own, without the secret, the staff's
//! solutions and the class. `podium judge` in it does what the practice queue does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::config::{
    CaseKind, Config, DEFAULT_SUITE, FILE_NAME, Mention, Problem, REFERENCE, edit_paths,
};
use crate::judge::imported_by;
use crate::programs::hand_in::Files;
use crate::programs::{Handout, Provided, Source, starter_toolchains, statement};
use crate::support::embedded::reference;
use crate::support::error::Result;
use crate::support::text;

/// The sections of judge.toml that bear on a verdict and say nothing of the class.
const SHARED_SECTIONS: [&str; 6] = [
    "clock",
    "limits",
    "build_limits",
    "patience",
    "sandbox",
    "toolchains",
];
const STAFFS_PROBLEM_KEYS: [&str; 3] = ["from", "variants", "wrong"];
const STAFFS_GRADING_KEYS: [&str; 5] = ["students", "draw", "deadline", "late", "counts"];
const MAX_FILE_BYTES: u64 = 256 << 20;
/// Holds the problem's files, so that they stay apart from the student's own.
const FOLDER: &str = "problem";

pub struct Pack {
    pub name: String,
    pub files: Files,
    /// Says where judging at home will differ from the practice queue.
    pub differences: Vec<String>,
}

impl Pack {
    pub fn of(config: &Config, problem: &str) -> Result<Self> {
        let (name, problem) = config.problem(problem)?;
        problem.check_paths(config)?;
        let mut packer = Packer {
            config,
            problem,
            handout: Handout::new(config, problem),
            roots: Vec::new(),
            pack: Self {
                name: format!("{name}-pack"),
                files: Files::new(),
                differences: Vec::new(),
            },
        };
        let settings = packer.settings()?;
        let readme = packer.readme()?;
        let Packer {
            mut pack, handout, ..
        } = packer;
        pack.files
            .insert(FILE_NAME.into(), settings.to_string().into());
        pack.files.insert("README.md".into(), readme.into());
        let statement = statement(config, name)?;
        pack.files
            .extend(statement.map(|text| ("statement.md".into(), text.into())));
        for rung in problem.offered_rungs() {
            pack.files
                .insert(format!("ladder/{}", rung.file), rung.code.into());
        }
        handout.check("pack", &pack.files)?;
        Ok(pack)
    }

    /// A zip with the files in one folder.
    pub fn zipped(self) -> Result<Vec<u8>> {
        let name = self.name;
        Source {
            name,
            ..Source::from_files(self.files)
        }
        .zipped()
    }
}

struct Packer<'a> {
    config: &'a Config,
    problem: &'a Problem,
    handout: Handout<'a>,
    /// The real folders that files have come from. Each has a folder in the pack.
    roots: Vec<PathBuf>,
    pack: Pack,
}

impl Packer<'_> {
    /// The pack's judge.toml. Every file that it names is added to the pack.
    fn settings(&mut self) -> Result<Table> {
        let (config, name) = (self.config, self.problem.name.as_str());
        let mut settings = config.written()?;
        let own_part = |section: &str| {
            let part = settings
                .get(section)
                .and_then(|all| all.get(name)?.as_table());
            part.cloned().unwrap_or_default()
        };
        let (mut problem, mut grading) = (own_part("problems"), own_part("grading"));
        settings.retain(|key, _| SHARED_SECTIONS.contains(&key));
        problem.retain(|key, _| !STAFFS_PROBLEM_KEYS.contains(&key));
        grading.retain(|key, _| !STAFFS_GRADING_KEYS.contains(&key));
        if let Some(targets) = problem.get_mut("targets").and_then(Value::as_table_mut) {
            targets.retain(|variant, _| variant == REFERENCE);
        }
        if !self.problem.rungs().is_empty() {
            problem.entry("ladder").or_insert(false.into());
        }
        self.drop_speed_against_staff(&mut grading);
        self.drop_staff_baselines(&mut problem);
        self.choose_practice_suites(&mut settings);
        self.note_course_paths(&settings);

        let own_folder = self.problem.from.as_deref().unwrap_or(Path::new(""));
        self.roots.extend(config.resolve(own_folder).canonicalize());
        edit_paths(&mut problem, &mut |mention, word| self.add(mention, word))?;
        for (section, keys) in [("problems", problem), ("grading", grading)] {
            if !keys.is_empty() {
                *table_at(&mut settings, &[section, name]) = keys;
            }
        }
        Ok(settings)
    }

    fn is_staffs(&self, variant: Option<&Value>) -> bool {
        let name = variant.and_then(Value::as_str);
        name.is_some_and(|name| self.problem.is_withheld(name))
    }

    /// The pack's rubric then has no points for speed. Without the key it would get the default ones.
    fn drop_speed_against_staff(&mut self, rubric: &mut Table) {
        if self.is_staffs(rubric.get("against")) {
            rubric.retain(|key, _| !["against", "curve"].contains(&key));
            rubric.insert("thresholds".into(), Value::Array(Vec::new()));
            let note = "Speed is measured against a staff solution, so `podium judge --points` leaves those points out at home.";
            if !self.pack.differences.iter().any(|known| known == note) {
                self.pack.differences.push(note.to_owned());
            }
        }
        let inner = rubric
            .iter_mut()
            .filter_map(|(_, value)| value.as_table_mut());
        inner.for_each(|table| self.drop_speed_against_staff(table));
    }

    /// The reference is too slow for a case with a `baseline`, so the suites do without that case.
    fn drop_staff_baselines(&mut self, problem: &mut Table) {
        let mut slow = BTreeSet::new();
        let cases = problem.get_mut("cases").and_then(Value::as_table_mut);
        for (name, case) in cases.into_iter().flatten() {
            if self.is_staffs(case.get("baseline")) {
                case.as_table_mut().and_then(|keys| keys.remove("baseline"));
                self.pack.differences.push(format!(
                    "A staff solution answers the case `{name}`. At home the slow reference has to, so a suite with other timed cases leaves it out."
                ));
                slow.insert(name.clone());
            }
        }
        for (name, suite) in self.problem.suites() {
            let cases = self.problem.cases_of(&suite).into_iter();
            let (left_out, kept): (Vec<_>, Vec<_>) =
                cases.partition(|(name, _)| slow.contains(*name));
            if !left_out.is_empty() && kept.iter().any(|(_, case)| case.kind != CaseKind::Check) {
                let keys = table_at(problem, &["suites", &name]);
                keys.insert("checks".into(), Value::Array(Vec::new()));
                let names = Vec::from_iter(kept.into_iter().map(|(name, _)| name));
                keys.insert("cases".into(), names.into());
            }
        }
    }

    /// Practice runs the rubric's suite, and `podium judge` the toolchain's.
    fn choose_practice_suites(&self, settings: &mut Table) {
        let ranked = |name: &str| self.config.rubric(&self.problem.name, Some(name)).suite;
        let is_usual =
            self.config.toolchains.iter().all(|(name, toolchain)| {
                toolchain.suite.is_none() && ranked(name) == DEFAULT_SUITE
            });
        for name in self.config.toolchains.keys().filter(|_| !is_usual) {
            table_at(settings, &["toolchains", name]).insert("suite".into(), ranked(name).into());
        }
    }

    fn note_course_paths(&mut self, settings: &Table) {
        let folder = self.config.folder().map(Path::to_string_lossy);
        let toolchains = settings.get("toolchains").and_then(Value::as_table);
        for (name, keys) in toolchains.into_iter().flatten() {
            if (folder.as_ref()).is_some_and(|folder| keys.to_string().contains(&**folder)) {
                self.pack.differences.push(format!(
                    "The toolchain `{name}` uses files in the course's folder, which are not in the pack."
                ));
            }
        }
    }

    /// If `word` names a file or folder, adds that and makes `word` its path in the pack.
    fn add(&mut self, mention: Mention, word: &mut String) -> Result<()> {
        let (path, place) = (Path::new(&*word), self.config.resolve(&*word));
        let is_installed =
            mention == Mention::Program && path.is_absolute() && !self.is_courses(path);
        if !mention.is_path(&place) || is_installed {
            return Ok(());
        }
        let key = match mention {
            Mention::Path(key) => key,
            Mention::Program | Mention::Word => "",
        };
        let real = self.handout.locate(key, path)?;
        let inside = self.place_of(&real);
        if real.is_dir() {
            let provided = Provided::of(self.config, self.problem)?.filter(|_| key == "provided");
            let files = match provided {
                Some(provided) => provided.files(),
                None => self.handout.read(key, path)?,
            };
            let files = files
                .into_iter()
                .map(|(name, bytes)| (format!("{inside}/{name}"), bytes));
            self.pack.files.extend(files);
        } else {
            self.add_file(&real, key.is_empty())?;
        }
        *word = inside;
        Ok(())
    }

    fn is_courses(&self, path: &Path) -> bool {
        let mut folders = self
            .roots
            .iter()
            .map(PathBuf::as_path)
            .chain(self.config.folder());
        folders.any(|folder| path.starts_with(folder))
    }

    /// A script runs where it lies, so it also needs the files that it imports.
    fn add_file(&mut self, real: &Path, may_be_script: bool) -> Result<()> {
        let (inside, bytes) = (self.place_of(real), text::read_bytes(real, MAX_FILE_BYTES)?);
        if self.pack.files.insert(inside, bytes).is_none() && may_be_script {
            for file in imported_by(real) {
                self.add_file(&self.handout.locate("", &file)?, true)?;
            }
        }
        Ok(())
    }

    /// Files keep their places relative to each other, and no path of the server is shown.
    fn place_of(&mut self, real: &Path) -> String {
        let known = self.roots.iter().position(|root| real.starts_with(root));
        let index = known.unwrap_or_else(|| {
            self.roots.push(real.parent().unwrap_or(real).to_owned());
            self.roots.len() - 1
        });
        let rest = real
            .strip_prefix(&self.roots[index])
            .unwrap_or(real)
            .display();
        match index {
            0 => format!("{FOLDER}/{rest}"),
            _ => format!("{FOLDER}-{}/{rest}", index + 1),
        }
    }

    fn readme(&self) -> Result<String> {
        let name = &self.problem.name;
        let toolchains = starter_toolchains(self.config, self.problem);
        let first = toolchains
            .iter()
            .find(|name| **name == "openmp")
            .or(toolchains.first());
        let start = first.map_or(
            "mkdir mine    # and write your program there".to_owned(),
            |first| {
                format!(
                    "podium new {name} mine --toolchain {first}    # starters: {}",
                    toolchains.join(", ")
                )
            },
        );
        let rules = Provided::of(self.config, self.problem)?.map(|provided| provided.rules());
        let notes = rules.iter().chain(&self.pack.differences);
        let template = reference("projects", "pack.md").unwrap_or_default();
        Ok(template
            .replace("{start}", &start)
            .replace("{problem}", name)
            + &String::from_iter(notes.map(|note| format!("\n{note}\n"))))
    }
}

/// The table below `keys`, which is created if it is missing.
fn table_at<'a>(table: &'a mut Table, keys: &[&str]) -> &'a mut Table {
    keys.iter().fold(table, |table, key| {
        let inner = table.entry(*key).or_insert(Table::new().into());
        inner
            .as_table_mut()
            .expect("the settings were checked when they were read")
    })
}
