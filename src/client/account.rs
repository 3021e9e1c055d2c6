//! The server and token for `podium submit`, from its flags or from the saved account.

use std::fs;
use std::io::Write;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use etcetera::{BaseStrategy, choose_base_strategy};
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use crate::support::error::{Context, Error, Result};
use crate::support::text::{self, line_at, quote};

const MAX_BYTES: u64 = 1 << 16;

#[derive(Debug, Serialize, Deserialize)]
pub struct Account {
    /// The address, with its scheme and without a slash at the end.
    pub server: String,
    pub token: String,
}

impl Account {
    /// A missing value comes from the saved account. The saved token is used only for the server
    /// that it was saved with.
    pub fn choose(server: Option<&str>, token: Option<&str>) -> Result<Self> {
        let remembered = match (server, token) {
            (Some(_), Some(_)) => None,
            _ => Self::load_saved()?,
        };
        let server = server.or(remembered.as_ref().map(|account| account.server.as_str()));
        let server = normalise(server.ok_or_else(|| {
            Error::input(
                "name the judge with --server URL; add --remember to save it for next time",
            )
        })?)?;
        let own =
            remembered.filter(|account| normalise(&account.server).is_ok_and(|own| own == server));
        let token = token
            .map(str::to_owned)
            .or(own.map(|account| account.token));
        let token = token.ok_or_else(|| {
            Error::input(format_args!(
                "give your token for {server} with --token or PODIUM_TOKEN"
            ))
        })?;
        let token = token.trim().to_owned();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::input(
                "that is not a token: a token is a single word of letters and digits",
            ));
        }
        Ok(Self { server, token })
    }

    pub fn is_local(&self) -> bool {
        let address = self.server.parse::<Uri>().unwrap_or_default();
        let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|host: IpAddr| host.is_loopback())
    }

    /// Whether others on the network could read the token.
    pub fn is_exposed(&self) -> bool {
        self.server.starts_with("http://") && !self.is_local()
    }

    /// Saves the account in a file that only the user can read, and returns the file's path.
    pub fn remember(&self) -> Result<PathBuf> {
        let path =
            file().ok_or_else(|| Error::input("there is no home folder to save the account in"))?;
        let contents = toml::to_string(self).cannot("save the account")?;
        let folder = path.parent().unwrap_or(&path);
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(folder)?;
            // A temporary file is private from the start.
            let mut partial = tempfile::NamedTempFile::new_in(folder)?;
            partial.write_all(contents.as_bytes())?;
            partial.persist(&path)?;
            Ok(())
        };
        write().map_err(|cause| Error::unwritable(&path, &cause))?;
        Ok(path)
    }

    fn load_saved() -> Result<Option<Self>> {
        let path = file().filter(|path| path.exists());
        path.map(|path| Self::read(&path)).transpose()
    }

    fn read(path: &Path) -> Result<Self> {
        let contents = text::read(path, MAX_BYTES)?;
        toml::from_str(&contents).map_err(|error| {
            let line = line_at(&contents, error.span().map_or(0, |span| span.start));
            Error::at_line(path, line, error.message())
        })
    }
}

fn file() -> Option<PathBuf> {
    let folder = choose_base_strategy().ok()?.config_dir();
    Some(folder.join("podium/account.toml"))
}

/// An address without a scheme gets HTTPS, or HTTP if the server is on this machine.
fn normalise(given: &str) -> Result<String> {
    let refuse = || {
        Error::input(format_args!(
            "{} is not an address like https://judge.example.edu",
            quote(given)
        ))
    };
    let (scheme, rest) = given.trim().split_once("://").unwrap_or(("", given.trim()));
    let address: Uri = format!("https://{rest}").parse().map_err(|_| refuse())?;
    let host = address.authority().map(|host| host.as_str().to_lowercase());
    let host = host.filter(|host| !host.contains('@')).ok_or_else(refuse)?;
    let place = format!("{host}{}", address.path().trim_end_matches('/'));
    let plain = Account {
        server: format!("http://{place}"),
        token: String::new(),
    };
    match scheme.to_lowercase().as_str() {
        "http" => Ok(plain.server),
        "" if plain.is_local() => Ok(plain.server),
        "" | "https" => Ok(format!("https://{place}")),
        _ => Err(refuse()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{feed_damaged, feed_damaged_files};

    #[test]
    fn a_damaged_account_is_read_or_refused_with_a_line() {
        let seed = "server = \"https://judge.example.edu\"\ntoken = \"0123456789abcdef\"\n";
        feed_damaged_files(&[seed], 500, |path| Account::read(path).map(drop));
    }

    /// A remembered token is used only for the address that it was remembered under.
    #[test]
    fn a_damaged_address_is_refused_or_has_one_spelling() {
        feed_damaged(
            &["HTTP://Judge.example.edu:81/a/", "[::1]:8080"],
            2000,
            |bytes| {
                let Ok(address) = normalise(&String::from_utf8_lossy(bytes)) else {
                    return false;
                };
                assert_eq!(normalise(&address).unwrap(), address);
                true
            },
        );
    }

    #[test]
    fn an_address_is_https_unless_it_says_otherwise_or_is_local() {
        for (given, expected) in [
            ("Judge.example.edu/", "https://judge.example.edu"),
            (
                " HTTP://judge.example.edu:81 ",
                "http://judge.example.edu:81",
            ),
            ("127.0.0.1:8080", "http://127.0.0.1:8080"),
            ("[::1]:8080", "http://[::1]:8080"),
            ("localhost.example.edu", "https://localhost.example.edu"),
        ] {
            assert_eq!(normalise(given).unwrap(), expected);
        }
        for given in [
            "",
            "ftp://example.edu",
            "two words",
            "localhost@example.edu",
        ] {
            assert!(normalise(given).is_err(), "{given}");
        }
    }
}
