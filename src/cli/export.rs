//! `podium export`

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::ConfigFlag;
use crate::course::{Detail, Gradebook, Student, View, check_class, open_existing_store};
use crate::report::html::class;
use crate::report::lms::{self, Lms};
use crate::report::saved::check_destination;
use crate::report::{class_export, site};
use crate::support::error::{Error, Exit, Result};
use crate::support::files;
use crate::support::output::{Output, remark, warn};
use crate::support::sheet::Sheet;
use crate::support::text::one_line;
use crate::support::units;

#[derive(Args)]
pub struct Arguments {
    /// A problem that has been graded
    problem: String,
    /// What to write [default: csv]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Where to write; for html, a folder, or a .html file for the leaderboard alone [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// For canvas and moodle: the sheet that you exported from there
    #[arg(long, value_name = "FILE.csv", required_if_eq_any = [("format", "canvas"), ("format", "moodle")])]
    sheet: Option<PathBuf>,
    /// The sheet's column to fill in, by its title or a part of it [default: the one that names the problem]
    #[arg(long, value_name = "TITLE", requires = "sheet")]
    column: Option<String>,
    /// Only this student, by name, email, LMS id or pseudonym
    #[arg(long, value_name = "WHO")]
    student: Option<String>,
    /// Only submissions with this toolchain
    #[arg(long)]
    toolchain: Option<String>,
    /// For markdown: only the leaderboards, without names and grades
    #[arg(long, conflicts_with = "student")]
    public: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A row for each student
    Csv,
    /// Everything, down to the samples
    Json,
    /// Your Canvas gradebook, filled in
    Canvas,
    /// Your Moodle grading worksheet or gradebook, filled in
    Moodle,
    /// Each student's results.json
    Gradescope,
    /// A test suite for each student
    Junit,
    /// Leaderboards and grades as tables
    Markdown,
    /// A leaderboard under pseudonyms, and a private page for each student
    Html,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    arguments.check_flags()?;
    let config = arguments.config.load()?;
    config.problem(&arguments.problem)?;
    let store = open_existing_store(&config)?;
    check_class(&store, &config, &arguments.problem)?;
    let toolchain = arguments.toolchain.as_ref().map(|name| name.to_lowercase());
    let view = View {
        toolchain: toolchain.as_deref(),
        detail: Detail::Full,
    };
    let mut book = Gradebook::load(&store, &config, &arguments.problem, view)?;
    if book
        .rows
        .iter()
        .all(|row| row.submission.is_none() && row.score.points.is_none())
    {
        let problem = &book.problem;
        return Err(Error::Input(match view.toolchain {
            Some(name) => format!("no submission for {problem} has the toolchain `{name}`"),
            None => format!(
                "there is no submission to export; run `podium grade {problem} SOURCE` first"
            ),
        }));
    }
    if let Some(who) = &arguments.student {
        let id = Student::find(book.rows.iter().map(|row| &row.student), who)?.id;
        book.rows.retain(|row| row.student.id == id);
    }
    warn_of_gaps(&book);

    match &arguments.output {
        Some(folder) if arguments.is_site(folder) => {
            let links = site::write(&book, view.toolchain, &store, folder)?;
            let pages = units::count(book.rows.len(), "private page");
            out.line(one_line(&format!(
                "Wrote {} and {pages}.",
                folder.join("index.html").display()
            )))?;
            out.line(one_line(&format!(
                "{} says whose is which; do not publish it.",
                links.display()
            )))?;
        }
        Some(path) => {
            check_destination(path, &config, &[])?;
            let bytes = arguments.render(&book)?;
            files::write(path, |file| file.write_all(&bytes))?;
            arguments.warn_of_misleading_name(path);
        }
        None => {
            let text = String::from_utf8_lossy(&arguments.render(&book)?).into_owned();
            out.line(text.strip_suffix('\n').unwrap_or(&text))?;
        }
    }
    Ok(Exit::Success)
}

/// What the instructor should know before the grades go out.
fn warn_of_gaps(book: &Gradebook) {
    book.warnings.iter().for_each(warn);
    for row in book.rows.iter().filter(|row| row.submission.is_some()) {
        if let Some(why) = row.stale {
            let who = row.student.identity.label();
            warn(one_line(&format!("the grade of {who} is stale: {why}")));
        }
        if let Some(why) = &row.score.not_graded {
            warn(one_line(&format!("{} is not graded: {why}", row.label)));
        }
    }
    for item in &book.unmatched {
        warn(one_line(&format!(
            "{} was not graded: {}",
            item.path, item.reason
        )));
    }
}

impl Arguments {
    fn format(&self) -> Format {
        self.format.unwrap_or(Format::Csv)
    }

    /// Someone who writes board.html may go on to publish it, names and grades and all.
    fn warn_of_misleading_name(&self, path: &Path) {
        let ending = path.extension().unwrap_or_default();
        let mut others = ["htm", "html", "json", "md", "xlsx", "xml"].into_iter();
        if self.format.is_none() && others.any(|other| ending.eq_ignore_ascii_case(other)) {
            let path = path.display();
            warn(format_args!(
                "{path} is CSV, with names and grades; --format chooses another kind"
            ));
        }
    }

    fn check_flags(&self) -> Result<()> {
        if self.sheet.is_some() && !matches!(self.format(), Format::Canvas | Format::Moodle) {
            Err(Error::input(
                "--sheet goes with --format canvas or --format moodle",
            ))
        } else if self.public && self.format() != Format::Markdown {
            Err(Error::input("--public goes with --format markdown"))
        } else {
            Ok(())
        }
    }

    fn is_site(&self, path: &Path) -> bool {
        let is_page = path
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"));
        let is_device = path.exists() && !path.is_dir() && !path.is_file();
        self.format() == Format::Html && self.student.is_none() && !is_page && !is_device
    }

    fn render(&self, book: &Gradebook) -> Result<Vec<u8>> {
        let single = book.rows.first().filter(|_| self.student.is_some());
        let text = match (self.format(), single) {
            (Format::Csv, _) => return Ok(class_export::csv(book)),
            (Format::Canvas, _) => return self.fill(Lms::Canvas, book),
            (Format::Moodle, _) => return self.fill(Lms::Moodle, book),
            (Format::Json, _) => class_export::json(book),
            (Format::Junit, _) => class_export::junit(book),
            (Format::Markdown, _) => class_export::markdown(book, self.public),
            (Format::Gradescope, Some(row)) => {
                format!("{:#}\n", class_export::gradescope_results(row))
            }
            (Format::Gradescope, None) => format!("{:#}\n", class_export::gradescope_class(book)),
            (Format::Html, Some(row)) => class::personal_page(book, row, None),
            (Format::Html, None) => class::leaderboard_page(book),
        };
        Ok(text.into_bytes())
    }

    fn fill(&self, lms: Lms, book: &Gradebook) -> Result<Vec<u8>> {
        let path = self
            .sheet
            .as_ref()
            .ok_or_else(|| Error::input("this format needs --sheet FILE.csv"))?;
        let filled = lms::fill(lms, Sheet::read(path)?, self.column.as_deref(), book)?;
        filled.warnings.iter().for_each(warn);
        remark(filled.summary);
        Ok(filled.bytes)
    }
}
