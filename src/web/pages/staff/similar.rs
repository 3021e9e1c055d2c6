//! The pairs that `podium similar` finds among the submissions that count.

use std::collections::HashSet;
use std::time::Duration;

use axum::Extension;
use axum::extract::Path;
use axum::response::Response;
use maud::html;

use crate::config::Config;
use crate::course::{Gradebook, Row, Store};
use crate::report::html::Plain;
use crate::report::similar::pairs;
use crate::similar::{self, Findings, Thresholds, Work, published};
use crate::support::error::Result;
use crate::web::access::SignedIn;
use crate::web::pages::wording::fragment_for_page;
use crate::web::refusal::WebResult;

const PATIENCE: Duration = Duration::from_secs(5);

fn author(row: &Row) -> &str {
    row.team.as_ref().unwrap_or(&row.label)
}

fn find(store: &Store, config: &Config, book: &Gradebook) -> Result<Findings> {
    let (mut works, mut seen) = (Vec::new(), HashSet::new());
    for row in &book.rows {
        if let Some(counted) = row
            .submission
            .as_ref()
            .filter(|counted| counted.refusal.is_none() && seen.insert(counted.id))
        {
            works.push(Work::of_source(author(row), &store.source(counted)?));
        }
    }
    works.extend(published::solutions(config.problem(&book.problem)?.1));
    let handed_out = [published::starters(config, &book.problem)?];
    Ok(similar::find(
        &book.problem,
        &works,
        &handed_out,
        Thresholds::USUAL,
    ))
}

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let name = &view.site.served(&problem)?.name;
        let revision = view.store.revision()?;
        let standings = view.site.standings(view.store, name, PATIENCE)?.value;
        let (site, compared) = (view.site.clone(), standings.clone());
        let load = move || site.with_store(|store| find(store, &site.config, &compared.book))?;
        let findings = view.site.similar.get(name, revision, PATIENCE, load)?;
        let counted = |name: &String| {
            let row = standings.book.rows.iter().find(|row| author(row) == name)?;
            Some(row.submission.as_ref()?.id)
        };
        let body = html! {
            @if findings.is_outdated { p.note { "Newer submissions are being compared. Load this page again to see them." } }
            (fragment_for_page(pairs(&findings.value)))
            @if !findings.value.pairs.is_empty() { h2 { "The whole programs" } }
            ol { @for pair in &findings.value.pairs { li {
                @for (name, joint) in pair.names.iter().zip([" and ", ""]) {
                    @match counted(name) { Some(id) => a href={ "/submissions/" (id) } { (Plain(name)) }, None => (Plain(name)) }
                    (joint)
                }
                @if let [Some(one), Some(other)] = pair.names.each_ref().map(counted) {
                    ": " a href={ "/submissions/" (one.max(other)) "/diff?with=" (one.min(other)) } { "compare" }
                }
            } } }
        };
        Ok(super::page(view, "Grades", &format!("{name}: similar code"), body).render_for(view))
    }).await
}
