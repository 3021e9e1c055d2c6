//! `podium roster`

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::ConfigFlag;
use crate::course::roster::{Issued, Member, Roster};
use crate::course::{Identity, Labels};
use crate::report::table::Table;
use crate::support::closed_output;
use crate::support::error::{Error, Exit, Result};
use crate::support::output::{Output, remark};
use crate::support::sheet::{Dialect, inert};
use crate::support::text::one_line;
use crate::support::units::count;

#[derive(Args)]
#[command(mut_arg("config", |flag| flag.global(true)))]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Subcommand)]
enum Action {
    /// Enrol someone, and print their token
    Add {
        name: String,
        #[arg(long)]
        email: Option<String>,
        /// Let them see all submissions and grades; they are not graded themselves
        #[arg(long)]
        staff: bool,
    },
    /// Enrol the new students in a CSV file, and print their tokens as CSV
    Import { file: PathBuf },
    /// List who is enrolled, and who has a token
    List,
    /// End someone's token and sessions; `add` gives them a new token
    Revoke {
        /// A name, email, LMS id or pseudonym
        who: String,
    },
    /// Revoke someone's token and take them off the roster; their submissions stay
    Remove { who: String },
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let roster = Roster::open(&arguments.config.load()?)?;
    let mut print = |text: &str| out.line(text.trim_end()).and_then(|()| out.flush());
    let gives_tokens = matches!(arguments.action, Action::Add { .. } | Action::Import { .. });
    if gives_tokens && closed_output::was_closed_at_start() {
        return Err(Error::failure(
            "standard output is closed, so nobody would see a token; the roster is unchanged",
        ));
    }
    match &arguments.action {
        Action::Add { name, email, staff } => {
            let email = email.as_ref().map(|email| email.trim().to_owned());
            let words = Vec::from_iter(name.split([' ', '\u{a0}']).filter(|word| !word.is_empty()));
            roster.add(
                &Identity {
                    email,
                    ..Identity::named(&words.join(" "))
                },
                *staff,
                print,
            )?;
        }
        Action::Import { file } => {
            let known = roster.import(file, |issued| print(&as_csv(issued, &roster.labels()?)))?;
            if known > 0 {
                remark(format_args!(
                    "{} on the roster already got no new token",
                    count(known, "student")
                ));
            }
        }
        Action::List => print(&as_table(&roster.members()?, &roster.labels()?))?,
        Action::Revoke { who } | Action::Remove { who } => {
            let student = roster.revoke(who, matches!(arguments.action, Action::Revoke { .. }))?;
            remark(format_args!(
                "{} has no token now",
                one_line(&roster.labels()?.of(&student))
            ));
        }
    }
    Ok(Exit::Success)
}

fn as_csv(issued: &[Issued], labels: &Labels) -> String {
    let row = |(student, token): &Issued| {
        let email = student.identity.email.as_deref().unwrap_or_default();
        // Namesakes must not get each other's tokens.
        let name = match email.is_empty() && labels.has_namesake(student) {
            true => labels.of(student),
            false => student.identity.name.clone(),
        };
        [&name, email, token].map(inert)
    };
    let heading = ["name", "email", "token"].map(String::from);
    String::from_utf8_lossy(
        &Dialect::PLAIN.write([heading].into_iter().chain(issued.iter().map(row))),
    )
    .into_owned()
}

fn as_table(members: &[Member], labels: &Labels) -> String {
    let mut table = Table::new(&["name", "email", "pseudonym", "role", "token"]);
    for Member {
        student,
        staff,
        has_token,
    } in members
    {
        let name = labels.of(student);
        let cells = [
            name.as_str(),
            student.identity.email.as_deref().unwrap_or_default(),
            &student.pseudonym,
            if *staff { "staff" } else { "student" },
            if *has_token { "active" } else { "revoked" },
        ];
        table.row(cells.map(one_line));
    }
    match members {
        [] => "Nobody is on the roster; `podium roster add NAME` enrols someone.".to_owned(),
        _ => table.to_string(),
    }
}
