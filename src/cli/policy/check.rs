//! `inbounds policy check`: reads each file as the layer that it is, and checks its paths as a
//! launch would.

use std::path::{Path, PathBuf};

use crate::base::resolve::existing;
use crate::base::text::show;
use crate::cli::Error;
use crate::cli::output::Output;
use crate::host::Caller;
use crate::launch;
use crate::model::{Layer, PROJECT_POLICY};
use crate::policy::{PolicyFile, catalog};

pub fn run(names: &[PathBuf], caller: &Caller) -> Result<Output, Error> {
    let mut files = Vec::new();
    for name in names {
        files.push(read_named(name, caller)?);
    }
    if names.is_empty() {
        files = read_all(caller)?;
    }

    let mut output = Output::default();
    if files.is_empty() {
        output.line("there is no system, user or project policy");
    }
    for file in &files {
        check(file, caller, &mut output)?;
    }
    Ok(output)
}

/// Checks the file once for no workspace, and once for each one that it has a section for.
fn check(file: &PolicyFile, caller: &Caller, output: &mut Output) -> Result<(), launch::Error> {
    let policy = launch::check_policy(caller, file, None)?;
    for section in &policy.sections {
        let Some(workspace) = existing(&section.path) else {
            let origin = &section.origin;
            let dir = show(&section.path);
            output.line(format!(
                "{origin}: {dir} does not exist, so its section is not checked"
            ));
            continue;
        };
        launch::check_policy(caller, file, Some(&workspace.path))?;
    }
    // Saved grants whose workspace is gone are of no use, and do no harm.
    for workspace in policy.saved_workspaces.iter().filter_map(existing) {
        launch::check_policy(caller, file, Some(&workspace.path))?;
    }
    match &file.path {
        Some(path) => output.line(format!("{}: ok", show(path))),
        None => output.line(format!("{}: ok", file.name)),
    }
    Ok(())
}

/// All of the system's and the user's policies, and the current project's.
fn read_all(caller: &Caller) -> Result<Vec<PolicyFile>, Error> {
    let project_path = caller.absolute("cwd", Path::new(PROJECT_POLICY))?;
    let project = PolicyFile::read_if_present(&project_path, Layer::Project)?;

    let mut files = Vec::new();
    files.extend(catalog::system_file()?);
    files.extend(catalog::user_file(caller)?);
    files.extend(project);
    for listed in catalog::list(caller)? {
        if let Some(path) = listed.path {
            let layer = layer_at(&path, caller).unwrap_or(Layer::User);
            files.push(PolicyFile::read(&path, layer)?);
        }
    }
    Ok(files)
}

fn read_named(name: &Path, caller: &Caller) -> Result<PolicyFile, Error> {
    let path = caller.absolute("policy", name)?;
    if let Some(layer) = layer_at(&path, caller) {
        return Ok(PolicyFile::read(&path, layer)?);
    }
    let mut file = catalog::chosen(name, caller)?;
    // Only the system may set a ceiling, so this is a draft of the system's policy.
    if file.top.ceiling.is_some() {
        file.layer = Layer::System;
    }
    Ok(file)
}

/// The layer of the file at `path`, if its place decides that.
fn layer_at(path: &Path, caller: &Caller) -> Option<Layer> {
    if !path.exists() {
        return None;
    }
    if path.ends_with(PROJECT_POLICY) {
        return Some(Layer::Project);
    }
    if path.starts_with(catalog::SYSTEM_DIR) {
        return Some(Layer::System);
    }
    let in_config_dir = path.starts_with(caller.config_dir()?);
    in_config_dir.then_some(Layer::User)
}
