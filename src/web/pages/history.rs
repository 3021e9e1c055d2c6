//! The submissions of a student and their team, with a chart of their speedups.

use axum::Extension;
use axum::extract::Query;
use axum::response::Response;
use maud::{Markup, html};

use super::{Page, listing, problem};
use crate::client::api::Submission;
use crate::support::units;
use crate::web::access::SignedIn;
use crate::web::refusal::WebResult;
use crate::web::submissions::Filter;

/// The chart shows this many submissions, which is as many as a phone can show clearly.
const MAX_BARS: usize = 20;

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Query(filter): Query<Filter>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let records = view.own_submissions(&filter)?;
        let only = view
            .site
            .served(&filter.problem)
            .ok()
            .map(|served| served.name.as_str());
        let body = html! {
            @if let Some(name) = only { (problem::tabs(name, "Your submissions")) }
            @for served in &view.site.problems { (chart(&served.name, &records)) }
            (listing::table(view, &records)?)
            (listing::older(&records, filter, |next| view.own_submissions(next))?)
        };
        Ok(Page::new("/submissions", only.unwrap_or("Your submissions"), body).render_for(view))
    })
    .await
}

fn chart(problem: &str, newest_first: &[Submission]) -> Markup {
    let own = newest_first
        .iter()
        .filter(|record| record.problem == problem && record.arguments.is_none());
    let timed = own.filter_map(|record| Some((record, record.speedup?)));
    let bars = Vec::from_iter(timed.take(MAX_BARS));
    let best = bars.iter().map(|(_, speedup)| *speedup).fold(0.0, f64::max);
    html! {
        @if !bars.is_empty() {
            figure.progress {
                figcaption {
                    "Speedup on " (problem) ", oldest first "
                    small { span.key.ranked {} "ranked" span.key.practice {} "practice" }
                }
                div.crowded[bars.len() > 6] { @for (record, speedup) in bars.iter().rev() {
                    @let (factor, height) = (units::factor(*speedup), 100.0 * speedup / best);
                    a.(record.queue).best[*speedup == best] href={ "/submissions/" (record.id) }
                        style=(format!("height:{height:.1}%"))
                        title={ (record.queue) " submission " (record.id) ": " (factor) } { span { (factor) } }
                } }
            }
        }
    }
}
