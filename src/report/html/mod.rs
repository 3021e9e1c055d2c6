//! Web pages that need no script and no other file, and the fragments they are made of.

pub mod class;
mod dot_plot;
mod explanation;
pub mod feedback;
pub mod ranking;

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use crate::judge::Verdict;
use crate::support::text::escape_markup;

pub const STYLE: &str = include_str!("style.css");
/// Marks a page as one that a later export may replace.
pub const GENERATOR: &str = r#"<meta name="generator" content="podium">"#;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// Untrusted text. maud's own escaping would keep control characters and text-direction marks.
pub struct Plain<'a>(pub &'a str);

impl Render for Plain<'_> {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(&escape_markup(self.0));
    }
}

/// A complete HTML document around a page's own `head` and `body`.
pub fn document(head: &Markup, body: &Markup) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                (head)
            }
            body { (body) }
        }
    };
    document.into_string()
}

/// A page that stands alone as a file.
pub fn page(title: &str, body: &Markup) -> String {
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(POLICY);
        // Only its secret address protects a feedback page, so the address must not leak.
        meta name="referrer" content="no-referrer";
        meta name="robots" content="noindex";
        (PreEscaped(GENERATOR))
        title { (Plain(title)) }
        style { (PreEscaped(STYLE)) }
    };
    document(&head, &html! { main { h1 { (Plain(title)) } (body) } }) + "\n"
}

pub fn verdict(verdict: Verdict) -> Markup {
    let tone = match verdict {
        Verdict::Accepted => "good",
        Verdict::Skipped | Verdict::JudgeError => "unsure",
        _ => "bad",
    };
    html! { span class=(tone) { (verdict) } }
}

/// A row of tiles, each with a label and a value. A tile without a value is left out.
pub fn figures<'a>(tiles: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! {
        dl.figures {
            @for (label, value) in tiles {
                @if let Some(value) = value { div { dt { (label) } dd { (value) } } }
            }
        }
    }
}
