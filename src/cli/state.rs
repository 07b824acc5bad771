//! `inbounds state`: listing, clearing and pruning what is kept for each workspace.

use std::path::Path;

use super::Error;
use super::arguments::StateAction;
use super::output::Output;
use super::workspace::NamedWorkspace;
use crate::base::text::{count, show};
use crate::host::Caller;
use crate::state::checkpoints::{CheckpointError, Checkpoints};
use crate::state::git_views::{Approval, View};
use crate::state::{ClearError, SharedCache, Size, Store};

pub fn run(action: &StateAction) -> Result<Output, Error> {
    let caller = Caller::read()?;
    let store = Store::find(&caller, None);
    let mut output = match action {
        StateAction::List => list(&store)?,
        StateAction::Clear { all: true, .. } => {
            let output = clear(&store.all_workspaces_to_clear()?, &caller)?;
            store.repair_logins()?;
            store.prune_shared_caches()?;
            output
        }
        StateAction::Clear { cwd, .. } => {
            let stores = store.all_workspaces_to_clear()?;
            clear(&only_for(cwd.as_deref(), stores, &caller)?, &caller)?
        }
        StateAction::Prune => prune(&store)?,
        StateAction::Tmp { cwd } => return temporary_files(cwd.as_deref(), &caller),
    };
    if output.is_empty() {
        output.line("nothing is kept");
    }
    Ok(output)
}

/// The one of `stores` that belongs to the workspace `cwd`, if any does.
fn only_for(
    cwd: Option<&Path>,
    mut stores: Vec<Store>,
    caller: &Caller,
) -> Result<Vec<Store>, Error> {
    let workspace = NamedWorkspace::find(cwd, caller)?;
    let wanted = Store::find(caller, Some(&workspace.resolved));
    stores.retain(|store| store.id() == wanted.id());
    Ok(stores)
}

fn list(all: &Store) -> Result<Output, ClearError> {
    let mut output = Output::default();
    for store in all.all_workspaces()? {
        list_workspace(&store, &mut output);
    }
    match all.shared_caches() {
        Ok(caches) => caches
            .iter()
            .for_each(|cache| list_shared(cache, &mut output)),
        Err(unexamined) => output.line(format!("(shared caches are left out: {unexamined})")),
    }
    Ok(output)
}

fn list_workspace(store: &Store, output: &mut Output) {
    let Some(dir) = store.dir() else {
        return;
    };
    add_heading(output, &name_of(store), &dir, &store.disposable_size());
    if store.is_workspace_missing() {
        add_detail(
            output,
            "(it is gone; `inbounds state prune` removes its caches)",
        );
    }
    if let Some(newest) = store.left_temporary_files().unwrap_or_default().first() {
        add_detail(output, &format!("latest temporary files: {}", show(newest)));
    }
    if let Err(error) = list_checkpoints(store, output) {
        add_detail(output, &format!("({error})"));
    }
}

fn list_checkpoints(store: &Store, output: &mut Output) -> Result<(), CheckpointError> {
    let Some(checkpoints) = Checkpoints::of(store)? else {
        return Ok(());
    };
    for number in checkpoints.numbers()? {
        match checkpoints.get(number) {
            Ok(checkpoint) => add_detail(output, &checkpoint.to_string()),
            Err(error) => add_detail(output, &format!("({error})")),
        }
    }
    Ok(())
}

fn list_shared(cache: &SharedCache, output: &mut Output) {
    let name = match &cache.repository {
        Some(repository) => format!("the cache that the worktrees of {} share", show(repository)),
        None => "a shared cache that no workspace uses".to_owned(),
    };
    add_heading(output, &name, &cache.dir, &cache.size());
}

fn add_heading(output: &mut Output, name: &str, dir: &Path, size: &Size) {
    output.line(format!("{:8.1} MB  {name}", megabytes(size.bytes)));
    add_detail(output, &show(dir));
    if size.is_partial {
        add_detail(output, "(part of it cannot be measured)");
    }
}

fn add_detail(output: &mut Output, text: &str) {
    output.line(format!("{:13}{text}", ""));
}

/// Prints nothing if there are none, so that a script can take each line for a directory.
fn temporary_files(cwd: Option<&Path>, caller: &Caller) -> Result<Output, Error> {
    let workspace = NamedWorkspace::find(cwd, caller)?;
    let store = Store::find(caller, Some(&workspace.resolved));
    let mut output = Output::default();
    for dir in store.left_temporary_files().map_err(ClearError::from)? {
        output.line(show(dir));
    }
    Ok(output)
}

/// A workspace that cannot be pruned does not keep the others from it.
fn prune(all: &Store) -> Result<Output, ClearError> {
    let mut output = Output::default();
    let mut first_error = None;
    let mut tell = |pruned, name: &str| match pruned {
        Ok(0) => {}
        Ok(bytes) => output.line(format!("pruned {:.1} MB for {name}", megabytes(bytes))),
        Err(error) => first_error = first_error.take().or(Some(error)),
    };
    for store in all.all_workspaces_to_clear()? {
        tell(store.prune(), &name_of(&store));
    }
    tell(
        all.prune_shared_caches(),
        "repositories whose worktrees are all gone",
    );
    if output.is_empty() {
        output.line("nothing to prune");
    }
    first_error.map_or(Ok(output), Err)
}

/// A workspace that cannot be cleared does not keep the others from it.
fn clear(stores: &[Store], caller: &Caller) -> Result<Output, ClearError> {
    let mut output = Output::default();
    let mut first_error = None;
    for store in stores {
        // Inert settings are not lost with a view. One that cannot be settled is removed all the same.
        for view in View::all_of(store) {
            let _ = view.settle(caller, Approval::Nothing);
        }
        let numbers = Checkpoints::of(store)
            .ok()
            .flatten()
            .and_then(|all| all.numbers().ok());
        match store.clear() {
            Ok(bytes) => {
                let name = name_of(store);
                output.line(format!("cleared {:.1} MB for {name}", megabytes(bytes)));
                if let Some(removed @ 1..) = numbers.map(|numbers| numbers.len()) {
                    output.line(format!(
                        "removed {}",
                        count(removed, "checkpoint", "checkpoints")
                    ));
                }
            }
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(output), Err)
}

fn name_of(store: &Store) -> String {
    let workspace = store.workspace();
    if workspace.as_os_str().is_empty() {
        return "(probes)".to_owned();
    }
    show(workspace)
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
