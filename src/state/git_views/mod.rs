//! Private views of a repository's configuration and hooks.
//!
//! With mounts, the command finds copies in the place of those files, and may change them. Each
//! launch and each review then settles the view: inert settings are carried to the real file, changes
//! from outside are brought into the copies, and everything else is held until the user applies it.
//!
//! ```text
//! STATE/workspaces/ID/git/ID/view/       the copies, laid out as in the git directory
//!                            base.json   what the real files held when the view was last settled
//! STATE/git/ID                           the remotes that commands have added to a repository
//! ```

mod base;
mod held;
mod hooks;
mod launch;
mod lock_file;
mod repository;
mod settings;
mod view;

use std::io;

use crate::base::os_text::OsText;
pub use held::{Approval, Held, Subject};
pub use hooks::{HOOKS, Hooks};
pub use launch::{WantedView, at_launch};
pub use repository::added_remotes;
pub(super) use repository::{note_added_remotes, surroundings};
pub use view::View;

#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    #[error(
        "cannot update the private view in {dir} (`inbounds state clear` removes it, and any \
         checkpoints): {cause}"
    )]
    Update { dir: OsText, cause: io::Error },
    #[error("cannot write {path}: {cause}")]
    Apply { path: OsText, cause: io::Error },
}
