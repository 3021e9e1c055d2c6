//! A submission's files, with what the compiler and the sanitizers said at their lines.

use std::ops::RangeInclusive;
use std::path::{Path as FilePath, PathBuf};

use axum::Extension;
use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, html};

use super::{Page, encoded, highlight, wording};
use crate::client::api::Submission;
use crate::programs::Source;
use crate::programs::hand_in::is_folder_mark;
use crate::report::html::Plain;
use crate::support::text;
use crate::web::access::SignedIn;
use crate::web::diagnostics::{self, Diagnostic};
use crate::web::refusal::{Refusal, WebResult};

const MAX_SHOWN_BYTES: usize = 1 << 20;
const MAX_SHOWN_LINES: usize = 20_000;
const CONTEXT_LINES: usize = 2;
const MAX_EXCERPTS: usize = 5;

/// `None` for a file that is not text, or is too long to show.
pub fn as_text(bytes: &[u8]) -> Option<String> {
    if bytes.len() > MAX_SHOWN_BYTES || (bytes.contains(&0) && !text::is_utf16(bytes)) {
        return None;
    }
    let decoded = str::from_utf8(bytes).map_or_else(|_| text::decode(bytes), Into::into);
    Some(text::with_plain_line_ends(
        decoded.trim_start_matches('\u{feff}'),
    ))
    .filter(|text| text.lines().count() <= MAX_SHOWN_LINES)
}

pub fn diagnostics_of(record: &Submission, source: &Source) -> Vec<Diagnostic> {
    let entries = record.reports.iter().flat_map(|report| &report.entries);
    let own = entries.filter(|entry| !entry.built_in);
    let outputs = own.flat_map(|entry| entry.output.iter().chain(&entry.remarks));
    diagnostics::find(
        &Vec::from_iter(outputs.map(String::as_str)).join("\n"),
        source,
    )
}

fn address(id: i64, file: &FilePath) -> String {
    let parts = file.iter().map(|part| encoded(&part.to_string_lossy()));
    format!(
        "/submissions/{id}/files/{}",
        Vec::from_iter(parts).join("/")
    )
}

pub fn file_list(record: &Submission, source: &Source) -> Markup {
    let files = source
        .files
        .iter()
        .filter(|(path, _)| !is_folder_mark(&path.to_string_lossy()));
    html! {
        table #files { tbody { @for (path, bytes) in files { tr {
            td.name { a href=(address(record.id, path)) { (Plain(&path.to_string_lossy())) } }
            td.number.muted { (wording::size(bytes.len() as u64)) }
        } } } }
        p { a href={ "/submissions/" (record.id) "/source" } { "Download the files as a zip" } }
    }
}

/// The code around the first few lines that have a diagnostic.
pub fn excerpts(id: i64, source: &Source, diagnostics: &[Diagnostic]) -> Markup {
    let mut places: Vec<(&PathBuf, usize)> = Vec::new();
    for Diagnostic { file, line, .. } in diagnostics {
        let is_shown =
            |(known, at): &(&PathBuf, usize)| *known == file && at.abs_diff(*line) <= CONTEXT_LINES;
        if !places.iter().any(is_shown) && places.len() < MAX_EXCERPTS {
            places.push((file, *line));
        }
    }
    html! {
        @for (file, line) in places { @if let Some(text) = as_text(&source.files[file]) {
            p { a href={ (address(id, file)) "#L" (line) } { (Plain(&file.to_string_lossy())) ", line " (line) } }
            (code(file, &text, line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES), diagnostics, false))
        } }
    }
}

/// Lines get `anchors` only where each is on the page once.
fn code(
    file: &FilePath,
    text: &str,
    wanted: RangeInclusive<usize>,
    diagnostics: &[Diagnostic],
    anchors: bool,
) -> Markup {
    let lines = (1..).zip(highlight::lines(file, text));
    html! {
        table.code { tbody { @for (number, line) in lines.filter(|(number, _)| wanted.contains(number)) {
            @let here = Vec::from_iter(diagnostics.iter().filter(|one| one.line == number && one.file == file));
            tr.blamed[!here.is_empty()] id=[anchors.then(|| format!("L{number}"))] { th { (number) } td { (line) } }
            @for diagnostic in here { tr.diagnostic { th {} td { (Plain(&diagnostic.text)) } } }
        } } }
    }
}

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path((id, file)): Path<(i64, PathBuf)>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let (record, source) = view.with_source(id)?;
let bytes = source.files.get(&file);
        let bytes = bytes.ok_or_else(|| Refusal::missing(format_args!("submission {id} has no such file")))?;
        let body = html! {
            p { "From " a href={ "/submissions/" (id) } { "submission " (id) ", " (Plain(&record.name)) } }
            @match as_text(bytes) {
                Some(text) => (code(&file, &text, 1..=usize::MAX, &diagnostics_of(&record, &source), true)),
                None => p.note { "This file is not text, or is too long to show. It is in the zip below." },
            }
            h2 { "Files" }
            (file_list(&record, &source))
        };
        Ok(Page::new("/submissions", file.display(), body).render_for(view))
    }).await
}
