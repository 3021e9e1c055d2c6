//! A cargo project's dependencies. They are fetched outside the sandbox, which has no network, by
//! a manifest of our own, so that nothing a student wrote is ever run or fetched unconfined.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toml::{Table, Value};

use super::{BuildFailure, Source, Tools};
use crate::runner::{self, Ending, Process};
use crate::support::cache;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};
use crate::support::files::{self, Scratch};
use crate::support::text::quote;

const MANIFEST: &str = "Cargo.toml";
const FETCH_LIMIT: Duration = Duration::from_secs(300);

/// Returns a folder of crates whose `config.toml` points cargo at them.
pub fn vendor(
    source: &mut Source,
    allowed: &[String],
    tools: &Tools,
) -> Result<PathBuf, BuildFailure> {
    let text = source
        .files
        .get(Path::new(MANIFEST))
        .map(|bytes| String::from_utf8_lossy(bytes));
    let text = text.ok_or_else(|| BuildFailure::rejected("a cargo project needs a Cargo.toml"))?;
    let mut manifest: Table = text
        .trim_start_matches('\u{feff}')
        .parse()
        .map_err(|error| BuildFailure::rejected(format!("{MANIFEST}: {error}")))?;
    let wanted = registry_dependencies(&manifest, allowed)
        .map_err(|cause| BuildFailure::rejected(format!("{MANIFEST}: {cause}")))?;

    // Cargo would want these, and whatever versions the lock file pins, to be there as well.
    if manifest.remove("dev-dependencies").is_some() {
        source
            .files
            .insert(MANIFEST.into(), manifest.to_string().into_bytes());
    }
    source.files.remove(Path::new("Cargo.lock"));

    let wanted = wanted.to_string();
    let folder = cache::folder("crates")?.join(ContentHash::default().with(&wanted).key());
    if !folder.join("config.toml").is_file() {
        fetch(&wanted, &folder, tools)?;
    }
    cache::mark_used(&folder);
    Ok(folder)
}

/// A `[dependencies]` table with only the names, versions and features of allowed crates.
fn registry_dependencies(manifest: &Table, allowed: &[String]) -> Result<Table, String> {
    let platforms = manifest
        .get("target")
        .and_then(Value::as_table)
        .into_iter()
        .flat_map(Table::values);
    let scopes = platforms.filter_map(Value::as_table).chain([manifest]);
    let lists =
        scopes.flat_map(|scope| ["dependencies", "build-dependencies"].map(|key| scope.get(key)));
    let mut wanted = Table::new();
    for (key, value) in lists.flatten().filter_map(Value::as_table).flatten() {
        let name = value.get("package").and_then(Value::as_str).unwrap_or(key);
        if value.get("path").is_some() {
            continue;
        } else if !allowed.iter().any(|allowed| allowed == name) {
            return Err(format!(
                "the crate {} is not allowed; the course allows: {}",
                quote(name),
                allowed.join(", ")
            ));
        } else if ["git", "registry", "registry-index"]
            .iter()
            .any(|key| value.get(key).is_some())
        {
            return Err(format!(
                "the crate {} must come from cargo's default registry",
                quote(name)
            ));
        }
        let version = value
            .as_str()
            .or_else(|| value.get("version")?.as_str())
            .unwrap_or("*");
        let mut plain = Table::from_iter([("version".to_owned(), version.into())]);
        plain.extend(
            value
                .get("features")
                .map(|features| ("features".to_owned(), features.clone())),
        );
        wanted.insert(name.to_owned(), plain.into());
    }
    Ok(Table::from_iter([(
        "dependencies".to_owned(),
        wanted.into(),
    )]))
}

fn fetch(dependencies: &str, folder: &Path, tools: &Tools) -> Result<(), BuildFailure> {
    let scratch = Scratch::inside(&cache::folder("crates")?)?;
    let (manifest, fetched) = (
        scratch.path().join(MANIFEST),
        scratch.path().join("fetched"),
    );
    let package = "[package]\nname = \"wanted\"\nedition = \"2021\"\n[lib]\npath = \"none.rs\"\n[workspace]\n";
    let crates = Value::from(folder.join("crates").to_string_lossy().as_ref());
    let config = format!(
        "[source.crates-io]\nreplace-with = \"podium\"\n[source.podium]\ndirectory = {crates}\n"
    );
    fs::create_dir_all(fetched.join("crates"))
        .and_then(|()| fs::write(&manifest, format!("{package}{dependencies}")))
        .and_then(|()| fs::write(fetched.join("config.toml"), config))
        .cannot("prepare to fetch crates")?;

    let cargo = tools
        .programs()
        .iter()
        .find(|program| program.ends_with("cargo"));
    let cargo = cargo
        .ok_or_else(|| Error::input("a toolchain with `crates` needs \"cargo\" in its `needs`"))?;
    let arguments = [
        "vendor",
        "--quiet",
        "--respect-source-config",
        "--manifest-path",
    ]
    .map(Path::new);
    let words = [cargo.as_path()]
        .into_iter()
        .chain(arguments)
        .map(Path::to_owned)
        .chain([manifest, fetched.join("crates")]);
    let run = runner::run(&Process::trusted(
        words
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        FETCH_LIMIT,
    ))?;
    if run.ending != Ending::Exited(0) {
        let said = run.stderr.shown(12);
        return Err(
            match said.contains("failed to select a version") || said.contains("failed to parse") {
                true => BuildFailure::Rejected {
                    cause: "its dependencies cannot be resolved".to_owned(),
                    output: said,
                },
                false => Error::failure(format_args!(
                    "cargo could not fetch the project's crates:\n{said}"
                ))
                .into(),
            },
        );
    }
    files::share(&fetched).cannot("make fetched crates readable")?;
    // Another podium may have won the race, with the same crates.
    if fs::rename(&fetched, folder).is_err() && !folder.join("config.toml").is_file() {
        files::remove_all(folder);
        fs::rename(&fetched, folder).cannot("keep fetched crates")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    #[test]
    fn a_damaged_manifest_asks_for_nothing_but_allowed_crates() {
        let seed = "[package]\nname = 'a'\n[dependencies]\nrayon = '1'\nown = { path = 'own' }\n\
            [target.'cfg(unix)'.build-dependencies]\nr = { package = 'rand', version = '0.9', features = ['std'] }\n";
        let allowed = ["rayon", "rand"].map(String::from);
        feed_damaged(&[seed], 2000, |bytes| {
            let manifest = String::from_utf8_lossy(bytes).parse::<Table>().ok();
            let Some(Ok(wanted)) = manifest.map(|read| registry_dependencies(&read, &allowed))
            else {
                return false;
            };
            for (name, settings) in wanted["dependencies"].as_table().unwrap() {
                let mut keys = settings.as_table().unwrap().keys();
                assert!(
                    allowed.contains(name) && keys.all(|key| key == "version" || key == "features")
                );
            }
            true
        });
    }
}
