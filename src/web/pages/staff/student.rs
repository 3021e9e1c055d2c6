//! One student: their grade, and the forms for an extension, an override and a token.

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::{Markup, html};
use serde::Deserialize;

use super::{reason_field, record, roster};
use crate::course::{Action, Student};
use crate::report::html::{Plain, figures};
use crate::support::error::Result;
use crate::web::access::SignedIn;
use crate::web::decisions::Reason;
use crate::web::pages::{csrf_field, encoded, grade, not_stored};
use crate::web::refusal::{Refusal, WebResult};
use crate::web::view::UserView;

/// The fields of all three forms.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StudentForm {
    seal: String,
    problem: String,
    reason: String,
    deadline: Option<String>,
    points: Option<String>,
    bonus: bool,
    team: bool,
    /// Takes back the extension, the override or the token.
    withdraw: bool,
}

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Query(form): Query<StudentForm>,
) -> WebResult<Response> {
    // A link must not be able to fill in the forms.
    let form = StudentForm {
        problem: form.problem,
        ..StudentForm::default()
    };
    user.with_view(move |view| page(view, id, &form, None))
        .await
}

/// `typed` is what the form held that got the `refusal`.
fn page(
    view: &UserView,
    id: i64,
    typed: &StudentForm,
    refusal: Option<Refusal>,
) -> WebResult<Response> {
    let (student, problem) = (
        view.student(id)?,
        &super::chosen_problem(view, &typed.problem)?.name,
    );
    let class = view.class(problem)?;
    let (team, deadline) = (class.team_of(id), view.deadline(problem, id)?);
    let body = html! {
        (not_stored(view, refusal.as_ref()))
        p {
            @if let Some(email) = &student.identity.email { (Plain(email)) " · " }
            (student.pseudonym) " · "
            a href={ "/staff/submissions?student=" (encoded(&student.pseudonym)) } { "Submissions" }
        }
        @if let Some((group, name)) = class.group(id).and_then(|group| Some((group, group.team.as_ref()?))) {
            p.links { "Team " strong { (Plain(name)) } ":" @for member in &group.members {
                " " (super::student_link(member.id, &member.identity.label(), Some(problem)))
            } }
        }
        @if let Some(grade) = view.grade(problem, id)? {
            (super::problem_links(view, &format!("/staff/students/{id}"), problem))
            (figures([
                (&*format!("Points on {problem}"), Some(grade::total(&grade))),
                ("Deadline", deadline.due.map(|due| html! { span.date { (view.local_time(due)) } @if deadline.is_extended { " " small { "extended" } } })),
            ]))
            (grade::details(view, &grade)?)
            (grade_forms(view, id, problem, &team, typed)?)
        }
        (token_form(view, &student, problem)?)
        h2 { "Record" }
        (record::table(view, Some(&team))?)
    };
    Ok(super::page(view, "Students", &student.identity.label(), body).answer(view, refusal))
}

fn hidden_fields(view: &UserView, problem: &str) -> Markup {
    html! { (csrf_field(view.session)) input type="hidden" name="problem" value=(problem); }
}

