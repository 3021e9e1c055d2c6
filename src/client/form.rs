//! A submission as `multipart/form-data`, which is what a browser or `curl -F` sends too.

use super::api::Wishes;
use crate::programs::Source;
use crate::support::error::{Error, Result};
use crate::support::secret;

pub struct Form {
    boundary: String,
    body: Vec<u8>,
}

impl Form {
    pub fn of(source: &Source, wishes: &Wishes) -> Result<Self> {
        let mut form = Self {
            boundary: secret::generate()?,
            body: Vec::new(),
        };
        let fields = [
            ("name", Some(source.name.clone())),
            ("queue", Some(wishes.queue.to_string())),
            ("toolchain", wishes.toolchain.clone()),
            ("sanitize", Some(wishes.sanitize.to_string())),
            ("profile", Some(wishes.profile.to_string())),
        ];
        for (name, value) in fields {
            if let Some(value) = value {
                form.part(&format!("name=\"{name}\""), value.as_bytes());
            }
        }
        for (path, bytes) in &source.files {
            let name = Vec::from_iter(path.iter().map(|part| part.to_string_lossy())).join("/");
            if name.contains(|letter: char| letter.is_control() || "\"\\".contains(letter)) {
                let cause =
                    "a name with a quote, backslash or control character cannot be sent; rename it";
                return Err(Error::in_file(path, cause));
            }
            form.part(&format!("name=\"file\"; filename=\"{name}\""), bytes);
        }
        form.body
            .extend(format!("--{}--\r\n", form.boundary).bytes());
        Ok(form)
    }

    fn part(&mut self, disposition: &str, contents: &[u8]) {
        let boundary = &self.boundary;
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n");
        self.body
            .extend([head.as_bytes(), contents, b"\r\n"].concat());
    }

    pub fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }
}
