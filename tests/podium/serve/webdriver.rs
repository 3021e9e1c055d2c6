//! Headless Chromium with a phone's screen, driven by keyboard over WebDriver.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use super::course::{Course, Daemon, send};
use crate::common::{have_program, wait_for};

pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    site: String,
    session: String,
    _driver: Daemon,
}

impl Browser {
    /// `None` if Chromium is not installed.
    pub fn open(course: &Course) -> Option<Self> {
        if !have_program("chromium") || !have_program("chromedriver") {
            return None;
        }
        let mut command = course.workspace.program("chromedriver", "--port=0");
        let mut driver = Daemon(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let mut browser = Self {
            site: course.url.clone(),
            session: format!("http://127.0.0.1:{}/session", port.unwrap()),
            _driver: driver,
        };
        let options = json!({
            "args": ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            "mobileEmulation": { "deviceMetrics": { "width": 360, "height": 740, "touch": false } },
        });
        let opened = browser.order(
            "",
            json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options } } }),
        );
        browser.session += &format!("/{}", opened.unwrap()["sessionId"].as_str().unwrap());
        Some(browser)
    }

    pub fn visit(&self, path: &str) {
        self.order("/url", json!({ "url": format!("{}{path}", self.site) }))
            .unwrap();
    }

    /// Opens `path` as the holder of `token`, whoever was signed in before.
    pub fn visit_as(&self, token: &str, path: &str) {
        send("DELETE", &format!("{}/cookie", self.session), &[], b"").unwrap();
        self.visit(path);
        self.keys("#token", &format!("{token}{ENTER}"));
        self.text("header button");
    }

    /// Sends `file` with the form's `button`, and returns its verdict.
    pub fn upload(&self, file: &Path, button: &str) -> String {
        self.visit("/problems/echo");
        self.keys("#files", file.to_str().unwrap());
        self.keys(button, ENTER);
        self.text("#status .good, #status .bad, #status .unsure")
    }

    /// Asserts that the page is legible in light and in dark, and fits the screen.
    pub fn assert_legible(&self) {
        self.assert_usable();
        let probe = include_str!("../../common/probe.js");
        for (scheme, brightness) in [("dark", 0.0..0.1), ("light", 0.8..1.1)] {
            let media =
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
            self.order(
                "/goog/cdp/execute",
                json!({ "cmd": "Emulation.setEmulatedMedia", "params": media }),
            )
            .unwrap();
            let measure = format!(
                "(() => {{ {probe}; return measure({{ contentDocument: document }}); }})()"
            );
            let seen = wait_for("the page", || self.evaluate(&measure));
            let (contrast, page) = (seen["contrast"].as_f64().unwrap(), &seen["text"]);
            assert!(contrast >= 4.5, "{scheme}: {contrast} in {page}");
            assert!(
                brightness.contains(&seen["brightness"].as_f64().unwrap()),
                "{scheme}: {page}"
            );
        }
    }

    fn order(&self, path: &str, body: Value) -> Result<Value, String> {
        let reply = send(
            "POST",
            &format!("{}{path}", self.session),
            &[],
            body.to_string().as_bytes(),
        )
        .unwrap();
        if reply.status == 200 {
            Ok(reply.json()["value"].take())
        } else {
            Err(reply.text())
        }
    }

    /// `None` while a page loads.
    pub fn evaluate(&self, expression: &str) -> Option<Value> {
        self.order(
            "/execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
        .ok()
    }

    pub fn text(&self, selector: &str) -> String {
        let expression = format!("document.querySelector({selector:?}).innerText");
        wait_for(selector, || {
            Some(self.evaluate(&expression)?.as_str()?.to_owned())
        })
    }

    /// Waits for the element, and types into it.
    pub fn keys(&self, selector: &str, text: &str) {
        let find = || {
            self.order(
                "/element",
                json!({ "using": "css selector", "value": selector }),
            )
            .ok()
        };
        let found = wait_for(selector, find);
        let id = found
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_str()
            .unwrap();
        self.assert_usable();
        self.order(&format!("/element/{id}/value"), json!({ "text": text }))
            .unwrap();
    }

    /// It fits the screen, and each field has a label.
    fn assert_usable(&self) {
        let faults = "[document.documentElement.scrollWidth > 360, \
            [...document.querySelectorAll('input:not([type=hidden]), select')].some(field => !field.labels.length)]";
        assert_eq!(
            wait_for("the page", || self.evaluate(faults)),
            json!([false, false]),
            "{}",
            self.text("h1")
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = send("DELETE", &self.session, &[], b"");
    }
}
