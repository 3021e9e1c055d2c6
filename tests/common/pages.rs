//! Pages as headless Chromium lays them out.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{finish, have_program};

const PHONE_WIDTH: u32 = 360;

pub struct Browser(TempDir);

pub struct Seen {
    /// What a reader sees.
    pub text: String,
    pub dots: u64,
}

impl Browser {
    pub fn find() -> Option<Self> {
        have_program("chromium").then(|| Self(TempDir::new().unwrap()))
    }

    /// Asserts that `page` fits a phone, is legible in light and dark, and holds nothing active.
    pub fn look(&self, page: &Path) -> Seen {
        let folder = self.0.path();
        fs::copy(page, folder.join("page.html")).unwrap();
        // A frame has a width of its own, and takes its colour scheme from its element.
        let frames = ["light", "dark"].map(|scheme| {
            format!("<iframe src=page.html width={PHONE_WIDTH} height=9000 style=color-scheme:{scheme}></iframe>")
        });
        let probe = include_str!("probe.js");
        let harness = format!(
            "<!DOCTYPE html><meta charset=utf-8>{}<script>{probe}</script>",
            frames.concat()
        );
        fs::write(folder.join("harness.html"), harness).unwrap();

        let mut chromium = Command::new("chromium");
        chromium
            .args([
                "--headless",
                "--disable-gpu",
                "--no-first-run",
                "--allow-file-access-from-files",
            ])
            .args([
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
            ])
            .args(
                rustix::process::geteuid()
                    .is_root()
                    .then_some("--no-sandbox"),
            )
            .arg(format!(
                "--user-data-dir={}",
                folder.join("profile").display()
            ))
            .arg("--dump-dom")
            .arg(folder.join("harness.html"));
        let dom = finish(&mut chromium).success().stdout;
        let json = dom
            .split_once("<xmp>")
            .and_then(|(_, rest)| rest.rsplit_once("</xmp>"));
        let [light, dark]: [Value; 2] = serde_json::from_str(json.expect(&dom).0).unwrap();

        for seen in [&light, &dark] {
            assert_eq!(seen["active"], 0, "{page:?} has scripts or outside content");
            assert_eq!(seen["width"], PHONE_WIDTH, "{page:?} is wider than a phone");
            assert!(
                seen["contrast"].as_f64() >= Some(4.5),
                "{page:?} has a contrast of {}",
                seen["contrast"]
            );
        }
        assert!(
            light["brightness"].as_f64() > Some(0.8) && dark["brightness"].as_f64() < Some(0.1)
        );
        Seen {
            text: light["text"].as_str().unwrap().to_owned(),
            dots: light["dots"].as_u64().unwrap(),
        }
    }
}
