//! Finds one program in a hand-in that holds several.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::hand_in::{has_main, includes};
use super::source::is_compiled;
use super::{Source, c_code, detect, fortran};
use crate::config::{BuildTool, Config, FilePattern, GpuUse, ProgramChoice, Toolchain};
use crate::support::text::{self, quote};

/// Makefiles have these targets for other things than building one program.
const CHORES: &str =
    "all clean distclean cleanall debug help install run test tests check default release dist";
const LISTED: usize = 12;
/// How `describe_programs` starts.
pub const SEVERAL_PROGRAMS: &str = "it holds several programs";

/// What is left of a hand-in once a program is chosen.
pub struct Chosen {
    pub source: Source,
    /// What make or CMake must build.
    pub target: Option<String>,
}

/// `toolchain` is the name of the one that will build it, if that is known. The sources in `shared`
/// belong to every program. The error says what the hand-in lacks.
pub fn choose_program(
    config: &Config,
    mut source: Source,
    choice: &ProgramChoice,
    toolchain: Option<&str>,
    shared: &[PathBuf],
) -> Result<Chosen, String> {
    let given = toolchain.and_then(|name| config.toolchains.get(name));
    let (mut target, has_targets) = (
        choice.target.clone(),
        given
            .map_or_else(|| build_tool(config, &source), Toolchain::build_tool)
            .is_some(),
    );
    let names_source = |name: &str| given.is_none() && is_source(config, Path::new(name));
    if let Some(name) = target.take_if(|name| !has_targets || names_source(name)) {
        source = named_program(config, source, &name)?;
    }
    if let Some(patterns) = &choice.files {
        // A build file describes other programs too, and must not decide the toolchain.
        source
            .files
            .retain(|path, _| given.is_some() || target.is_some() || !is_build_file(config, path));
        keep_matching(config, &mut source, patterns, shared)?;
    }
    if let Some(name) = toolchain.filter(|_| given.is_some_and(|own| own.builds_with("{sources}")))
    {
        source = only_program_for(config, &source, name).unwrap_or(source);
    }
    Ok(Chosen { source, target })
}

/// Says which programs `source` holds, if there are several to choose from.
pub fn describe_programs(config: &Config, source: &Source) -> Option<String> {
    let mains = mains(config, source);
    let build_files = || {
        source
            .files
            .iter()
            .filter(|(path, _)| is_build_file(config, path))
    };
    let texts = build_files()
        .filter(|(path, _)| path.iter().count() == 1)
        .map(|(_, bytes)| text::decode(bytes).into_owned());
    let mut names: BTreeSet<String> = match build_tool(config, source) {
        Some(BuildTool::Make) => texts.flat_map(|text| make_targets(&text)).collect(),
        Some(BuildTool::Cmake) => texts.flat_map(|text| cmake_targets(&text)).collect(),
        None => (mains.iter().map(|main| {
            own_folder(main, &mains)
                .unwrap_or(main)
                .display()
                .to_string()
        }))
        .collect(),
    };
    // Targets such as `$(PROGRAMS)` name nothing, but make's programs are mostly called after their sources.
    if names.is_empty() {
        names.extend(
            mains
                .iter()
                .filter_map(|main| Some(main.file_stem()?.to_string_lossy().into_owned())),
        );
    }
    let shown = Vec::from_iter(names.iter().take(LISTED).map(quote)).join(", ");
    let more = if names.len() > LISTED {
        " and more"
    } else {
        ""
    };
    (names.len() > 1).then(|| format!("{SEVERAL_PROGRAMS}: {shown}{more}"))
}

/// The tool that would build `source` if nobody chose a toolchain.
fn build_tool(config: &Config, source: &Source) -> Option<BuildTool> {
    detect(config, source)?.1.build_tool()
}

