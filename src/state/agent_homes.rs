//! What can still be believed in an agent's home, once a saved login has made that writable.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::review::Record;
use super::{PrivateDir, Store};
use crate::base::digest::fingerprint;
use crate::base::examine::{self, Unexamined};

impl Store {
    /// Where the launcher records what the settings at `path` named when it last believed them.
    pub fn record_of_names(&self, path: &Path) -> Option<PathBuf> {
        let name = fingerprint(path.as_os_str().as_bytes());
        Some(self.root()?.join("named").join(name))
    }

    /// Whether `agent` has a stand-in home in any workspace. An earlier release kept no note of the
    /// homes that it made writable, so this is all that tells of its launches.
    pub fn has_launched(&self, agent: &str) -> Result<bool, Unexamined> {
        for store in self.all_workspaces()? {
            let both = [store.for_read_only(), store];
            let mut dirs = both
                .iter()
                .filter_map(|each| each.private_dir(PrivateDir::State));
            if dirs.any(|dir| !matches!(examine::metadata(&dir.join(agent)), Ok(None))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `entry` is as it was when the user last accepted the changes to the home that holds
    /// it. Nothing less will do: a mount ends when its file is saved from outside, and a command
    /// that is running can then write the file.
    ///
    /// Only an entry directly in the home counts, because moving a directory does not change the
    /// times of the files in it.
    pub fn is_accepted_in_agent_home(&self, entry: &Path) -> bool {
        let record = entry
            .parent()
            .map(|home| Record::load(&self.of_workspace(home)));
        record.is_some_and(|record| record.is_ok_and(|record| record.is_as_accepted(entry)))
    }
}
