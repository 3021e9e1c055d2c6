//! Files, for the pages and the API alike.

use axum::Extension;
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::access::Visit;
use super::offer::zipped;
use super::refusal::{Outcome, Refusal};
use crate::course::{Detail, Gradebook, View};
use crate::report::class_export;

const ZIP: &str = "application/zip";
const UNSAFE_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Deserialize)]
pub struct Only {
    toolchain: Option<String>,
}

pub async fn starter(
    Extension(visit): Extension<Visit>,
    Path((problem, toolchain)): Path<(String, String)>,
) -> Outcome<Response> {
    let offer = visit.site.offer(&problem)?;
    let found = offer.starters.iter().find(|(name, _)| *name == toolchain);
    let (_, zip) = found.ok_or_else(|| Refusal::missing("that toolchain has no starter"))?;
    Ok(attachment(
        &format!("{}-{toolchain}.zip", offer.name),
        ZIP,
        zip.clone(),
    ))
}

pub async fn source(Extension(visit): Extension<Visit>, Path(id): Path<i64>) -> Outcome<Response> {
    let zip = visit.at_desk(move |desk| Ok(zipped(&desk.store.source(&desk.submission(id)?)?)?));
    Ok(attachment(&format!("submission-{id}.zip"), ZIP, zip.await?))
}

pub async fn grades(
    Extension(visit): Extension<Visit>,
    Path(problem): Path<String>,
    Query(only): Query<Only>,
) -> Outcome<Response> {
    visit
        .at_desk(move |desk| {
            let (config, name) = (&desk.site.config, &desk.site.offer(&problem)?.name);
            let toolchain = only.toolchain.as_deref();
            toolchain
                .map(|name| config.toolchain(name))
                .transpose()
                .map_err(Refusal::missing)?;
            let book = Gradebook::load(
                desk.store,
                config,
                name,
                View {
                    toolchain,
                    detail: Detail::Brief,
                },
            )?;
            Ok(attachment(
                &format!("{name}-grades.csv"),
                "text/csv; charset=utf-8",
                class_export::csv(&book),
            ))
        })
        .await
}

fn attachment(name: &str, kind: &str, bytes: Vec<u8>) -> Response {
    let disposition = format!(
        "attachment; filename=\"{}\"",
        utf8_percent_encode(name, UNSAFE_IN_NAME)
    );
    (
        [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_DISPOSITION, &disposition),
        ],
        bytes,
    )
        .into_response()
}
