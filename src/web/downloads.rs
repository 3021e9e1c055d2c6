//! Files, for the pages and the API alike.

use axum::Extension;
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::access::SignedIn;
use super::disclosure::without_server_paths;
use super::refusal::{Refusal, WebResult};
use crate::client::api;
use crate::course::{Detail, Gradebook, View, check_class};
use crate::programs::Source;
use crate::programs::hand_in::Files;
use crate::report::class_export;

const ZIP: &str = "application/zip";
const UNSAFE_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Deserialize)]
pub struct Only {
    toolchain: Option<String>,
}

pub async fn starter(
    Extension(user): Extension<SignedIn>,
    Path((problem, toolchain)): Path<(String, String)>,
) -> WebResult<Response> {
    let served = user.site.served(&problem)?;
    let found = served.starters.iter().find(|(name, _)| *name == toolchain);
    let (_, zip) = found.ok_or_else(|| Refusal::missing("that toolchain has no starter"))?;
    Ok(attachment(
        &format!("{}-{toolchain}.zip", served.name),
        ZIP,
        zip.clone(),
    ))
}

pub async fn source(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
) -> WebResult<Response> {
    let zip = user.with_view(move |view| Ok(view.store.source(&view.submission(id)?)?.zipped()?));
    Ok(attachment(&format!("submission-{id}.zip"), ZIP, zip.await?))
}

pub async fn pack(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let name = format!("{}-pack", view.site.served(&problem)?.name);
        folder(name, Files::clone(&*view.site.pack(&problem)?))
    })
    .await
}

pub async fn ladder(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
) -> WebResult<Response> {
    let name = &user.site.served(&problem)?.name;
    let rungs = user.site.config.problem(name)?.1.offered_rungs();
    if rungs.is_empty() {
        return Err(Refusal::missing("this course offers no ladder"));
    }
    let files = rungs
        .iter()
        .map(|rung| (rung.file.to_owned(), rung.code.into()));
    folder(format!("{name}-ladder"), files.collect())
}

pub async fn repeat_kit(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        folder(
            api::repeat_folder(id),
            view.repeat_kit(&view.submission(id)?)?,
        )
    })
    .await
}

pub async fn failing_input(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        folder(
            format!("input-{id}"),
            view.input_files(&view.submission(id)?)?,
        )
    })
    .await
}

/// A zip with `files` in one folder.
fn folder(name: String, files: Files) -> WebResult<Response> {
    let zip_name = format!("{name}.zip");
    Ok(attachment(
        &zip_name,
        ZIP,
        Source {
            name,
            ..Source::from_files(files)
        }
        .zipped()?,
    ))
}

pub async fn grades(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    Query(only): Query<Only>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let (config, name) = (&view.site.config, &view.site.served(&problem)?.name);
        let toolchain = only.toolchain.as_deref();
        toolchain
            .map(|name| config.toolchain(name))
            .transpose()
            .map_err(Refusal::missing)?;
        check_class(view.store, config, name)
            .map_err(|cause| Refusal::bad(without_server_paths(config, &cause.to_string())))?;
        let book = Gradebook::load(
            view.store,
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
