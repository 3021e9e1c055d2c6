//! The online judge's client. Nothing here is specific to Linux.

mod account;
pub mod api;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use ureq::http::{Response, StatusCode, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::unversioned::multipart::{Form, Part};
use ureq::{Agent, Body};

pub use account::Account;

use self::api::{Course, Refused, Submission, UploadOptions};
use crate::course::JobState;
use crate::judge::Event;
use crate::programs::Source;
use crate::support::error::{Error, Result};
use crate::support::secret;
use crate::support::text::shell_line;

/// How long a server that has answered before may stay away, as it does during a restart.
const PATIENCE: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A refusal that ends sooner than this is waited out.
const SHORT_WAIT: Duration = Duration::from_secs(10);

const MAX_ANSWER_BYTES: u64 = 1 << 30;

type Sent = Result<Response<Body>, ureq::Error>;

pub struct Client<'a> {
    account: &'a Account,
    agent: Agent,
    events: &'a dyn Fn(Event),
}

enum RequestError {
    /// The server is away, or wants us to wait this long.
    Temporary(Error, Duration),
    Final(Error),
}

impl<'a> Client<'a> {
    /// Finds out whether the server is there and knows the token.
    pub fn connect(account: &'a Account, events: &'a dyn Fn(Event)) -> Result<(Self, Course)> {
        #[allow(
            deprecated,
            reason = "the provider with post-quantum key exchange is a much larger build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("podium/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // The token goes to the server that the user named, and to no other.
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_global(Some(PATIENCE / 2));
        if account.is_local() {
            config = config.proxy(None);
        }
        let client = Self {
            account,
            agent: config.build().into(),
            events,
        };
        // A mistyped address should fail soon.
        let course = client.retry(Duration::from_secs(3), || client.get("/course"))?;
        Ok((client, course))
    }

    /// When this returns, the server has exactly one copy of the submission on its disk.
    pub fn submit(
        &self,
        course: &Course,
        problem: &str,
        source: &Source,
        options: &UploadOptions,
    ) -> Result<Submission> {
        if source.size() > course.upload_bytes + api::DROPPED_BYTES {
            return Err(Error::Input(api::too_large(course.upload_bytes)));
        }
        // In a zip, every name arrives as it is, and so does an empty folder.
        let (key, zip) = (secret::generate()?, source.zipped()?);
        let mut fields = vec![
            ("name", source.name.clone()),
            ("queue", options.queue.to_string()),
            ("toolchain", options.toolchain.clone().unwrap_or_default()),
            ("sanitize", options.sanitize.to_string()),
            ("profile", options.profile.to_string()),
        ];
        fields.extend(
            options
                .baseline
                .map(|number| ("baseline", number.to_string())),
        );
        let own_case = options.own_case.as_ref();
        fields.extend(own_case.map(|case| ("arguments", shell_line(&case.arguments))));
        let problem =
            percent_encoding::utf8_percent_encode(problem, percent_encoding::NON_ALPHANUMERIC);
        let address = self.address(&format!("/problems/{problem}/submissions"));
        self.retry(PATIENCE, || {
            let request = self
                .agent
                .post(&address)
                .header(header::AUTHORIZATION, self.bearer())
                .header(api::IDEMPOTENCY_KEY, &key);
            let form = fields
                .iter()
                .fold(Form::new(), |form, (name, value)| form.text(name, value));
            let inputs = own_case.into_iter().flat_map(|case| &case.inputs);
            let form = inputs.fold(form, |form, (name, bytes)| {
                form.part("input", Part::bytes(bytes).file_name(name))
            });
            self.read(
                request.send(form.part("file", Part::bytes(&zip).file_name("submission.zip"))),
            )
        })
    }

