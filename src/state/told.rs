//! Which notices the user has been given already.

use super::Store;
use super::setup::Dirs;
use crate::base::digest::digest;

impl Store {
    /// Notes that `notice` is being given, and returns whether that is the first time, in any
    /// workspace. If it cannot be noted, every time is the first.
    pub fn is_told_for_first_time(&self, notice: &str) -> bool {
        let Some(root) = self.root() else {
            return true;
        };
        let note = root.join("told").join(digest(notice.as_bytes()));
        if note.exists() {
            return false;
        }
        let noted = Dirs::new(self)
            .entry(&note)
            .and_then(|entry| entry.write(b""));
        if let Err(error) = noted {
            tracing::debug!("cannot note that a notice was given: {error}");
        }
        true
    }
}
