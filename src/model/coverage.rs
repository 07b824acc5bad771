//! What a checkpoint is to hold.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::os_text::OsText;
use crate::base::paths::within;

/// Its JSON is a stored format, in a plan and in each checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// The writable project directories, resolved and sorted. None lies in another.
    pub dirs: Vec<OsText>,
    /// What the command takes for parts of git directories. These are saved too.
    pub private_views: Vec<ViewOfGitDir>,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ViewOfGitDir {
    /// It is laid out as the git directory is.
    pub view: OsText,
    pub git_dir: OsText,
}

impl Coverage {
    /// Every directory that is saved with all that lies in it.
    pub fn tops(&self) -> impl Iterator<Item = &Path> {
        let views = self.private_views.iter().map(|each| &each.view);
        self.dirs.iter().chain(views).map(|dir| &**dir)
    }

    /// Where the command finds `path`, if that lies in a private view.
    pub fn as_seen_inside(&self, path: &Path) -> Option<PathBuf> {
        let mut views = self.private_views.iter();
        views.find_map(|each| moved(path, &each.view, &each.git_dir))
    }

    /// The parts of private views that the command finds at or beneath `path`.
    pub fn views_at(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        self.private_views.iter().filter_map(|each| {
            if within(&each.git_dir, path) {
                return Some(each.view.to_path_buf());
            }
            moved(path, &each.git_dir, &each.view)
        })
    }
}

fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(from).ok()?;
    Some(to.iter().chain(rest).collect())
}
