//! Completes a teardown's flags with those that the last `up` recorded, and refuses flags that contradict them.

use windlass_api::{Arguments, names};
use windlass_component::{event::Direction, run::Recorded};
use windlass_windsor::Context;

use crate::{
    Failure, Files, Result, Workflow,
    connection::Connecting,
    destination,
    frontend::{LoadedFiles, name_of},
    load::{Secrets, report_warnings},
    target, unfinished,
};

/// Loads the files as the last `up` did, and adds what that was given to `files`.
///
/// They are first read with the flags alone, while the connection is made, for mostly there is nothing to add.
pub async fn load(
    files: &mut Files,
    workflow: &Workflow,
) -> Result<(LoadedFiles, Option<Connecting>)> {
    let mut early = files.connect_early(workflow)?;
    let context = files.context()?;
    let mut loaded = files.load_quietly(workflow, Secrets::Skip).await;
    if matches!(loaded, Ok(_) | Err(Failure::Files(_))) {
        let maybe = loaded.as_ref().ok();
        let flags = match maybe {
            Some(loaded) => files.flags_of(loaded)?,
            None => {
                files.read_values_alone(workflow).await?;
                files.flags()?
            }
        };
        let makes_cluster = maybe.is_some_and(target::terraform_makes_cluster);
        let target_of = |it| target::of_context(&workflow.target, it, makes_cluster).ok();
        let mut own = context.as_ref().and_then(target_of).map(Connecting::to);
        if let Some(connecting) = early.as_mut().or(own.as_mut()) {
            destination::announce(&connecting.target, workflow);
            if let Some(name) = name(files, maybe, context.as_ref()) {
                connecting.read_ahead(&name, Direction::Down);
                let flags = Arguments {
                    env: context.as_ref().map(|it| it.name.clone()),
                    ..flags.clone()
                };
                complete(files, &name, &flags, connecting, workflow).await?;
            }
        }
        early = early.or(own);
        let completed = files.flags()?;
        let has_more = completed.assignments() != flags.assignments()
            || completed.allow_unset != flags.allow_unset;
        // A `--set` that the files no longer use is no mistake if the records have it.
        if files.are_recorded && (has_more || loaded.is_err()) {
            loaded = files.load_quietly(workflow, Secrets::Skip).await;
        }
    }
    let loaded = report_warnings(loaded, workflow)?;
    if let Some(project) = loaded.project() {
        unfinished::check(project, loaded.name(), &files.flags_of(&loaded)?)?;
    }
    Ok((loaded, early))
}

fn name(files: &Files, loaded: Option<&LoadedFiles>, context: Option<&Context>) -> Option<String> {
    match (loaded, &files.name, context) {
        (Some(loaded), ..) => Some(loaded.name().to_owned()),
        (_, Some(name), _) => Some(names::blueprint(name)),
        (.., Some(context)) => Some(context.blueprint()),
        _ => name_of(&files.path()),
    }
}

/// A cluster that does not answer is left for the teardown to report, after any mistake in the files.
async fn complete(
    files: &mut Files,
    name: &str,
    flags: &Arguments,
    connecting: &mut Connecting,
    workflow: &Workflow,
) -> Result<()> {
    let Some(connection) = connecting.peek(workflow).await? else {
        return Ok(());
    };
    let cluster = files.records_cluster(workflow, connection, name).await?;
    let completed = async {
        let recorded = Recorded::read(&cluster, name).await?;
        recorded.complete(flags).await
    };
    let completed = workflow.stopper.guard("reading the records", completed);
    files.replace_flags(completed.await?);
    Ok(())
}
