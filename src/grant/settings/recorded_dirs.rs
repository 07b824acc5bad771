//! Directories of the user's that a tool expects where it has recorded them, as pnpm does its store.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::base::files;
use crate::base::mentions::{self, Keys};
use crate::base::resolve::existing;
use crate::grant::{Grant, Inputs, Redirect};
use crate::model::Access;
use crate::policy::RecordedDir;
use crate::state::Reliance;

const MAX_RECORD_BYTES: u64 = 8 << 20;

impl Grant {
    /// A command may have written the record, so that only decides whether the policy's own
    /// directory is redirected.
    pub(super) fn redirect_recorded_dirs(&mut self, inputs: &Inputs, has_mounts: bool) {
        let Some(workspace) = self.workspace_dir().map(|dir| dir.path.clone()) else {
            return;
        };
        let caller = &inputs.caller;
        let shares_outer_cache = caller.is_nested() && caller.orchestrators_dirs().is_none();
        for dir in &inputs.policy.recorded_dirs {
            match recorded_path(dir, &workspace) {
                Some(path) if path.starts_with(&dir.to) => self.lead_to(&dir.to, dir, inputs),
                Some(path) if self.rules.can_write(&path) => {}
                Some(path) if has_mounts && path.starts_with(&dir.from) && self.redirect(dir) => {
                    self.lead_to(&dir.from, dir, inputs);
                }
                Some(_) if shares_outer_cache => {}
                Some(_) => {
                    self.notices.extend(dir.warning.clone());
                    self.lead_to(&dir.to, dir, inputs);
                }
                None if dir.signs.iter().any(|sign| workspace.join(sign).exists()) => {
                    self.lead_to(&dir.to, dir, inputs);
                }
                None => {}
            }
        }
    }

    /// A variable that a policy or an option sets is left as it is.
    fn lead_to(&mut self, path: &Path, dir: &RecordedDir, inputs: &Inputs) {
        let policy = &inputs.policy;
        for name in dir.variables.iter().map(OsStr::new) {
            if !policy.ceiling.forbids_variable(name) && !policy.env.set.contains_key(name) {
                self.settings.variables.insert(name.into(), path.into());
            }
        }
    }

    fn redirect(&mut self, dir: &RecordedDir) -> bool {
        let Some(original) = existing(&dir.from).filter(|found| found.is_dir()) else {
            return false;
        };
        let planted = self.trust.planted_link(&original, Reliance::GrantTarget);
        let objection = self
            .blocked
            .objection(&original, Access::Write, dir.origin.layer);
        if planted.is_some() || objection.is_some() {
            return false;
        }
        self.rules.add_links(&original.links);
        self.redirects.push(Redirect {
            original,
            to: dir.to.clone(),
            source: dir.origin.source.clone(),
        });
        true
    }
}

fn recorded_path(dir: &RecordedDir, workspace: &Path) -> Option<PathBuf> {
    let file = files::open_exact_to_read(&workspace.join(&dir.record)).ok()?;
    let bytes = files::read_opened(&file, MAX_RECORD_BYTES).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let line = text.lines().rev().find(|line| line.contains(&dir.key))?;
    let keys = Keys {
        names: std::slice::from_ref(&dir.key),
        includes: &[],
    };
    Some(mentions::find(line, keys).pop()?.value.into())
}