fn grade_forms(
    view: &UserView,
    id: i64,
    problem: &str,
    team: &[i64],
    typed: &StudentForm,
) -> Result<Markup> {
    let has_extension = view.granted_extension(problem, id)?.is_some();
    let mut decisions = view.store.decisions(Some(problem))?.into_iter().rev();
    let newest = decisions
        .find(|own| own.student == Some(id) && matches!(own.action, Action::Override { .. }));
    let has_override =
        newest.is_some_and(|own| matches!(own.action, Action::Override { points: Some(_) }));
    let reason = |of_form: &Option<String>| {
        if of_form.is_some() {
            &*typed.reason
        } else {
            ""
        }
    };
    Ok(html! {
        @if view.site.config.grading(problem).deadline.is_some() {
            form.card method="post" action={ "/staff/students/" (id) "/extension" } {
                h2 { "Extension" }
                (hidden_fields(view, problem))
                div.columns {
                    div {
                        label for="deadline" { "New deadline, in the course's time zone" }
                        input #deadline type="datetime-local" name="deadline" value=[&typed.deadline];
                    }
                    (reason_field("extension-reason", "Why (only staff see this)", reason(&typed.deadline), true))
                }
                p.buttons {
                    button #extend { @if team.len() > 1 { "Extend for the team" } @else { "Extend" } }
                    @if has_extension { button #withdraw-extension .plain name="withdraw" value="true" { "Withdraw the extension" } }
                }
            }
        }
        form.card method="post" action={ "/staff/students/" (id) "/override" } {
            h2 { "Override" }
            (hidden_fields(view, problem))
            div.columns {
                div {
                    label for="new-points" { "Points, whatever is submitted" }
                    input #new-points type="number" name="points" min="0" step="any" value=[&typed.points];
                }
                (reason_field("override-reason", "Why (the student sees this)", reason(&typed.points), true))
            }
            p {
                @if team.len() > 1 {
                    label.choice { input type="checkbox" name="team" value="true" checked[typed.team || (typed.points.is_none() && !has_override)]; "For the whole team" }
                }
                label.choice { input type="checkbox" name="bonus" value="true" checked[typed.bonus]; "Bonus: may be above the total" }
            }
            p.buttons {
                button #override { "Set the points" }
                @if has_override { button #withdraw-override .plain name="withdraw" value="true" { "Withdraw the override" } }
            }
        }
    })
}

fn token_form(view: &UserView, student: &Student, problem: &str) -> Result<Markup> {
    let has_token = view
        .store
        .accounts()?
        .iter()
        .any(|account| account.student.id == student.id);
    Ok(html! {
        @if student.id != view.you.student.id {
            form.card method="post" action={ "/staff/students/" (student.id) "/token" } {
                h2 { "Token" }
                (hidden_fields(view, problem))
                p.muted { @if has_token { "A new token ends the old one, and signs its browsers out." } @else { "This person has no token. A new one enrols them as a student." } }
                (reason_field("token-reason", "Why", "", true))
                p.buttons {
                    button #renew { "Make a new token" }
                    @if has_token { button #revoke .plain name="withdraw" value="true" { "Revoke the token" } }
                }
            }
        }
    })
}

/// Does what a form asks. `act` returns a page to show, if it is not the student's.
async fn handle(
    user: SignedIn,
    id: i64,
    form: StudentForm,
    act: fn(&UserView, &Student, &str, &StudentForm, Reason) -> WebResult<Option<Response>>,
) -> WebResult<Response> {
    user.check_form(&form.seal)?;
    user.with_view(move |view| {
        let (student, problem) = (view.student(id)?, &view.site.served(&form.problem)?.name);
        match Reason::new(&form.reason)
            .and_then(|reason| act(view, &student, problem, &form, reason))
        {
            Ok(Some(page)) => Ok(page),
            Ok(None) => Ok(Redirect::to(&format!(
                "/staff/students/{id}?problem={}",
                encoded(problem)
            ))
            .into_response()),
            Err(refusal) => page(view, id, &form, Some(refusal)),
        }
    })
    .await
}

impl StudentForm {
    /// What was typed into `field`, unless the form withdraws something.
    fn unless_withdrawn<'a>(&self, field: &'a Option<String>) -> Option<&'a str> {
        (!self.withdraw).then(|| field.as_deref().unwrap_or_default())
    }
}

pub async fn extend(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Form(form): Form<StudentForm>,
) -> WebResult<Response> {
    handle(user, id, form, |view, student, problem, form, reason| {
        view.extend(
            problem,
            student.id,
            form.unless_withdrawn(&form.deadline),
            reason,
        )?;
        Ok(None)
    })
    .await
}

pub async fn set_points(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Form(form): Form<StudentForm>,
) -> WebResult<Response> {
    handle(user, id, form, |view, student, problem, form, reason| {
        let class = view.class(problem)?;
        let team = class
            .group(student.id)
            .filter(|_| form.team)
            .map(|group| &group.members[..]);
        let members = team.unwrap_or(std::slice::from_ref(student));
        if let Some(unlisted) = members.iter().find(|member| member.id < 0) {
            let name = &unlisted.identity.name;
            return Err(Refusal::bad(format_args!(
                "{name} is in the team but not among the students; add them first"
            )));
        }
        let ids = Vec::from_iter(members.iter().map(|member| member.id));
        view.set_points(
            problem,
            &ids,
            form.unless_withdrawn(&form.points),
            form.bonus,
            reason,
        )?;
        Ok(None)
    })
    .await
}

pub async fn replace_token(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Form(form): Form<StudentForm>,
) -> WebResult<Response> {
    handle(user, id, form, |view, student, _, form, reason| {
        let token = view.replace_token(student.id, !form.withdraw, reason)?;
        Ok(token.map(|token| roster::token_page(view, student, &token)))
    })
    .await
}
