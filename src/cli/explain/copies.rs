//! Writes that are allowed, but that do not reach the file that the user sees at that path.

use std::path::Path;

use super::Explainer;
use super::limitations::TMP;
use crate::base::paths::within;
use crate::model::{Operation, ProtectedPath, Viewpoint};
use crate::sys::queries::is_mount_point;

impl Explainer<'_> {
    /// Says where an allowed write to resolved `path` goes, if it goes elsewhere.
    pub fn note_on_copy(&self, path: &Path) -> Option<String> {
        let mut protected = self.permissions.protected.iter();
        if let Some(original) = protected.find(|each| self.is_in_private_view(path, each)) {
            return Some(format!(
                "the command writes only its own copy of {}; a change that is not inert stays \
                 there until `inbounds review --apply` carries it out",
                original.path
            ));
        }
        let grant = self.permissions.decide(Operation::Write, path).grant?;
        if self.report.host.kept_tmp.is_some() && *grant.path == *Path::new(TMP) {
            return Some(format!(
                "the command has a {TMP} of its own; `inbounds state tmp` prints where it is kept"
            ));
        }
        None
    }

    fn is_in_private_view(&self, path: &Path, original: &ProtectedPath) -> bool {
        let Some(copy) = &original.private_view else {
            return false;
        };
        // Inside, a file is a link to its copy, and a directory is a mount. Either is lost if a
        // program outside replaces the original.
        if self.permissions.viewpoint == Viewpoint::Inside {
            return within(path, copy) || (original.covers(path) && is_mount_point(&original.path));
        }
        original.covers(path)
    }
}
