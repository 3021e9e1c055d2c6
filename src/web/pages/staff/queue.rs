//! The queue, the expected wait, and the health of the machine.

use axum::Extension;
use axum::extract::Query;
use axum::response::Response;
use maud::{Markup, html};

use crate::report::html::{Plain, figures};
use crate::runner::{MachineLock, Slot};
use crate::support::error::Result;
use crate::web::access::SignedIn;
use crate::web::pages::{RefreshQuery, listing, wording};
use crate::web::refusal::WebResult;
use crate::web::view::UserView;

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Query(refresh): Query<RefreshQuery>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let (records, waiting) = view.queue()?;
        let running = records.iter().filter(|record| record.position.is_none()).count();
        let wait = match view.expected_wait(running + waiting)? {
            _ if records.is_empty() => "none".to_owned(),
            Some(seconds) => format!("about {}", wording::duration(seconds)),
            None => "not known yet".to_owned(),
        };
        let body = html! {
            (figures([
                ("Running", Some(html! { (running) })),
                ("Waiting", Some(html! { (waiting) })),
                ("Expected wait", Some(html! { span #wait { (wait) } })),
            ]))
            @if view.site.is_queue_stuck() {
                p.note.rejected role="alert" { "The judge has made no progress for " (wording::duration(view.site.stages.silence().as_secs_f64())) "." }
            }
            @if !records.is_empty() { (listing::table(view, &records)?) }
            h2 { "The machine" }
            (machine(view)?)
        };
        Ok(super::page(view, "Queue", "Staff", body).live(!records.is_empty(), &refresh).render_for(view))
    }).await
}

fn machine(view: &UserView) -> Result<Markup> {
    let holders = MachineLock::holders();
    let toolchains = view.site.toolchain_health()?;
    let ready = toolchains
        .iter()
        .filter(|toolchain| toolchain.fault.is_none());
    let ready = Vec::from_iter(ready.map(|toolchain| toolchain.name.as_str())).join(", ");
    Ok(html! {
        table #machine { tbody {
            tr { th scope="row" { "Lock for timed runs" } td.name { @match holders.as_deref() {
                None => "this system does not say who holds it",
                Some("") => span.good { "free" },
                Some(holders) => { "held by " (Plain(holders)) },
            } } }
            @if !Slot::all().is_empty() { tr {
                th scope="row" { "Slots" }
                td.name { (Vec::from_iter(Slot::all().iter().map(Slot::to_string)).join("; ")) }
            } }
            @for disk in view.site.disks() { tr {
                th scope="row" { (disk.purpose) }
                td { span class=(if disk.is_low() { "bad" } else { "good" }) { @match disk.free_bytes {
                    Some(free) => { (wording::size(free)) " free" },
                    None => "cannot be reached",
                } } }
            } }
            tr {
                th scope="row" { "Toolchains" }
                td.name { span.good { (Plain(&ready)) } @if view.site.on_slurm { " " small { "on the cluster; not checked from here" } } }
            }
            @for toolchain in toolchains.iter() { @if let Some(fault) = &toolchain.fault { tr {
                th scope="row" { (Plain(&toolchain.name)) }
                td.name { span.unsure { "not offered: " } (super::message(view, wording::without_remedy(fault))) }
            } } }
        } }
    })
}
