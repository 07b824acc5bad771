//! Where the caller's git looks for its settings and its repository.

use std::path::{Path, PathBuf};

use super::Caller;
use crate::base::git::survey::Survey;

/// A survey that has read the system's and the user's configuration.
pub fn start_survey(caller: &Caller) -> Survey {
    let system = caller.env.path("GIT_CONFIG_SYSTEM");
    let mut files = vec![system.unwrap_or(Path::new("/etc/gitconfig")).to_owned()];
    let global = caller.env.path("GIT_CONFIG_GLOBAL");
    // An outer launch that has led git to a copy may have left the originals closed.
    if global.is_none() || !caller.is_nested() {
        files.extend(xdg_dir(caller).map(|dir| dir.join("config")));
        files.extend(caller.home.as_ref().map(|home| home.join(".gitconfig")));
    }
    files.extend(global.map(Path::to_owned));
    Survey::new(caller.home.as_deref(), &files)
}

pub fn xdg_dir(caller: &Caller) -> Option<PathBuf> {
    Some(caller.xdg_base("XDG_CONFIG_HOME", ".config")?.join("git"))
}

/// The directory that `variable` names for a git which starts in `workspace`.
pub fn dir_from_variable(caller: &Caller, variable: &str, workspace: &Path) -> Option<PathBuf> {
    Some(workspace.join(caller.env.get(variable)?))
}
