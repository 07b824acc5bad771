//! The `[[saved]]` sections of a policy, which `inbounds policy allow` writes.
//!
//! This file applies them to a launch, and `edit.rs` changes them in a policy's text.

mod edit;
mod layout;
mod list;

use std::path::{Path, PathBuf};

use super::layering::Layering;
use super::reader::{IfUnset, Reader};
use super::{IfMissing, PolicyError, catalog, schema};
use crate::model::{Access, Allowance, Reach, Saved};
pub use edit::{EditError, SavedGrants, toml_string};

impl Layering<'_> {
    pub fn add_saved_paths(
        &mut self,
        reader: Reader,
        sections: &[schema::Saved],
    ) -> Result<(), PolicyError> {
        let reader = reader.with(IfUnset::Skip);
        for section in sections {
            let Some(reach) = reach_of(reader, section)? else {
                continue;
            };
            let dir = reach.dir().map(Path::to_owned);
            self.policy.saved_workspaces.extend(dir);
            if reach.includes(self.scope.workspace) {
                self.request(
                    reader,
                    &section.read,
                    Access::Read,
                    IfMissing::SkipEvenIfClosed,
                )?;
                self.request(
                    reader,
                    &section.write,
                    Access::Write,
                    IfMissing::SkipEvenIfClosed,
                )?;
            }
        }
        Ok(())
    }

    pub fn add_saved_hosts(
        &mut self,
        reader: Reader,
        sections: &[schema::Saved],
    ) -> Result<(), PolicyError> {
        for section in sections {
            let hosts = reader.hosts(&section.hosts)?;
            let reach = reach_of(reader, section)?;
            let Some(reach) = reach.filter(|reach| reach.includes(self.scope.workspace)) else {
                continue;
            };
            let network = &mut self.policy.network;
            // Only the user's own policy changes while a launch runs.
            if reader.file.path != catalog::user_path(self.scope.caller) {
                network.agent_hosts.extend(hosts);
                continue;
            }
            for host in hosts {
                network.saved_hosts.push(Saved {
                    allowance: Allowance::Host(host),
                    reach: reach.clone(),
                });
            }
        }
        Ok(())
    }
}

/// `None` if the section's directory names an unset variable.
///
/// The directory is never looked at. So whatever a command does to it, or to a link on the way, can
/// neither lend the section to another workspace nor stop a launch.
fn reach_of(reader: Reader, section: &schema::Saved) -> Result<Option<Reach>, PolicyError> {
    let Some(text) = &section.workspace else {
        return Ok(Some(Reach::Everywhere));
    };
    let dir = reader.with(IfUnset::Skip).path(text)?;
    Ok(dir.map(|dir| Reach::Workspace((&without_idle_parts(&dir)).into())))
}

/// `path` without `.`, and without repeated or trailing slashes.
fn without_idle_parts(path: &Path) -> PathBuf {
    path.components().collect()
}
