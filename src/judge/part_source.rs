//! From a hand-in to what is built for one part: its files with the provided ones, and its toolchain.

use super::context::Judge;
use super::failure::Failure;
use super::results::Verdict;
use crate::config::{BuildTool, Part, Problem, ProgramChoice};
use crate::programs::{
    Author, Chosen, Provided, Source, choose_program, cmake_recipe, detect, in_folder,
    is_written_for, mains, toolchain_for_recipe,
};
use crate::support::error::Result;

/// The program, or why there is none. Each comes with the name of its toolchain.
type Prepared = Result<(Chosen, Option<String>), (Failure, Option<String>)>;

pub fn prepare(
    judge: &Judge,
    (problem, author): (&Problem, Author),
    hand_in: &Source,
    part: &Part,
    remarks: &mut Vec<String>,
) -> Result<Prepared> {
    let (config, provided) = (judge.config, Provided::of(judge.config, problem)?);
    let refused =
        |cause, toolchain| Ok(Err((Failure::new(Verdict::CompileError, cause), toolchain)));
    let chosen = with_provided(provided.as_ref(), author, hand_in.clone(), part, remarks).and_then(
        |source| {
            let shared = provided
                .as_ref()
                .map(Provided::shared_files)
                .unwrap_or_default();
            choose_program(
                config,
                source,
                &part.choice,
                part.toolchain.as_deref(),
                &shared,
            )
        },
    );
    let chosen = match chosen {
        Ok(chosen) => chosen,
        Err(cause) => return refused(cause, part.toolchain.clone()),
    };
    let has_rivals = part.name.is_some() && config.parts(&problem.name, None).len() > 1;
    // Otherwise one sequential program would earn the points of every part.
    if let Some(name) = part
        .toolchain
        .as_ref()
        .filter(|_| has_rivals && part.choice == ProgramChoice::default())
        && !is_written_for(config, &chosen.source, name)
    {
        let cause = format!("it has no program for the toolchain `{name}`");
        return refused(cause, part.toolchain.clone());
    }
    if part.choice.files.is_some()
        && part.choice.target.is_none()
        && provided.as_ref().is_some_and(Provided::has_several_mains)
        && mains(config, &chosen.source).is_empty()
    {
        let cause = "the course provides several files with a `main`, and this part's `files` names none of them";
        return Ok(Err((
            Failure::new(Verdict::Skipped, cause),
            part.toolchain.clone(),
        )));
    }
    let toolchain = match &part.toolchain {
        Some(name) => Some(name.clone()),
        None => match suggested_toolchain(judge, &chosen)? {
            Ok(name) => name,
            Err(failure) => return Ok(Err((failure, None))),
        },
    };
    let is_courses_choice =
        part.name.is_some() && (part.toolchain.is_some() || part.choice.files.is_some());
    let provided = provided.filter(|_| !is_courses_choice);
    let bypass = |name: &str| provided.as_ref()?.bypassed_by(name, &chosen.source);
    let Some(cause) = toolchain.as_deref().and_then(bypass) else {
        return Ok(Ok((chosen, toolchain)));
    };
    match detect(config, &chosen.source).filter(|(name, _)| bypass(name).is_none()) {
        // The toolchain may have been chosen before the course provided these files.
        Some((better, _)) => {
            let cause = format!("{cause}; use `{better}`, or submit or grade it again");
            Ok(Err((Failure::new(Verdict::Skipped, cause), toolchain)))
        }
        None => refused(cause, toolchain),
    }
}

/// The provided files go into the part's folder, unless they have such a folder themselves.
fn with_provided(
    provided: Option<&Provided>,
    author: Author,
    mut source: Source,
    part: &Part,
    remarks: &mut Vec<String>,
) -> Result<Source, String> {
    let mut folder = part.choice.folder.as_deref();
    if let Some(provided) = provided {
        if let Some(folder) = folder.take_if(|folder| !provided.has_folder(folder)) {
            source = in_folder(source, folder)?;
        }
        let whole = provided.lay_over(&source, author);
        (source, *remarks) = (whole.source, whole.remarks);
        whole.refusal.map_or(Ok(()), Err)?;
    }
    match folder {
        Some(folder) => in_folder(source, folder),
        None => Ok(source),
    }
}

/// One target of a project may need less than the whole project does.
fn suggested_toolchain(
    judge: &Judge,
    Chosen { source, target }: &Chosen,
) -> Result<Result<Option<String>, Failure>> {
    let Some((name, whole)) = detect(judge.config, source) else {
        return Ok(Ok(None));
    };
    let Some((target, tool)) = target.as_ref().zip(whole.build_tool()) else {
        return Ok(Ok(Some(name.to_owned())));
    };
    let recipe = match tool {
        BuildTool::Cmake => cmake_recipe(source, target),
        BuildTool::Make => {
            let _machine = judge.share_machine()?;
            match judge.builder()?.make_recipe(source, whole, target) {
                Ok(recipe) => Some(recipe),
                Err(failure) => return Ok(Err(failure.into())),
            }
        }
    };
    let own = recipe.and_then(|recipe| toolchain_for_recipe(judge.config, source, tool, &recipe));
    Ok(Ok(Some(own.unwrap_or(name).to_owned())))
}
