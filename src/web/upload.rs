//! Reads a submission from a `multipart/form-data` request, for the pages and the API alike.

use std::io::{Seek, Write};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use jiff::Timestamp;
use tempfile::SpooledTempFile;

use super::access;
use super::refusal::{Refusal, WebResult};
use crate::client::api::{self, UploadOptions};
use crate::config::Config;
use crate::course::Queue;

use crate::programs::hand_in::{HandIn, Reader};
use crate::support::error::Context;
use crate::support::text::{one_line, quote};

const MAX_NAME_BYTES: usize = 200;
/// The value of any field but a file fits in this.
const MAX_FIELD_BYTES: usize = 4096;
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub struct Upload {
    pub options: UploadOptions,
    /// The time of its last byte, so that a slow upload gains no time.
    pub arrived_at: Timestamp,
    /// The same in each repetition of one request.
    pub key: Option<String>,
    /// A browser's proof that the form is from one of our pages.
    pub csrf_token: String,
    name: Option<String>,
    /// The path and size of each file, whose contents lie one after another in `contents`.
    files: Vec<(String, u64)>,
    contents: SpooledTempFile,
}

impl Upload {
    /// `limit` is the most that the course keeps of an upload. A larger request waits in a
    /// temporary file.
    pub async fn receive(mut request: Request, limit: u64) -> WebResult<Self> {
        let mut upload = Self {
            options: UploadOptions::default(),
            arrived_at: Timestamp::MAX,
            key: access::text(request.headers(), api::IDEMPOTENCY_KEY).map(str::to_owned),
            csrf_token: String::new(),
            name: None,
            files: Vec::new(),
            contents: SpooledTempFile::new(limit as usize),
        };
        DefaultBodyLimit::max((limit + api::DROPPED_BYTES) as usize).apply(&mut request);
        let received = tokio::time::timeout(TIME_LIMIT, upload.read_parts(request, limit)).await;
        received.map_err(|_| {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, "the upload took over a minute")
        })??;
        Ok(Self {
            arrived_at: Timestamp::now(),
            ..upload
        })
    }

    async fn read_parts(&mut self, request: Request, limit: u64) -> WebResult<()> {
        let refuse = |status| match status {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(limit),
            _ => {
                Refusal::bad("expected multipart/form-data, with the source in parts called `file`")
            }
        };
        let mut form = Multipart::from_request(request, &())
            .await
            .map_err(|cause| refuse(cause.status()))?;
        while let Some(mut part) = form
            .next_field()
            .await
            .map_err(|cause| refuse(cause.status()))?
        {
            let field = part.name().unwrap_or_default().to_owned();
            let path = part
                .file_name()
                .filter(|_| field == "file")
                .map(str::to_owned);
            let (mut size, mut value) = (0, Vec::new());
            while let Some(chunk) = part.chunk().await.map_err(|cause| refuse(cause.status()))? {
                size += chunk.len() as u64;
                match path {
                    Some(_) => self.contents.write_all(&chunk).cannot("keep an upload")?,
                    None => value.extend(chunk.iter().take(MAX_FIELD_BYTES - value.len())),
                }
            }
            match path {
                // A file chooser that was left alone sends this.
                Some(path) if path.is_empty() && size == 0 => {}
                Some(path) => self.files.push((path, size)),
                None => self.set(&field, String::from_utf8_lossy(&value).trim())?,
            }
        }
        Ok(())
    }

    fn set(&mut self, field: &str, value: &str) -> WebResult<()> {
        let given = Some(value.to_owned()).filter(|value| !value.is_empty());
        match (field, value.to_lowercase().as_str()) {
            ("queue", "practice") => self.options.queue = Queue::Practice,
            ("queue", "ranked") => self.options.queue = Queue::Ranked,
            ("sanitize", switch @ ("true" | "false")) => self.options.sanitize = switch == "true",
            ("profile", switch @ ("true" | "false")) => self.options.profile = switch == "true",
            ("toolchain", _) => self.options.toolchain = given,
            ("name", _) => self.name = given,
            ("key", _) => self.key = given,
            ("seal", _) => self.csrf_token = value.to_owned(),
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

    pub fn hand_in(&mut self, config: &Config) -> WebResult<HandIn> {
        let limit = config.serve.upload_bytes();
        let mut reader = Reader::within(limit + api::DROPPED_BYTES);
        self.contents.rewind().cannot("read an upload")?;
        let files = reader.read_form(&self.files, &mut self.contents);
        let hand_in = files.and_then(|files| HandIn::of(config, reader, files));
        let mut hand_in = hand_in
            .map_err(|cause| Refusal::bad(format_args!("the submission is refused: {cause}")))?;
        let source = &mut hand_in.source;
        let sent: u64 = self.files.iter().map(|(_, size)| size).sum();
        if source.size() > limit && sent > limit {
            return Err(too_large(limit));
        } else if source.size() > limit {
            return Err(Refusal::bad(format_args!(
                "the upload is too large once it is unpacked; {}",
                api::too_large(limit)
            )));
        } else if source.files.is_empty() {
            return Err(Refusal::bad("there is no file in this submission"));
        }
        let name = one_line(self.name.as_ref().unwrap_or(&source.name));
        source.name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Ok(hand_in)
    }
}

fn too_large(limit: u64) -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, api::too_large(limit))
}
