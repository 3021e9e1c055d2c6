//! A small course with a running `podium serve`, and ways to talk to it.
#![allow(dead_code, reason = "the benchmark uses only a part")]

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use crate::common::{Finished, Workspace, wait_for};

/// The input is a word made from the seed, and the answer is that word again.
const PROBLEM: &str = r#"
[problems.echo]
about = "Say the word again"
reference = "reference"
generator = "generator"
statement = "statement.md"
starter = "right.c"
suites.quick = { budget = 0.001 }
cases.small = { kind = "check", generate = "", args = "{input}", seed = 7 }
cases.large = { generate = "", args = "{input}", seed = 8 }
"#;

/// A program that has read its input into `word` and then does `body`.
pub fn program(body: &str) -> String {
    format!(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
         int main(int argc, char **argv) {{\n  char word[99];\n\
         if (fscanf(fopen(argv[1], \"r\"), \"%98s\", word) != 1) return 9;\n  {body}\n}}\n"
    )
}

pub const ANSWER: &str = r#"printf("Time: 0\nResult: %s\n", word);"#;

/// A child that ends with its owner.
pub struct Daemon(pub Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Course {
    pub server: Option<Daemon>,
    pub url: String,
    pub workspace: Workspace,
}

impl Course {
    /// `settings` go into judge.toml.
    pub fn new(settings: &str) -> Self {
        let workspace = Workspace::new();
        workspace.write("judge.toml", format!("{settings}\n{PROBLEM}"));
        workspace.write("secret", "a secret for tests");
        workspace.write("generator", "#!/bin/sh\necho \"word$2\"\n");
        workspace.write(
            "reference",
            "#!/bin/sh\nread -r word < \"$1\"\necho \"Result: $word\"\n",
        );
        workspace.write(
            "statement.md",
            "# Echo\n\nPrint *the* word. <script>alert(1)</script>\n",
        );
        workspace.write("right.c", program(ANSWER));
        workspace.write("wrong.c", program(r#"puts("Result: no");"#));
        workspace.write("slow.c", program(&format!("usleep(500000); {ANSWER}")));
        Self::in_workspace(workspace)
    }

    pub fn in_workspace(workspace: Workspace) -> Self {
        Self {
            server: None,
            url: "http://127.0.0.1:0".to_owned(),
            workspace,
        }
    }

    pub fn serving(settings: &str) -> Self {
        let mut course = Self::new(settings);
        course.start("");
        course
    }

    /// On the same port as before, if it has had one.
    pub fn start(&mut self, flags: &str) {
        let address = self.url.trim_start_matches("http://");
        self.start_with(
            self.workspace
                .command(&format!("serve --listen {address} {flags}")),
        );
    }

    pub fn start_with(&mut self, mut command: Command) {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.workspace.path("log"));
        let mut server = Daemon(
            command
                .stdout(Stdio::piped())
                .stderr(log.unwrap())
                .spawn()
                .unwrap(),
        );
        let mut line = String::new();
        BufReader::new(server.0.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let url = line.trim().strip_prefix("listening on ");
        self.url = url
            .unwrap_or_else(|| panic!("no server: {}", self.log()))
            .to_owned();
        self.server = Some(server);
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.server = None;
    }

    pub fn log(&self) -> String {
        self.workspace.read("log")
    }

    /// `who` is the rest of a `roster add` command.
    pub fn enrol(&self, who: &str) -> String {
        self.workspace
            .run(&format!("roster add {who}"))
            .success()
            .stdout
            .trim()
            .to_owned()
    }

    pub fn submit(&self, token: &str, line: &str) -> Finished {
        self.workspace.run(&format!(
            "submit {line} --server {} --token {token}",
            self.url
        ))
    }

    /// Practises on the student's own `case`.
    pub fn submit_with_case(&self, token: &str, line: &str, case: &str) -> Finished {
        self.run(&format!(
            "submit {line} --server {} --token {token} -- {case}",
            self.url
        ))
    }

    pub fn wait_until_ready(&self) {
        wait_for("the server", || {
            self.log().contains("ready to judge").then_some(())
        });
    }

    /// The next job starts, but nothing is judged until the file is dropped.
    pub fn hold_machine(&self) -> File {
        // A server that is still preparing would wait for the machine, and start no job.
        self.wait_until_ready();
        let machine = File::create(self.path("../lock")).unwrap();
        machine.lock().unwrap();
        machine
    }

    pub fn wait_for_queue(&self) {
        wait_for("the queue", || {
            (self.count("jobs WHERE state != 'done'") == 0).then_some(())
        });
    }

    /// Sends a form of a page. `fields` are encoded as in an address.
    pub fn post(&self, session: &Session, path: &str, fields: &str) -> Reply {
        let body = format!("seal={}&{fields}", session.seal);
        self.ask(
            &format!("POST {path}"),
            &[FORM, ("cookie", &session.cookie)],
            body.as_bytes(),
        )
    }

    /// `request` is a method and a path.
    pub fn ask(&self, request: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let (method, path) = request.split_once(' ').unwrap();
        send(method, &format!("{}{path}", self.url), headers, body).unwrap()
    }

    pub fn api(&self, token: &str, request: &str) -> Reply {
        let bearer = format!("Bearer {token}");
        self.ask(
            &request.replace(" /", " /api/v1/"),
            &[("authorization", &bearer)],
            b"",
        )
    }

    pub fn upload(&self, token: &str, fields: &[(&str, &str)], files: &[(&str, &[u8])]) -> Reply {
        let headers = [("authorization", &*format!("Bearer {token}")), MULTIPART];
        self.ask(
            "POST /api/v1/problems/echo/submissions",
            &headers,
            &multipart(fields, files),
        )
    }

    pub fn verdict(&self, token: &str, id: impl std::fmt::Display) -> Value {
        wait_for("a verdict", || {
            (self.count(&format!(
                "jobs WHERE submission = {id} AND owner = 'serve' AND state = 'done'"
            )) == 1)
                .then_some(())
        });
        self.api(token, &format!("GET /submissions/{id}"))
            .expect(200)
            .json()
    }

    pub fn sign_in(&self, token: &str) -> Session {
        let reply = self
            .ask(
                "POST /sign-in",
                &[FORM],
                format!("token={token}").as_bytes(),
            )
            .expect(303);
        let cookie = reply
            .header("set-cookie")
            .split(';')
            .next()
            .unwrap()
            .to_owned();
        let page = self
            .ask("GET /", &[("cookie", &cookie)], b"")
            .expect(200)
            .text();
        let seal = page
            .split("name=\"seal\" value=\"")
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap();
        Session {
            cookie,
            seal: seal.to_owned(),
        }
    }

    pub fn page(&self, session: &Session, path: &str) -> Reply {
        self.ask(&format!("GET {path}"), &[("cookie", &session.cookie)], b"")
    }
}

impl Deref for Course {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

#[derive(Clone, Default)]
pub struct Session {
    pub cookie: String,
    pub seal: String,
}

pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
pub const MULTIPART: (&str, &str) = ("content-type", "multipart/form-data; boundary=cut-here");

pub fn multipart(fields: &[(&str, &str)], files: &[(&str, &[u8])]) -> Vec<u8> {
    let fields = fields
        .iter()
        .map(|(name, value)| (format!("name=\"{name}\""), value.as_bytes()));
    let files = files
        .iter()
        .map(|(path, bytes)| (format!("name=\"file\"; filename=\"{path}\""), *bytes));
    let part = |(names, bytes): (String, &[u8])| {
        let head = format!("--cut-here\r\nContent-Disposition: form-data; {names}\r\n\r\n");
        [head.as_bytes(), bytes, b"\r\n"].concat()
    };
    fields
        .chain(files)
        .flat_map(part)
        .chain(*b"--cut-here--\r\n")
        .collect()
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub fn send(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Result<Reply, ureq::Error> {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false);
    let agent = config
        .timeout_global(Some(Duration::from_secs(120)))
        .build()
        .new_agent();
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, &(name, value)| {
        request.header(name, value)
    });
    let response = match method {
        "POST" => agent.run(request.body(body)?),
        _ => agent.run(request.body(())?),
    };
    let (head, mut body) = response?.into_parts();
    Ok(Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        body: body.read_to_vec()?,
    })
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn refused(self, status: u16, cause: &str) -> Self {
        assert!(
            self.text().contains(cause),
            "no {cause:?} in: {}",
            self.text()
        );
        self.expect(status)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}
