//! The compilers that a project's own build files ask for, beside those of its toolchain.

use std::collections::BTreeSet;

use super::Source;
use super::choice::is_build_file;
use crate::config::Config;
use crate::support::text;

/// Each may have a version after it, as in `gcc-13`.
pub(super) const COMPILERS: &str = "cc c++ gcc g++ gfortran clang clang++ flang icc icpc ifort icx icpx ifx \
    nvcc nvc nvc++ nvfortran pgcc pgc++ mpicc mpicxx mpic++ mpif90 mpifort mpiicc mpiicpc";

pub fn named_compilers(config: &Config, source: &Source) -> BTreeSet<String> {
    let build_files = (source.files.iter()).filter(|(path, _)| is_build_file(config, path));
    build_files
        .flat_map(|(_, bytes)| compilers_in(&text::decode(bytes)))
        .collect()
}

/// The one of the `absent` compilers that a failed build's `output` complains of.
pub fn missed_by<'a>(output: &str, absent: &'a BTreeSet<String>) -> Option<&'a String> {
    let is_complaint = ["not found", "No such file"].map(|words| output.contains(words));
    let named = compilers_in(output);
    (absent.iter()).find(|name| is_complaint.contains(&true) && named.contains(name))
}

fn compilers_in(text: &str) -> Vec<String> {
    let is_compiler = |word: &&str| {
        let name = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let name = name.strip_suffix('-').unwrap_or(word);
        COMPILERS.split(' ').any(|known| known == name)
    };
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"+-_.".contains(letter));
    words.filter(is_compiler).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_is_a_whole_word_with_or_without_a_version() {
        let makefile = "CC=gcc-13\nCXX := /opt/bin/clang++ -lgcc\nFC=mpif90\na: a.cc gcc-flags.mk";
        assert_eq!(compilers_in(makefile), ["gcc-13", "clang++", "mpif90"]);
    }
}
