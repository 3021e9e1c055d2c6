//! The scripts that podium adds to a Python project, to choose its main script and to start that.

use super::Source;
use crate::config::Toolchain;

/// In a toolchain's `build`, it stands for the first of `SCRIPTS`, and adds them all.
pub const PLACEHOLDER: &str = "{python_build}";
const SCRIPTS: [&str; 4] = ["podium_build.py", RUNNER, "podium_jit.py", MARK_MODULE];
const RUNNER: &str = "podium_run.py";
const MARK_MODULE: &str = "podium.py";
/// The build script's exit status when the interpreter lacks a library.
pub const LACKS_LIBRARY: i32 = 69;

/// Returns the name of the build script.
pub fn add_scripts(source: &mut Source) -> &'static str {
    for name in SCRIPTS {
        // A student may have called their own program after the judge.
        if name != MARK_MODULE || !source.files.contains_key(std::path::Path::new(name)) {
            source.add_embedded(name);
        }
    }
    SCRIPTS[0]
}

pub fn is_started_by_podium(toolchain: &Toolchain) -> bool {
    (toolchain.run_template().iter()).any(|word| word.ends_with(RUNNER))
}

/// The modules that `code` imports, by their full names. `from a import b` gives `a` and `a.b`.
pub fn imports(code: &str) -> Vec<String> {
    let statements = (code.trim_start_matches('\u{feff}').lines())
        .flat_map(|line| line.split('#').next().unwrap_or_default().split(';'));
    let mut modules = Vec::new();
    for statement in statements.map(str::trim) {
        let first_words = |list: &'_ str| {
            let items = list.split([',', '(', ')']);
            Vec::from_iter(
                items.filter_map(|item| item.split_whitespace().next().map(String::from)),
            )
        };
        if let Some(list) = statement.strip_prefix("import ") {
            modules.extend(first_words(list));
        } else if let Some(rest) = statement.strip_prefix("from ")
            && let Some((package, list)) = rest.split_once(" import")
        {
            let package = package.trim();
            modules.extend((first_words(list).iter()).map(|name| format!("{package}.{name}")));
            modules.push(package.to_owned());
        }
    }
    modules
}