    /// Tells of a submission's progress until it is judged.
    pub fn follow(&self, id: i64) -> Result<Submission> {
        let (mut position, mut told) = (None, 0);
        let mut pause = FIRST_PAUSE;
        loop {
            let now: Submission =
                self.retry(PATIENCE, || self.get(&format!("/submissions/{id}")))?;
            if now.state == JobState::Done {
                return Ok(now);
            }
            if let Some(place) = now.position.filter(|_| now.position != position) {
                (self.events)(Event::Stage(format!("number {place} in the queue")));
            }
            for stage in now.stages.iter().skip(told) {
                (self.events)(Event::Stage(stage.clone()));
            }
            (position, told) = (now.position, now.stages.len());
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 5 / 4);
        }
    }

    /// The zip that repeats a submission's failure.
    pub fn repeat_kit(&self, id: i64) -> Result<Vec<u8>> {
        self.retry(PATIENCE, || {
            self.body_of(self.ask(&format!("/submissions/{id}/repeat")))
        })
    }

    fn retry<T>(
        &self,
        patience: Duration,
        attempt: impl Fn() -> Result<T, RequestError>,
    ) -> Result<T> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            match attempt() {
                Ok(answer) => return Ok(answer),
                Err(RequestError::Temporary(error, wait)) if start.elapsed() < patience => {
                    (self.events)(Event::Step(format!("trying again: {error}")));
                    thread::sleep(pause.max(wait));
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                Err(RequestError::Temporary(error, _) | RequestError::Final(error)) => {
                    return Err(error);
                }
            }
        }
    }

    fn address(&self, path: &str) -> String {
        format!("{}{}{path}", self.account.server, api::PREFIX)
    }

    fn bearer(&self) -> String {
        format!("Bearer {}", self.account.token)
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, RequestError> {
        self.read(self.ask(path))
    }

    fn ask(&self, path: &str) -> Sent {
        let request = self.agent.get(self.address(path));
        request.header(header::AUTHORIZATION, self.bearer()).call()
    }

    fn foreign(&self, status: StatusCode) -> RequestError {
        RequestError::Final(Error::failure(format_args!(
            "{} does not answer as this version of podium expects ({status}); check the address",
            self.account.server
        )))
    }

    fn read<T: DeserializeOwned>(&self, sent: Sent) -> Result<T, RequestError> {
        serde_json::from_slice(&self.body_of(sent)?).map_err(|_| self.foreign(StatusCode::OK))
    }

    fn body_of(&self, sent: Sent) -> Result<Vec<u8>, RequestError> {
        let server = &self.account.server;
        let away = |cause: &dyn std::fmt::Display| {
            let error = Error::failure(format_args!("cannot reach {server}: {cause}"));
            RequestError::Temporary(error, Duration::ZERO)
        };
        let mut response = sent.map_err(|cause| away(&cause))?;
        let body = response
            .body_mut()
            .with_config()
            .limit(MAX_ANSWER_BYTES)
            .read_to_vec()
            .map_err(|cause| away(&cause))?;
        let status = response.status();
        if status.is_success() {
            return Ok(body);
        }
        let wait = response.headers().get(header::RETRY_AFTER);
        let wait = wait.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let wait = wait
            .map(Duration::from_secs)
            .filter(|wait| *wait < SHORT_WAIT);
        Err(match (serde_json::from_slice(&body), wait) {
            (Ok(Refused { error }), Some(wait)) => {
                RequestError::Temporary(Error::Failure(error), wait)
            }
            (Ok(Refused { error }), None) if status.is_client_error() => {
                RequestError::Final(Error::Input(error))
            }
            (Ok(Refused { error }), None) => RequestError::Final(Error::Failure(error)),
            // These come from a reverse proxy.
            (Err(_), _) if status.is_server_error() => away(&status),
            (Err(_), _) if status == StatusCode::PAYLOAD_TOO_LARGE => RequestError::Final(
                Error::input("the server's proxy refuses an upload of this size"),
            ),
            (Err(_), _) => self.foreign(status),
        })
    }
}
