//! The JSON API. docs/api.md describes it.

use axum::extract::{Path, Query, Request};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::access::Visit;
use super::boards;
use super::records::Filter;
use super::refusal::Outcome;
use super::upload::Upload;
use crate::client::api::{Course, Submission};
use crate::course::Board;
use crate::support::error::Result;

pub async fn course(Extension(visit): Extension<Visit>) -> Outcome<Json<Course>> {
    visit
        .at_desk(|desk| {
            let problems = desk.site.offers.iter().map(|offer| desk.terms(offer));
            Ok(Json(Course {
                title: desk.site.title().to_owned(),
                you: desk.you.student.identity.label(),
                staff: desk.you.staff,
                upload_bytes: desk.site.config.serve.upload_bytes(),
                problems: problems.collect::<Result<_>>()?,
            }))
        })
        .await
}

pub async fn submit(
    Extension(visit): Extension<Visit>,
    Path(problem): Path<String>,
    request: Request,
) -> Outcome<(StatusCode, Json<Submission>)> {
    let upload = Upload::receive(request, visit.site.config.serve.upload_bytes()).await?;
    let record = visit.at_desk(move |desk| desk.record(desk.accept(&problem, &upload)?));
    Ok((StatusCode::CREATED, Json(record.await?)))
}

pub async fn submission(
    Extension(visit): Extension<Visit>,
    Path(id): Path<i64>,
) -> Outcome<Json<Submission>> {
    visit.at_desk(move |desk| desk.record(id).map(Json)).await
}

pub async fn own_submissions(
    Extension(visit): Extension<Visit>,
    Query(filter): Query<Filter>,
) -> Outcome<Json<Vec<Submission>>> {
    visit
        .at_desk(move |desk| Ok(Json(desk.own_records(&filter)?)))
        .await
}

pub async fn leaderboard(
    Extension(visit): Extension<Visit>,
    Path(problem): Path<String>,
) -> Outcome<Json<Value>> {
    visit.at_desk(move |desk| {
        let standings = boards::standings(desk.site, desk.store, &desk.site.offer(&problem)?.name)?;
        let board = |board: &Board| {
            let entries = board.report.entries.iter().map(|entry| {
                json!({ "name": entry.name, "built_in": entry.built_in, "rank": entry.rank,
                        "time_s": entry.time_s, "interval_s": entry.interval_s, "speedup": entry.speedup })
            });
            json!({ "toolchain": board.toolchain, "suite": board.report.suite,
                    "machine": board.report.machine, "entries": Value::from_iter(entries) })
        };
        let boards = Value::from_iter(standings.book.boards.iter().map(board));
        let you = standings.pseudonym(desk.you.student.id);
        Ok(Json(json!({ "you": you, "stale": standings.is_stale, "boards": boards })))
    }).await
}

pub async fn queue(Extension(visit): Extension<Visit>) -> Outcome<Json<Value>> {
    let (submissions, waiting) = visit.at_desk(|desk| Ok(desk.queue()?)).await?;
    Ok(Json(
        json!({ "waiting": waiting, "submissions": submissions }),
    ))
}

pub async fn all_submissions(
    Extension(visit): Extension<Visit>,
    Query(filter): Query<Filter>,
) -> Outcome<Json<Vec<Submission>>> {
    visit
        .at_desk(move |desk| desk.all_records(&filter).map(Json))
        .await
}

pub async fn rejudge(
    Extension(visit): Extension<Visit>,
    Path(id): Path<i64>,
) -> Outcome<Json<Submission>> {
    visit
        .at_desk(move |desk| {
            desk.rejudge(&[desk.submission(id)?.id])?;
            desk.record(id).map(Json)
        })
        .await
}
