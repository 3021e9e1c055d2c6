//! The default toolchains that podium's first release did not have. A course that was set up
//! without them must judge as it did before.

use toml::de::{DeTable, DeValue};

use super::{Config, Toolchain};

const NAMES: [&str; 8] = [
    "cmake",
    "cmake-mpi",
    "cmake-cuda",
    "fortran",
    "fortran-mpi",
    "python",
    "python-mpi",
    "python-cuda",
];

impl Config {
    /// The course's own toolchains, and the defaults of the first release.
    pub fn established_toolchains(&self) -> impl Iterator<Item = (&String, &Toolchain)> {
        let is_later = |name: &str| NAMES.contains(&name) && !self.detects_itself(name);
        self.toolchains
            .iter()
            .filter(move |(name, _)| !is_later(name))
    }

    /// Whether the course's file says which hand-ins are for this toolchain.
    pub fn detects_itself(&self, toolchain: &str) -> bool {
        let mut conditions = ["files", "extensions", "lines", "imports", "executable"].into_iter();
        conditions.any(|key| self.sets(&["toolchains", toolchain, "detect", key]))
    }
}

/// Where the course defines a whole toolchain under one of these names, the default of that name
/// goes, and with it those that are `like` it.
pub(super) fn give_way(defaults: &mut DeTable, course: &DeTable) {
    let (Some(DeValue::Table(defaults)), Some(own)) = (
        defaults.get_mut("toolchains").map(|table| table.get_mut()),
        table(course, "toolchains"),
    ) else {
        return;
    };
    let is_defined = |name: &str| NAMES.contains(&name) && table(own, name).is_some_and(is_whole);
    for name in NAMES {
        let parent =
            table(defaults, name).and_then(|default| default.get("like")?.get_ref().as_str());
        if is_defined(name) || (parent.is_some_and(is_defined) && !own.contains_key(name)) {
            defaults.remove(name);
        }
    }
}

fn table<'a, 'b>(parent: &'a DeTable<'b>, key: &str) -> Option<&'a DeTable<'b>> {
    parent.get(key)?.get_ref().as_table()
}

/// Whether these keys make a toolchain without the default's, rather than adjust the default.
fn is_whole(keys: &DeTable) -> bool {
    let says = |key: &str, text: &str| {
        let holds = |word: &DeValue| word.as_str().is_some_and(|word| word.contains(text));
        keys.get(key).is_some_and(|value| match value.get_ref() {
            DeValue::Array(words) => words.iter().any(|word| holds(word.get_ref())),
            line => holds(line),
        })
    };
    let has = |key: &str| keys.contains_key(key);
    let builds_on_default = has("interpreter")
        || says("run", "{interpreter}")
        || ["{interpreter}", "{cmake_build}"]
            .iter()
            .any(|word| says("build", word));
    let has_commands = match has("build") {
        true => has("sources") || !says("build", "{sources}"),
        false => has("run") && (has("detect") || has("needs") || !says("run", "mpirun")),
    };
    !builds_on_default && (has("like") || has_commands)
}
