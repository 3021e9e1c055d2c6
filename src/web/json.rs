//! The JSON API. docs/api.md describes it.

use axum::extract::{Path, Query, Request};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::access::SignedIn;
use super::refusal::WebResult;
use super::submissions::Filter;
use super::upload::Upload;
use crate::client::api::{Course, Submission};
use crate::course::Board;
use crate::support::error::Result;

pub async fn course(Extension(user): Extension<SignedIn>) -> WebResult<Json<Course>> {
    user.with_view(|view| {
        let problems = view.site.problems.iter().map(|served| view.summary(served));
        Ok(Json(Course {
            title: view.site.title().to_owned(),
            you: view.you.student.identity.label(),
            staff: view.you.staff,
            upload_bytes: view.site.config.serve.upload_bytes(),
            problems: problems.collect::<Result<_>>()?,
        }))
    })
    .await
}

pub async fn submit(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    request: Request,
) -> WebResult<(StatusCode, Json<Submission>)> {
    let upload = Upload::receive(request, user.site.config.serve.upload_bytes()).await?;
    let record = user.with_view(move |view| view.with_reports(view.accept(&problem, upload)?));
    Ok((StatusCode::CREATED, Json(record.await?)))
}

pub async fn submission(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
) -> WebResult<Json<Submission>> {
    user.with_view(move |view| view.with_reports(id).map(Json))
        .await
}

pub async fn own_submissions(
    Extension(user): Extension<SignedIn>,
    Query(filter): Query<Filter>,
) -> WebResult<Json<Vec<Submission>>> {
    user.with_view(move |view| Ok(Json(view.own_submissions(&filter)?)))
        .await
}

pub async fn leaderboard(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
) -> WebResult<Json<Value>> {
    user.with_view(move |view| {
        let standings = view.site.standings(view.store, &view.site.served(&problem)?.name)?;
        let board = |board: &Board| {
            let entries = board.report.entries.iter().map(|entry| {
                json!({ "name": entry.name, "built_in": entry.built_in, "rank": entry.rank,
                        "time_s": entry.time_s, "interval_s": entry.interval_s, "speedup": entry.speedup })
            });
            json!({ "toolchain": board.toolchain, "stale": board.stale, "note": board.note, "suite": board.report.suite,
                    "machine": board.report.machine, "entries": Value::from_iter(entries) })
        };
        let boards = Value::from_iter(standings.book.boards.iter().map(board));
        let you = standings.pseudonym(view.you.student.id);
        Ok(Json(json!({ "you": you, "stale": standings.is_renewing, "boards": boards })))
    }).await
}

pub async fn queue(Extension(user): Extension<SignedIn>) -> WebResult<Json<Value>> {
    let (submissions, waiting) = user.with_view(|view| Ok(view.queue()?)).await?;
    Ok(Json(
        json!({ "waiting": waiting, "submissions": submissions }),
    ))
}

pub async fn all_submissions(
    Extension(user): Extension<SignedIn>,
    Query(filter): Query<Filter>,
) -> WebResult<Json<Vec<Submission>>> {
    user.with_view(move |view| view.all_submissions(&filter).map(Json))
        .await
}

pub async fn rejudge(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
) -> WebResult<Json<Submission>> {
    user.with_view(move |view| {
        view.rejudge(&[view.submission(id)?])?;
        view.with_reports(id).map(Json)
    })
    .await
}
