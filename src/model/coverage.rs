//! What a checkpoint is to hold.

use serde::{Deserialize, Serialize};

use crate::base::os_text::OsText;

/// Its JSON is a stored format, in a plan and in each checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// The writable project directories, resolved and sorted. None lies in another.
    pub dirs: Vec<OsText>,
    /// The writable files that lie in none of those. They are not saved.
    pub single_files: Vec<OsText>,
    /// The paths that the command cannot read. They are not saved.
    pub hidden: Vec<OsText>,
    /// The names of directories that are not saved, unless git tracks something in them.
    pub rebuildable: Vec<OsText>,
    /// Patterns of such directories that are saved all the same.
    pub keep: Vec<OsText>,
    /// Patterns of what is never saved.
    pub skip: Vec<OsText>,
    /// How much the files that are saved may hold, together.
    pub limit_mib: u64,
}