/// The toolchain for one target of a project, which may need less than the whole project does.
/// `recipe` is make's commands for that target, or its calls in CMakeLists.txt.
pub fn toolchain_for_recipe<'a>(
    config: &'a Config,
    source: &Source,
    tool: BuildTool,
    recipe: &str,
) -> Option<&'a str> {
    let words = recipe.split(|letter: char| letter.is_whitespace() || "();\"'".contains(letter));
    let words = Vec::from_iter(words.map(|word| word.rsplit('/').next().unwrap_or(word)));
    let uses_cuda = words
        .iter()
        .any(|word| *word == "nvcc" || word.ends_with(".cu"));
    let is_mpis = |word: &&str| {
        [
            "mpicc", "mpiCC", "mpicxx", "mpic++", "mpif", "mpii", "-lmpi", "libmpi", "MPI::",
            "${MPI_",
        ]
        .iter()
        .any(|start| word.starts_with(start))
            && !word.ends_with(".o")
    };
    // CMake may link every target with MPI in one call, which the recipe lacks.
    let includes_mpi = |(path, code): (&PathBuf, &Vec<u8>)| {
        tool == BuildTool::Cmake
            && words.contains(&name_of(path))
            && includes(&c_code::blanked(code), "mpi.h")
    };
    let uses_mpi = words.iter().any(is_mpis) || source.files.iter().any(includes_mpi);
    let fits = |(_, own): &(_, &Toolchain)| {
        own.build_tool() == Some(tool)
            && !own.detect.files.is_empty()
            && (own.gpu == GpuUse::Required) == uses_cuda
            && own.mpi == (uses_mpi && !uses_cuda)
    };
    let best = config
        .toolchains
        .iter()
        .filter(fits)
        .max_by_key(|(_, own)| own.detect.priority);
    best.map(|(name, _)| name.as_str())
}

/// The calls in a project's CMake files that are about `target`. `None` if it is named by a variable.
pub fn cmake_recipe(source: &Source, target: &str) -> Option<String> {
    let lists = source
        .files
        .iter()
        .filter(|(path, _)| path.ends_with("CMakeLists.txt"));
    let calls = lists.flat_map(|(_, bytes)| cmake_calls(&text::decode(bytes)));
    let own = Vec::from_iter(
        calls
            .map(|(_, words)| words)
            .filter(|words| words.split_whitespace().next() == Some(target)),
    );
    (!own.is_empty()).then(|| own.join("\n"))
}

fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

pub(super) fn is_build_file(config: &Config, path: &Path) -> bool {
    (config.toolchains.values().flat_map(|own| &own.detect.files)).any(|name| name == name_of(path))
}

/// Whether some toolchain would hand this file to its compiler.
fn is_source(config: &Config, path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (config.toolchains.values().flat_map(|own| &own.sources))
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// The sources in which a program starts. Any Python file may be one.
pub fn mains(config: &Config, source: &Source) -> Vec<PathBuf> {
    let starts = |path: &Path, code: &[u8]| match path.extension() {
        Some(extension) if extension == "py" => memchr::memmem::find(code, b"__main__").is_some(),
        _ if fortran::is_fortran(path) => text::decode(code)
            .lines()
            .any(|line| line.trim_start().to_lowercase().starts_with("program ")),
        _ => has_main(&c_code::blanked(code)),
    };
    let found = source
        .files
        .iter()
        .filter(|(path, code)| is_source(config, path) && starts(path, code));
    found.map(|(path, _)| path.clone()).collect()
}

/// The top folder of `main`, if no other of `mains` lies in it.
fn own_folder<'a>(main: &'a Path, mains: &[PathBuf]) -> Option<&'a Path> {
    let top = Path::new(main.iter().next()?);
    (top != main && mains.iter().filter(|other| other.starts_with(top)).count() == 1).then_some(top)
}

/// The project in `folder`. That may lie deeper, as when a report lies beside the folder with the code.
pub fn in_folder(source: Source, folder: &str) -> Result<Source, String> {
    let folders = source
        .files
        .keys()
        .flat_map(|path| path.ancestors().skip(1));
    let found = BTreeSet::from_iter(folders.filter(|own| own.ends_with(folder)));
    let place = match found.first() {
        Some(only) if found.len() == 1 => only.to_path_buf(),
        _ => PathBuf::from(folder),
    };
    let inside = |(path, bytes): (PathBuf, _)| {
        let rest = path
            .strip_prefix(&place)
            .ok()
            .filter(|rest| rest.iter().count() > 0)?;
        Some((rest.to_owned(), bytes))
    };
    let files = source.files.into_iter().filter_map(inside).collect();
    Some(Source { files, ..source })
        .filter(|source| !source.files.is_empty())
        .ok_or_else(|| format!("it has no folder {}", quote(folder)))
}

