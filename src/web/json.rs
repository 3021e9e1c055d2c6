//! The JSON API. docs/api.md describes it.

use axum::extract::{Path, Query, Request};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::access::SignedIn;
use super::leaderboards::ShownBoard;
use super::refusal::WebResult;
use super::submissions::Filter;
use super::upload::Upload;
use crate::client::api::{Course, Submission};
use crate::support::error::Result;

pub async fn course(Extension(user): Extension<SignedIn>) -> WebResult<Json<Course>> {
    user.with_view(|view| {
        let problems = view.site.problems.iter().map(|served| view.summary(served));
        Ok(Json(Course {
            title: view.site.title().to_owned(),
            you: view.you.student.identity.label(),
            staff: view.you.staff,
            upload_bytes: view.site.config.serve.upload_bytes(),
            input_bytes: view.site.config.serve.input_bytes(),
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
    let upload = Upload::receive(request, &user.site.config).await?;
    let record = user.with_view(move |view| {
        let id = view.accept(&problem, upload)?;
        let mut record = view.with_reports(id)?;
        view.add_grade(&view.submission(id)?, &mut record)?;
        Ok(record)
    });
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
        let shown = view.leaderboards(view.site.served(&problem)?)?;
        let board = |ShownBoard { board, records, left_out }: &ShownBoard| {
            let entries = board.report.entries.iter().map(|entry| {
                json!({ "name": entry.name, "built_in": entry.built_in, "rank": entry.rank,
                        "time_s": entry.time_s, "interval_s": entry.interval_s, "speedup": entry.speedup })
            });
            let records = records.iter().map(|record| json!({ "set_at": record.set_at, "time_s": record.time_s, "name": record.holder }));
            json!({ "toolchain": board.toolchain, "part": board.part, "stale": board.stale, "note": board.note, "suite": board.report.suite,
                    "machine": board.report.machine, "entries": Value::from_iter(entries),
                    "left_out": left_out, "records": Value::from_iter(records) })
        };
        let boards = Value::from_iter(shown.boards.iter().map(board));
        Ok(Json(json!({ "you": shown.pseudonym, "stale": shown.is_outdated, "hidden": shown.is_hidden,
                        "frozen_at": shown.frozen_at, "boards": boards })))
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
    user.with_view(move |view| view.submissions_by_name(&filter).map(Json))
        .await
}

pub async fn rejudge(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
) -> WebResult<Json<Submission>> {
    user.with_view(move |view| {
        view.rejudge(&view.submission(id)?, "")?;
        view.with_reports(id).map(Json)
    })
    .await
}
