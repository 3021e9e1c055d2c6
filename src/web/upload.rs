//! Reads a submission from a `multipart/form-data` request, for the pages and the API alike.

use std::future::poll_fn;
use std::io::{Seek, Write};
use std::pin::Pin;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use jiff::Timestamp;
use tempfile::SpooledTempFile;

use super::access;
use super::refusal::{Refusal, WebResult};
use crate::client::api::{self, UploadOptions};
use crate::config::Config;
use crate::course::Queue;
use crate::judge::OwnCase;
use crate::programs::hand_in::{HandIn, Reader, archive_stem, file_name};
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
    /// How many days late the form said that it would be.
    pub announced_days_late: Option<u32>,
    name: Option<String>,
    /// The path and size of each file, whose contents lie one after another in `contents`.
    files: Vec<(String, u64)>,
    contents: SpooledTempFile,
    /// How much was sent as the input files of an own case. No more than the limit is kept.
    input_bytes: u64,
}

impl Upload {
    /// A request that is larger than what the course keeps of an upload waits in a temporary file.
    pub async fn receive(mut request: Request, config: &Config) -> WebResult<Self> {
        let (limit, input_limit) = (config.serve.upload_bytes(), config.serve.input_bytes());
        let mut upload = Self {
            options: UploadOptions::default(),
            arrived_at: Timestamp::MAX,
            key: access::text(request.headers(), api::IDEMPOTENCY_KEY).map(str::to_owned),
            csrf_token: String::new(),
            announced_days_late: None,
            name: None,
            files: Vec::new(),
            input_bytes: 0,
            contents: SpooledTempFile::new(limit as usize),
        };
        DefaultBodyLimit::max((limit + input_limit + api::DROPPED_BYTES) as usize)
            .apply(&mut request);
        let received =
            tokio::time::timeout(TIME_LIMIT, upload.read_parts(request, limit, input_limit)).await;
        received.map_err(|_| {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, "the upload took over a minute")
        })??;
        if upload.options.own_case.is_some() && input_limit == 0 {
            return Err(Refusal::forbidden(
                "this course does not run your own cases",
            ));
        } else if upload.input_bytes > input_limit {
            let cause = format!(
                "the input files of a case may hold at most {} KiB",
                input_limit >> 10
            );
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
        }
        Ok(Self {
            arrived_at: Timestamp::now(),
            ..upload
        })
    }

    async fn read_parts(
        &mut self,
        request: Request,
        limit: u64,
        input_limit: u64,
    ) -> WebResult<()> {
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
                .filter(|_| field == "file" || field == "input")
                .map(str::to_owned);
            let (mut size, mut value) = (0, Vec::new());
            while let Some(chunk) = part.chunk().await.map_err(|cause| refuse(cause.status()))? {
                size += chunk.len() as u64;
                match path {
                    Some(_) if field == "input" => {
                        self.input_bytes += chunk.len() as u64;
                        value.extend(chunk.iter().filter(|_| self.input_bytes <= input_limit));
                    }
                    Some(_) => self.contents.write_all(&chunk).cannot("keep an upload")?,
                    None => value.extend(chunk.iter().take(MAX_FIELD_BYTES - value.len())),
                }
            }
            match path {
                // A file chooser that was left alone sends this.
                Some(path) if path.is_empty() && size == 0 => {}
                Some(path) if field == "input" => self.add_input(file_name(&path), value)?,
                Some(path) => self.files.push((path, size)),
                None if field == "arguments" && size > MAX_FIELD_BYTES as u64 => {
                    return Err(Refusal::bad(format_args!(
                        "the arguments may have at most {MAX_FIELD_BYTES} bytes"
                    )));
                }
                None => self.set(&field, String::from_utf8_lossy(&value).trim())?,
            }
        }
        Ok(())
    }

    fn own_case(&mut self) -> &mut OwnCase {
        self.options.own_case.get_or_insert_default()
    }

    fn add_input(&mut self, name: &str, contents: Vec<u8>) -> WebResult<()> {
        let inputs = &mut self.own_case().inputs;
        if inputs.len() == OwnCase::MAX_ARGUMENTS {
            return Err(Refusal::bad(format_args!(
                "a case may have at most {} input files",
                inputs.len()
            )));
        }
        match inputs.insert(name.to_owned(), contents) {
            Some(_) => Err(Refusal::bad(format_args!(
                "two input files are called {}",
                quote(name)
            ))),
            None => Ok(()),
        }
    }

    fn set(&mut self, field: &str, value: &str) -> WebResult<()> {
        let given = Some(value.to_owned()).filter(|value| !value.is_empty());
        match (field, value.to_lowercase().as_str()) {
            ("queue", "practice") => self.options.queue = Queue::Practice,
            ("queue", "ranked") => self.options.queue = Queue::Ranked,
            ("sanitize", switch @ ("true" | "false")) => self.options.sanitize = switch == "true",
            ("profile" | "explain", switch @ ("true" | "false")) => {
                self.options.profile = switch == "true"
            }
            ("toolchain", _) => self.options.toolchain = given,
            ("arguments" | "baseline", "") => {}
            ("baseline", number) if let Ok(number) = number.parse() => {
                self.options.baseline = Some(number)
            }
            ("arguments", _) => {
                let words = shlex::split(value);
                self.own_case().arguments =
                    words.ok_or_else(|| Refusal::bad("a quote in the arguments is not closed"))?;
            }
            ("days_late", days) => self.announced_days_late = days.parse().ok(),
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

    pub fn hand_in(&mut self, config: &Config, problem: &str) -> WebResult<HandIn> {
        let limit = config.serve.upload_bytes();
        let mut reader = Reader::within(limit + api::DROPPED_BYTES).for_problem(config, problem);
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
        let name = one_line(&self.name.clone().unwrap_or_else(|| name_of(&self.files)));
        source.name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Ok(hand_in)
    }
}

/// What the student sent: a file, an archive, a folder, or else the first of several files.
fn name_of(files: &[(String, u64)]) -> String {
    let tops = Vec::from_iter(
        files
            .iter()
            .map(|(path, _)| path.split('/').next().unwrap_or_default()),
    );
    match (files, &tops[..]) {
        ([(only, _)], _) if archive_stem(only).is_some() || !only.contains('/') => {
            file_name(only).to_owned()
        }
        (_, [first, others @ ..]) if others.iter().any(|other| other != first) => {
            format!("{first} and {} more", others.len())
        }
        _ => tops.first().copied().unwrap_or_default().to_owned(),
    }
}

/// Reads a request that is refused unread. A browser that cannot finish its upload would show its own
/// error page in place of our answer.
pub async fn discard(request: Request, limit: u64) {
    let (mut body, mut left) = (request.into_body(), limit + api::DROPPED_BYTES);
    let read = async {
        while let Some(Ok(frame)) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
        {
            left = left.checked_sub(frame.data_ref().map_or(0, |data| data.len() as u64))?;
        }
        Some(())
    };
    let _ = tokio::time::timeout(TIME_LIMIT, read).await;
}

fn too_large(limit: u64) -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, api::too_large(limit))
}
