//! Projects' own policies, which a command may be able to rewrite.

use std::path::Path;

use toml::de::DeTable;

use super::layering::Layering;
use super::{Limits, PolicyError, PolicyFile, Problem, Scope};
use crate::base::text::show;
use crate::model::{Access, Layer, PROJECT_POLICY};
use crate::state::review::{ProjectPolicy, Record};

/// The only keys that a project policy may have. None of them can widen a launch.
const TIGHTENING_KEYS: [&str; 15] = [
    "version",
    "description",
    "files.protect",
    "files.watch",
    "files.hide",
    "files.block",
    "files.read_only",
    "files.separate_caches",
    "files.discard_tmp",
    "env.drop",
    "env.allowlist",
    "network.mode",
    "credentials.mode",
    "guarantees.require",
    "guarantees.strict",
];

pub fn check_only_tightens(file: &PolicyFile) -> Result<(), PolicyError> {
    let root = DeTable::parse(&file.text).map_err(|cause| file.malformed(cause))?;
    for (name, value) in root.get_ref() {
        let Some(table) = value.get_ref().as_table() else {
            check_key(file, name.to_string(), name.span().start)?;
            continue;
        };
        for key in table.keys() {
            check_key(file, format!("{name}.{key}"), key.span().start)?;
        }
    }
    Ok(())
}

fn check_key(file: &PolicyFile, key: String, offset: usize) -> Result<(), PolicyError> {
    if TIGHTENING_KEYS.contains(&key.as_str()) {
        return Ok(());
    }
    Err(file.error(offset, Problem::WidensInProject(key)))
}

impl Layering<'_> {
    /// Applies the workspace's project policy. If its repository is granted, this also applies that
    /// of every repository above it, and not only the nearest: a command can make a nearer one.
    pub fn add_projects(&mut self) -> Result<(), PolicyError> {
        let Scope {
            caller,
            store,
            trust,
            workspace,
            ..
        } = self.scope;
        let Some(workspace) = workspace else {
            return Ok(());
        };
        self.add_project(workspace, trust.record())?;
        if !self.policy.repository {
            return Ok(());
        }
        let limits = Limits::new(&self.policy.ceiling, caller);
        for dir in workspace.ancestors().skip(1) {
            if trust.record().is_repository(dir) && limits.outer_launch_has(Access::Read, dir) {
                self.add_project(dir, &Record::of(&store.of_workspace(dir), caller)?)?;
            }
        }
        Ok(())
    }

    /// Applies the project policy in `dir`, and each earlier version that its `record` holds.
    fn add_project(&mut self, dir: &Path, record: &Record) -> Result<(), PolicyError> {
        let mut present_text = None;
        if let Some(file) = read(dir)? {
            self.add(&file)?;
            present_text = Some(file.text.into_owned());
        }

        let present = present_text.as_ref().map(String::as_bytes);
        let earlier = record.earlier_project_policies(self.scope.store, dir, present);
        for (number, &text) in (1..).zip(&earlier) {
            let name = format!("{PROJECT_POLICY} (earlier version {number})");
            let file = PolicyFile::parse(Layer::Project, dir.join(name), text.clone())?;
            self.add(&file)?;
        }
        if !earlier.is_empty() {
            self.policy.notices.push(format!(
                "{PROJECT_POLICY} has changed; its earlier restrictions hold until \
                 `inbounds review --accept` in {}",
                show(dir)
            ));
        }

        if let Some(text) = present_text {
            self.policy.projects.push(ProjectPolicy {
                dir: dir.to_owned(),
                text,
                // The plan finds out whether the file is protected.
                is_rewritable: true,
            });
        }
        Ok(())
    }
}

/// The command can make the file a link to any other, so an error then quotes nothing from it.
fn read(dir: &Path) -> Result<Option<PolicyFile>, PolicyError> {
    let path = dir.join(PROJECT_POLICY);
    match PolicyFile::read_if_present(&path, Layer::Project) {
        Err(_) if path.is_symlink() => Err(PolicyError::ProjectLink(path.as_path().into())),
        read => read,
    }
}
