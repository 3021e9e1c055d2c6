//! Reads just enough of Fortran to find the order in which its files compile.

use std::collections::BTreeSet;
use std::path::Path;

const EXTENSIONS: [&str; 7] = ["f90", "f95", "f03", "f08", "f", "for", "ftn"];

pub fn is_fortran(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (EXTENSIONS.iter()).any(|known| extension.eq_ignore_ascii_case(known))
}

/// What one file needs and gives. The names of modules are in lower case.
#[derive(Default)]
pub struct Unit {
    pub defines: BTreeSet<String>,
    pub uses: BTreeSet<String>,
    pub includes: Vec<String>,
}

impl Unit {
    pub fn of(code: &[u8]) -> Self {
        let (text, mut unit) = (String::from_utf8_lossy(code), Self::default());
        let statements = (text.trim_start_matches('\u{feff}').lines())
            .flat_map(|line| line.split('!').next().unwrap_or_default().split(';'));
        for statement in statements {
            let lower = statement.to_lowercase();
            let words = lower.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            match Vec::from_iter(words.filter(|word| !word.is_empty()))[..] {
                ["module", name] => unit.defines.extend([name.to_owned()]),
                ["use", "intrinsic" | "non_intrinsic", name, ..] | ["use", name, ..] => {
                    unit.uses.insert(name.to_owned());
                }
                ["submodule", ref parents @ .., name] => {
                    unit.uses.extend(parents.iter().map(|&name| name.into()));
                    unit.defines.insert(name.to_owned());
                }
                ["include", ..] => {
                    (unit.includes).extend(
                        statement
                            .split(['"', '\'', '<', '>'])
                            .nth(1)
                            .map(String::from),
                    );
                }
                _ => {}
            }
        }
        unit
    }

    pub fn has_mpi(&self) -> bool {
        ["mpi", "mpi_f08"]
            .iter()
            .any(|name| self.uses.contains(*name))
            || self.includes.iter().any(|name| name == "mpif.h")
    }
}

/// Puts each file after those whose modules it uses. Files in a cycle keep their order.
pub fn in_order<T>(mut waiting: Vec<(T, Unit)>) -> Vec<T> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let unbuilt =
            BTreeSet::from_iter(waiting.iter().flat_map(|(_, unit)| unit.defines.clone()));
        let is_ready = |(_, unit): &(T, Unit)| {
            (unit.uses.difference(&unit.defines)).all(|name| !unbuilt.contains(name))
        };
        let is_cycle = !waiting.iter().any(is_ready);
        let ready = waiting.extract_if(.., |file| is_cycle || is_ready(file));
        ordered.extend(ready.map(|(file, _)| file));
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_comes_before_its_users() {
        let files = [
            ("a", "program p\r\n  USE Grid, only: n ! use z\r\n"),
            ("b", "submodule (grid) parts\nuse, non_intrinsic :: kinds"),
            (
                "c",
                "MODULE grid; use kinds\nmodule procedure f\nend module grid",
            ),
            ("d", "\u{feff}module kinds\nuse, intrinsic :: iso_c_binding"),
            ("e", "module e\nuse f"),
            ("f", "module f\nuse e"),
        ];
        let units = files.map(|(name, code)| (name, Unit::of(code.as_bytes())));
        assert_eq!(in_order(units.into()), ["d", "c", "a", "b", "e", "f"]);
    }
}
