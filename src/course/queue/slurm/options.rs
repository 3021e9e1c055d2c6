//! Joins podium's flags for sbatch with the course's `options`. sbatch lets a later flag override an
//! earlier one of the same name, but refuses some pairs of different names.

use std::env;

use crate::config::SlurmSpec;
use crate::judge::Needs;

/// Each of podium's flags, with the course's flags that take its place.
const RIVALS: [(&str, &[&str]); 4] = [
    ("--exclusive", &["--oversubscribe"]),
    ("--mem", &["--mem-per-cpu", "--mem-per-gpu"]),
    ("--gres", GPU_REQUESTS),
    ("--ntasks", &["--ntasks-per-gpu", "--ntasks-per-node"]),
];
const GPU_REQUESTS: &[&str] = &[
    "--gres",
    "--gpus",
    "--gpus-per-node",
    "--gpus-per-socket",
    "--gpus-per-task",
];
/// sbatch refuses these in a job without a GPU.
const PER_GPU: [&str; 3] = ["--mem-per-gpu", "--cpus-per-gpu", "--ntasks-per-gpu"];
/// These give way when a program's `nodes` says how large the job is.
const JOB_SIZES: [&str; 2] = ["--nodes", "--ntasks"];
const ALIASES: [(&str, &str); 6] = [
    ("-N", "--nodes"),
    ("-n", "--ntasks"),
    ("-M", "--clusters"),
    ("--cluster", "--clusters"),
    ("-G", "--gpus"),
    ("-s", "--oversubscribe"),
];

/// A flag's long name, and the words that spell it and its value.
struct Flag<'a> {
    name: &'a str,
    words: &'a [String],
    value: Option<&'a str>,
}

fn flags(options: &[String]) -> impl Iterator<Item = Flag<'_>> {
    let groups = options.chunk_by(|_, next| !next.starts_with('-'));
    groups.map(|words| {
        let first = words[0].as_str();
        let (name, joined) = match first.starts_with("--") {
            true => first.split_once('='),
            false => first.split_at_checked(2),
        }
        .unwrap_or((first, ""));
        let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
        let value = Some(joined).filter(|value| !value.is_empty());
        Flag {
            name: alias.map_or(name, |(_, long)| long),
            words,
            value: value.or(words.get(1).map(String::as_str)),
        }
    })
}

/// The flags that say what each task is to get.
pub fn for_task(spec: &SlurmSpec, minutes: usize, needs: Needs) -> Vec<String> {
    let Needs {
        gpu: needs_gpu,
        nodes,
    } = needs;
    let mut own = Vec::from(
        [
            "--exclusive",
            &format!("--nodes={nodes}"),
            &format!("--ntasks={nodes}"),
            "--mem=0",
            "--export=ALL",
        ]
        .map(String::from),
    );
    own.push(format!("--time={minutes}"));
    // After the loss of a node, podium sends the submissions again sooner than Slurm would.
    own.extend((nodes > 1).then(|| "--no-requeue".to_owned()));
    own.extend(
        spec.partition
            .iter()
            .map(|name| format!("--partition={name}")),
    );
    own.extend((needs_gpu && !spec.gres.is_empty()).then(|| format!("--gres={}", spec.gres)));

    let has_gpu = needs_gpu || flags(&spec.options).any(|flag| GPU_REQUESTS.contains(&flag.name));
    let theirs = flags(&spec.options).filter(|flag| has_gpu || !PER_GPU.contains(&flag.name));
    let theirs =
        Vec::from_iter(theirs.filter(|flag| nodes == 1 || !JOB_SIZES.contains(&flag.name)));
    let is_replaced = |name: &str| {
        let rivals = RIVALS.iter().find(|(own, _)| *own == name);
        rivals.is_some_and(|(_, rivals)| theirs.iter().any(|flag| rivals.contains(&flag.name)))
    };
    let is_omitted = |name: &str| flags(&spec.omit).any(|flag| flag.name == name);
    let kept = flags(&own).filter(|flag| !is_replaced(flag.name) && !is_omitted(flag.name));
    let words = kept
        .map(|flag| flag.words)
        .chain(theirs.iter().map(|flag| flag.words));
    words.flatten().cloned().collect()
}

/// The clusters that sbatch sends jobs to, unless that is just the local one.
pub fn clusters(spec: &SlurmSpec) -> Option<String> {
    let given = flags(&spec.options)
        .filter(|flag| flag.name == "--clusters")
        .last();
    let inherited = || {
        let mut variables = ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"].into_iter();
        variables.find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
    };
    given
        .and_then(|flag| flag.value)
        .map(String::from)
        .or_else(inherited)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(settings: &str) -> SlurmSpec {
        toml::from_str(settings).unwrap()
    }

    #[test]
    fn a_courses_flag_takes_the_place_of_one_that_it_clashes_with() {
        for (settings, needs_gpu, gone, present) in [
            (
                "options = '--mem-per-cpu=2G'",
                false,
                "--mem=",
                "--mem-per-cpu=2G",
            ),
            (
                "options = '--mem-per-gpu 8G'",
                true,
                "--mem=",
                "--gres=gpu:1 --mem-per-gpu 8G",
            ),
            ("options = '--mem-per-gpu 8G'", false, "8G", "--mem=0"),
            (
                "options = '-G1 --mem-per-gpu=8G'",
                false,
                "--mem=",
                "-G1 --mem-per-gpu=8G",
            ),
            (
                "options = '--oversubscribe'",
                false,
                "--exclusive",
                "--oversubscribe",
            ),
            (
                "options = '-A course -s'",
                false,
                "--exclusive",
                "-A course -s",
            ),
            (
                "options = '--gpus-per-node=a100:1'",
                true,
                "--gres",
                "--gpus-per-node=a100:1",
            ),
            ("options = '-G 1'", true, "--gres", "--mem=0"),
            ("omit = '--exclusive --mem'", true, "--mem", "--gres=gpu:1"),
            (
                "options = '--mem-bind=local'",
                false,
                "--gres",
                "--exclusive --nodes=1 --ntasks=1 --mem=0",
            ),
        ] {
            let line = for_task(
                &spec(settings),
                5,
                Needs {
                    gpu: needs_gpu,
                    nodes: 1,
                },
            )
            .join(" ");
            assert!(
                !line.contains(gone) && line.contains(present),
                "{settings}: {line}"
            );
        }
    }

    #[test]
    fn a_programs_nodes_decide_the_size_of_its_job() {
        let needs = Needs {
            gpu: false,
            nodes: 3,
        };
        let line = for_task(&spec("options = '-N 1 --ntasks=1 -A course'"), 5, needs).join(" ");
        assert!(
            line.contains("--nodes=3 --ntasks=3") && line.ends_with("--no-requeue -A course"),
            "{line}"
        );
    }

    #[test]
    fn the_clusters_are_found_in_each_spelling() {
        for options in [
            "--clusters=a,b",
            "--clusters a,b",
            "--cluster=a,b",
            "-Ma,b",
            "-M c -A x -M a,b",
        ] {
            let found = clusters(&spec(&format!("options = '{options}'")));
            assert_eq!(found.as_deref(), Some("a,b"), "{options}");
        }
    }
}
