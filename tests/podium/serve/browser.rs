//! The pages in headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::course::{Course, Daemon, send};
use crate::common::{have_program, wait_for};

const ENTER: &str = "\u{e007}";

struct Browser {
    session: String,
    _driver: Daemon,
}

impl Browser {
    /// With a phone's screen.
    fn open(course: &Course) -> Self {
        let mut command = course.workspace.program("chromedriver", "--port=0");
        let mut driver = Daemon(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let mut browser = Self {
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
        browser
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
    fn evaluate(&self, expression: &str) -> Option<Value> {
        self.order(
            "/execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
        .ok()
    }

    fn text(&self, selector: &str) -> String {
        let expression = format!("document.querySelector({selector:?}).innerText");
        wait_for(selector, || {
            Some(self.evaluate(&expression)?.as_str()?.to_owned())
        })
    }

    /// Waits for the element, and types into it.
    fn keys(&self, selector: &str, text: &str) {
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
            self.evaluate(faults),
            Some(json!([false, false])),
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

#[test]
fn a_student_signs_in_uploads_watches_and_finds_their_rank_by_keyboard() {
    if !have_program("chromium") || !have_program("chromedriver") {
        return;
    }
    let course = Course::serving("[serve]\nproblems = ['echo']");
    let (token, browser) = (course.enrol("student"), Browser::open(&course));
    // The judge cannot finish before the browser has seen it at work.
    let machine = std::fs::File::create(course.workspace.path("../lock")).unwrap();
    machine.lock().unwrap();

    browser.order("/url", json!({ "url": course.url })).unwrap();
    browser.keys("#token", &(token + ENTER));
    browser.keys("h2 a", ENTER);
    assert_eq!(browser.text("article em"), "the");
    browser.keys("#files", course.workspace.path("right.c").to_str().unwrap());
    browser.keys("#ranked", ENTER);

    browser.text(".stages li");
    assert_eq!(browser.text("#status"), "running");
    drop(machine);
    assert_eq!(
        browser.text("#status .good, #status .bad, #status .unsure"),
        "accepted"
    );

    browser.keys("a[href$=leaderboard]", ENTER);
    let (row, pseudonym) = (
        browser.text("h2 ~ table tr.you"),
        browser.text("#pseudonym"),
    );
    assert!(
        row.trim().starts_with('1') && row.contains(&pseudonym),
        "{row}"
    );
    browser.keys(".tabs a[href^='/submissions']", ENTER);
    assert!(browser.text(".progress a").ends_with('×'));
    browser.keys("header button", ENTER);
    browser.text("#token");
    assert_eq!(course.count("sessions"), 0);
}