/// Drops the sources that `is_kept` does not want, and their headers, unless a kept file needs them.
/// Another program's header could otherwise decide the toolchain.
fn keep_sources(config: &Config, source: &mut Source, is_kept: impl Fn(&Path) -> bool) {
    let (mut kept, mut dropped): (Vec<_>, Vec<_>) = source
        .files
        .iter()
        .partition(|(path, _)| !is_source(config, path) || is_kept(path));
    let is_header = |path: &Path| is_compiled(path) && !is_source(config, path);
    while let Some(index) = kept.iter().position(|(path, _)| {
        is_header(path)
            && dropped
                .iter()
                .any(|(_, code)| includes(code, name_of(path)))
    }) {
        dropped.push(kept.swap_remove(index));
    }
    let is_code = |path: &Path| super::is_code(path) || is_source(config, path);
    let needs = |(own, code): &(&PathBuf, &Vec<u8>), path: &Path| match is_build_file(config, own) {
        true if is_header(path) => memchr::memmem::find(code, name_of(path).as_bytes()).is_some(),
        _ => is_code(own) && includes(code, name_of(path)),
    };
    while let Some(index) =
        (dropped.iter()).position(|(path, _)| kept.iter().any(|own| needs(own, path)))
    {
        kept.push(dropped.swap_remove(index));
    }
    let dropped = BTreeSet::from_iter(dropped.into_iter().map(|(path, _)| path.clone()));
    source.files.retain(|path, _| !dropped.contains(path));
}

fn keep_matching(
    config: &Config,
    source: &mut Source,
    patterns: &[FilePattern],
    shared: &[PathBuf],
) -> Result<(), String> {
    let matches = |path: &Path| {
        patterns
            .iter()
            .any(|pattern| pattern.matches(&path.to_string_lossy()))
    };
    if !source
        .files
        .keys()
        .any(|path| is_source(config, path) && matches(path))
    {
        let wanted = Vec::from_iter(patterns.iter().map(|pattern| quote(pattern.as_str())));
        return Err(format!(
            "it has no source file that matches {}",
            wanted.join(" or ")
        ));
    }
    keep_sources(config, source, |path| {
        matches(path) || shared.iter().any(|own| own == path)
    });
    Ok(())
}

/// `source` without the other programs: their `main`s, their own folders, and CUDA unless `main`
/// may use it.
fn program_at(config: &Config, source: &Source, main: &Path, mains: &[PathBuf]) -> Source {
    let others = Vec::from_iter(mains.iter().filter(|other| *other != main));
    let is_theirs = |path: &Path| {
        others.iter().any(|other| {
            path == *other || own_folder(other, mains).is_some_and(|top| path.starts_with(top))
        })
    };
    let is_cuda = |path: &Path| path.extension().is_some_and(|extension| extension == "cu");
    let lacks_cuda = !is_cuda(main) && others.iter().any(|other| is_cuda(other));
    let mut own = source.clone();
    own.files.retain(|path, _| !is_build_file(config, path));
    keep_sources(config, &mut own, |path| {
        !(is_theirs(path) || lacks_cuda && is_cuda(path))
    });
    own
}

/// The folder called `name`, or the program whose `main` is in a file of that name.
fn named_program(config: &Config, source: Source, name: &str) -> Result<Source, String> {
    let mains = mains(config, &source);
    let is_named = |path: &&PathBuf| is_source_of_target(path, name);
    match Vec::from_iter(mains.iter().filter(is_named))[..] {
        [main] => Ok(program_at(config, &source, main, &mains)),
        _ => {
            let known = describe_programs(config, &source).map(|known| format!("; {known}"));
            in_folder(source, name).map_err(|_| {
                format!(
                    "{} does not name one of its programs{}",
                    quote(name),
                    known.unwrap_or_default()
                )
            })
        }
    }
}

/// A target is mostly called after its source file.
pub fn is_source_of_target(path: &Path, target: &str) -> bool {
    let wanted = target.trim_start_matches("./");
    path.ends_with(wanted) || path.with_extension("").ends_with(wanted)
}

