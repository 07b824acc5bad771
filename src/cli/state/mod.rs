//! `inbounds state`: listing and clearing what is kept for each workspace.

mod tree;

use std::path::Path;

use super::Error;
use super::arguments::StateAction;
use super::output::Output;
use super::workspace::NamedWorkspace;
use crate::base::text::show;
use crate::host::Caller;
use crate::state::Store;

pub fn run(action: &StateAction) -> Result<Output, Error> {
    let caller = Caller::read()?;
    let stores = Store::find(&caller, None).all_workspaces();
    let mut output = match action {
        StateAction::List => list(&stores),
        StateAction::Clear { all: true, .. } => clear(&stores)?,
        StateAction::Clear { cwd, .. } => clear(&only_for(cwd.as_deref(), stores, &caller)?)?,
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

fn list(stores: &[Store]) -> Output {
    let mut output = Output::default();
    for store in stores {
        let Some(dir) = store.dir() else {
            continue;
        };
        let mut bytes = 0;
        for path in store.disposable_paths() {
            bytes += tree::size(&path);
        }
        output.line(format!("{:8.1} MB  {}", megabytes(bytes), name_of(store)));
        output.line(format!("{:13}{}", "", show(dir)));
    }
    output
}

fn clear(stores: &[Store]) -> Result<Output, Error> {
    let mut output = Output::default();
    for store in stores {
        let mut bytes = 0;
        for path in store.disposable_paths() {
            bytes += tree::remove(&path).map_err(|cause| Error::Remove {
                path: path.as_path().into(),
                cause,
            })?;
        }
        let name = name_of(store);
        output.line(format!("cleared {:.1} MB for {name}", megabytes(bytes)));
    }
    Ok(output)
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
