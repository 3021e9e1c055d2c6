//! Reads a submission from a `multipart/form-data` request, for the pages and the API alike.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use jiff::Timestamp;

use super::access;
use super::refusal::{Outcome, Refusal};
use crate::client::api::{self, Wishes};
use crate::config::Config;
use crate::course::Queue;
use crate::course::intake::source_of_upload;
use crate::programs::Source;
use crate::support::text::{one_line, quote};

const MAX_FILES: usize = 500;
const MAX_NAME_BYTES: usize = 200;
/// Room for the form's fields and the files' names.
const WRAPPING_BYTES: u64 = 512 * MAX_FILES as u64;
/// A browser shows a refusal only once it has sent everything, so this much more is read and dropped.
const DISCARDED_BYTES: u64 = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub struct Upload {
    pub wishes: Wishes,
    /// Of its last byte, so that a slow upload gains no time.
    pub arrived_at: Timestamp,
    /// The same in each repetition of one request.
    pub key: Option<String>,
    /// A browser's proof that the form is ours.
    pub seal: String,
    name: Option<String>,
    files: Vec<(String, Bytes)>,
}

impl Upload {
    pub async fn receive(request: Request, limit: u64) -> Outcome<Self> {
        let (head, body) = request.into_parts();
        let body = tokio::time::timeout(TIME_LIMIT, collect(body, limit)).await;
        let body = body.map_err(|_| {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, "the upload took over a minute")
        })??;
        let mut upload = Self {
            wishes: Wishes::default(),
            arrived_at: Timestamp::now(),
            key: access::text(&head.headers, api::IDEMPOTENCY_KEY).map(str::to_owned),
            seal: String::new(),
            name: None,
            files: Vec::new(),
        };
        let mut request = Request::from_parts(head, Body::from(body));
        DefaultBodyLimit::disable().apply(&mut request);
        let damaged =
            || Refusal::bad("expected multipart/form-data, with the source in parts called `file`");
        let mut form = Multipart::from_request(request, &())
            .await
            .map_err(|_| damaged())?;
        while let Some(part) = form.next_field().await.map_err(|_| damaged())? {
            let field = part.name().unwrap_or_default().to_owned();
            let path = part.file_name().map(str::to_owned);
            let bytes = part.bytes().await.map_err(|_| damaged())?;
            match (field.as_str(), path) {
                // A file chooser that was left alone.
                ("file", Some(path)) if path.is_empty() && bytes.is_empty() => {}
                ("file", Some(path)) => upload.files.push((path, bytes)),
                _ => upload.set(&field, String::from_utf8_lossy(&bytes).trim())?,
            }
        }
        Ok(upload)
    }

    fn set(&mut self, field: &str, value: &str) -> Outcome<()> {
        let given = Some(value.to_owned()).filter(|value| !value.is_empty());
        match (field, value.to_lowercase().as_str()) {
            ("queue", "practice") => self.wishes.queue = Queue::Practice,
            ("queue", "ranked") => self.wishes.queue = Queue::Ranked,
            ("sanitize", switch @ ("true" | "false")) => self.wishes.sanitize = switch == "true",
            ("profile", switch @ ("true" | "false")) => self.wishes.profile = switch == "true",
            ("toolchain", _) => self.wishes.toolchain = given,
            ("name", _) => self.name = given,
            ("key", _) => self.key = given,
            ("seal", _) => self.seal = value.to_owned(),
            _ => {
                return Err(Refusal::bad(format_args!(
                    "a submission has no field {} with the value {}",
                    quote(field),
                    quote(value)
                )));
            }
        }
        Ok(())
    }

    pub fn source(&self, config: &Config) -> Outcome<Source> {
        let limit = config.serve.upload_bytes();
        if self.files.len() > MAX_FILES {
            return Err(Refusal::bad(format_args!(
                "a submission may hold at most {MAX_FILES} files"
            )));
        } else if self
            .files
            .iter()
            .map(|(_, bytes)| bytes.len() as u64)
            .sum::<u64>()
            > limit
        {
            return Err(too_large(limit));
        }
        let files = self
            .files
            .iter()
            .map(|(path, bytes)| (path.into(), bytes.to_vec()));
        let source = source_of_upload(config, files.collect(), limit);
        let mut source = source
            .map_err(|cause| Refusal::bad(format_args!("the submission is refused: {cause}")))?;
        if source.files.is_empty() {
            return Err(Refusal::bad("there is no file in this submission"));
        }
        let name = one_line(self.name.as_ref().unwrap_or(&source.name));
        source.name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Ok(source)
    }
}

fn too_large(limit: u64) -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, api::too_large(limit))
}

async fn collect(mut body: Body, limit: u64) -> Outcome<Vec<u8>> {
    let (room, mut kept, mut seen) = (limit + WRAPPING_BYTES, Vec::new(), 0);
    while seen <= room + DISCARDED_BYTES
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|_| Refusal::bad("the upload broke off"))?;
        let bytes = frame.into_data().unwrap_or_default();
        seen += bytes.len() as u64;
        if seen <= room {
            kept.extend_from_slice(&bytes);
        }
    }
    if seen > room {
        Err(too_large(limit))
    } else {
        Ok(kept)
    }
}