/// Of several programs, the one that is written for the toolchain `name`.
fn only_program_for(config: &Config, source: &Source, name: &str) -> Option<Source> {
    let mains = Some(mains(config, source)).filter(|mains| (2..=LISTED).contains(&mains.len()))?;
    // A toolchain that compiles only one of them has nothing to choose.
    let compiled = source.with_extensions(&config.toolchains[name].sources);
    compiled.filter(|(path, _)| mains.contains(path)).nth(1)?;
    let programs = mains
        .iter()
        .map(|main| program_at(config, source, main, &mains));
    let mut fitting =
        programs.filter(|own| detect(config, own).is_some_and(|(found, _)| found == name));
    fitting.next().filter(|_| fitting.next().is_none())
}

/// On a Cray, `cc` and `CC` are MPI's compilers, and Makefiles from there say so. These settings
/// for make put the usual ones in their place.
pub fn mpi_compilers(source: &Source) -> Vec<String> {
    let is_makefile = |path: &Path| {
        ["Makefile", "makefile", "GNUmakefile"]
            .iter()
            .any(|name| path == Path::new(name))
    };
    let texts = Vec::from_iter(
        source
            .files
            .iter()
            .filter(|(path, _)| is_makefile(path))
            .map(|(_, bytes)| text::decode(bytes)),
    );
    let setting = |line: &str| {
        let (name, value) = line.split('#').next()?.split_once('=')?;
        let name = Some(name.trim_matches([' ', ':', '?'])).filter(|name| {
            name.starts_with("MPI")
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_uppercase() || letter == '_')
        })?;
        let (_, usual) = [("cc", "mpicc"), ("CC", "mpicxx"), ("ftn", "mpif90")]
            .into_iter()
            .find(|(cray, _)| *cray == value.trim())?;
        Some(format!("{name}={usual}"))
    };
    texts
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(setting)
        .collect()
}

/// The names before a `:` that may be programs.
fn make_targets(makefile: &str) -> Vec<String> {
    let rules = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']));
    let heads = rules
        .filter_map(|line| line.split_once(':'))
        .filter(|(head, rest)| !head.contains('=') && !rest.starts_with('='));
    let is_program = |name: &&str| {
        !name.contains(['.', '%', '$', ')']) && !CHORES.split(' ').any(|chore| chore == *name)
    };
    heads
        .flat_map(|(head, _)| head.split_whitespace().filter(is_program))
        .map(str::to_owned)
        .collect()
}

fn cmake_targets(list: &str) -> Vec<String> {
    let calls = cmake_calls(list)
        .into_iter()
        .filter(|(command, _)| command == "add_executable");
    calls
        .filter_map(|(_, words)| Some(words.split_whitespace().next()?.to_owned()))
        .collect()
}

/// Each command in lower case, with the text between its brackets.
fn cmake_calls(list: &str) -> Vec<(String, String)> {
    let code = Vec::from_iter(
        list.lines()
            .map(|line| line.split('#').next().unwrap_or_default()),
    )
    .join("\n");
    let call = |text: &str| {
        let (command, words) = text.split_once('(')?;
        Some((command.trim().to_lowercase(), words.to_owned()))
    };
    code.split(')').filter_map(call).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAIN: &str = "int main(void) {}";
    const WITH_MPI: &str = "#include <mpi.h>\nint main(void) {}";

    fn source(files: &[(&str, &str)]) -> Source {
        Source::from_files(files.iter().map(|&(path, text)| (path.into(), text.into())))
    }

    #[test]
    fn a_choice_keeps_its_own_sources_and_what_they_include() {
        let config = Config::defaults().unwrap();
        let whole = source(&[
            (
                "omp.c",
                "#include \"rng.c\"\n#include <omp.h>\nint main(void) {}",
            ),
            ("ranks.c", WITH_MPI),
            ("gpu/main.cu", MAIN),
            ("gpu/kernel.cu", ""),
            ("rng.c", "// main() calls this"),
        ]);
        let files = |pattern: &str| ProgramChoice {
            files: Some(vec![pattern.to_owned().try_into().unwrap()]),
            ..ProgramChoice::default()
        };
        let target = |name: &str| ProgramChoice {
            target: Some(name.into()),
            ..ProgramChoice::default()
        };
        for (choice, toolchain, expected) in [
            (files("omp.*"), None, "omp.c rng.c"),
            (files("gpu/"), None, "gpu/kernel.cu gpu/main.cu"),
            (
                files("*.f90"),
                None,
                "it has no source file that matches `*.f90`",
            ),
            (target("ranks"), None, "ranks.c rng.c"),
            (target("gpu"), None, "kernel.cu main.cu"),
            (
                target("x"),
                None,
                "`x` does not name one of its programs; it holds several programs: `gpu`, `omp.c`, `ranks.c`",
            ),
            (ProgramChoice::default(), Some("mpi"), "ranks.c rng.c"),
            (
                ProgramChoice::default(),
                Some("c"),
                "gpu/kernel.cu gpu/main.cu omp.c ranks.c rng.c",
            ),
        ] {
            let names = |chosen: Chosen| {
                Vec::from_iter(
                    chosen
                        .source
                        .files
                        .keys()
                        .map(|path| path.display().to_string()),
                )
                .join(" ")
            };
            assert_eq!(
                choose_program(&config, whole.clone(), &choice, toolchain, &[])
                    .map_or_else(|cause| cause, names),
                expected
            );
        }
    }

    #[test]
    fn another_programs_header_does_not_decide_the_toolchain() {
        let config = Config::defaults().unwrap();
        let whole = source(&[
            (
                "omp.c",
                "#include \"util.h\"\n#include <omp.h>\nint main(void) {}",
            ),
            (
                "ranks.c",
                "#include \"util.h\"\n#include \"ranks.h\"\nint main(void) {}",
            ),
            ("ranks.h", "#include \"types.h\""),
            ("types.h", "#include <mpi.h>"),
            ("util.h", ""),
            ("Makefile", "ranks: ranks.c ranks.h"),
        ]);
        let by_files = ProgramChoice {
            files: Some(vec!["omp.c".to_owned().try_into().unwrap()]),
            ..ProgramChoice::default()
        };
        let by_target = ProgramChoice {
            target: Some("omp.c".into()),
            ..ProgramChoice::default()
        };
        for (choice, toolchain) in [
            (by_files, None),
            (by_target, None),
            (ProgramChoice::default(), Some("openmp")),
        ] {
            let own = choose_program(&config, whole.clone(), &choice, toolchain, &[])
                .unwrap()
                .source;
            assert!(
                own.files.keys().eq(["omp.c", "util.h"].map(Path::new)),
                "{own:?}"
            );
        }
    }

    #[test]
    fn a_target_gets_the_toolchain_that_its_recipe_needs() {
        let config = Config::defaults().unwrap();
        let list = "link_libraries(MPI::MPI_C)\nADD_EXECUTABLE(one a.c) # (mpi)\nadd_executable(many\n b.c)\nadd_executable(gpu c.cu)";
        let whole = source(&[
            ("CMakeLists.txt", list),
            ("a.c", MAIN),
            ("b.c", WITH_MPI),
            ("c.cu", MAIN),
        ]);
        let toolchain =
            |tool, recipe: &str| toolchain_for_recipe(&config, &whole, tool, recipe).unwrap();
        let found = ["one", "many", "gpu"]
            .map(|name| toolchain(BuildTool::Cmake, &cmake_recipe(&whole, name).unwrap()));
        assert_eq!(found, ["cmake", "cmake-mpi", "cmake-cuda"]);
        let recipes = [
            "gcc -fopenmp b.c -o storms_mpi",
            "/usr/bin/mpicc b.c",
            "cc b.c -lmpi",
            "nvcc c.o",
        ];
        assert_eq!(
            recipes.map(|recipe| toolchain(BuildTool::Make, recipe)),
            ["make", "make-mpi", "make-mpi", "make-cuda"]
        );
    }

    #[test]
    fn only_crays_names_for_the_mpi_compilers_are_replaced() {
        let makefile = "CC=cc\nMPICC = cc # Cray\r\nMPICXX ?= CC\nMPIF90=mpifort\n#MPI_CC=cc\n";
        assert_eq!(
            mpi_compilers(&source(&[("Makefile", makefile)])),
            ["MPICC=mpicc", "MPICXX=mpicxx"]
        );
    }

    #[test]
    fn only_a_makefiles_programs_are_listed() {
        let makefile = "CC := cc\nURL=http://x\n.PHONY: all\nhelp:\n\t@echo a: b\n%.o: %.c\nseq omp: a.o\n$(X): y\nclean:\r\n";
        assert_eq!(make_targets(makefile), ["seq", "omp"]);
    }
}
