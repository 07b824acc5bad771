//! The repository that the workspace is a subdirectory of.

use std::path::{Path, PathBuf};

use super::Scan;
use crate::base::resolve::existing;
use crate::base::text::show;
use crate::grant::GrantError;
use crate::grant::builder::Builder;
use crate::model::Origin;

impl Scan<'_, '_> {
    /// Grants it if the policy allows that, and returns its top directory if so.
    pub(super) fn grant_enclosing_repository(
        &mut self,
        workspace: &Path,
    ) -> Result<Option<PathBuf>, GrantError> {
        let Some(top) = self.repositories_from(workspace).next() else {
            return Ok(None);
        };
        let Some(top) = existing(top).filter(|_| top != workspace) else {
            return Ok(None);
        };
        if self.builder.policy.repository {
            self.check_not_planted(&top.path)?;
            self.builder
                .work_in(&top, &Origin::option("--policy repo"))?;
            return Ok(Some(top.path));
        }
        if !self.builder.rules.can_read(&top.path) {
            let fix = match self.builder.caller.orchestrator() {
                Some(_) => "launch the orchestrator with --env INBOUNDS_POLICY=repo",
                None => "add --policy repo",
            };
            self.builder.notices.push(format!(
                "the repository at {} is not granted; {fix} to use git",
                show(&top.path)
            ));
        }
        Ok(None)
    }

    /// A repository that a command made inside a real one only narrows the grant.
    fn check_not_planted(&self, top: &Path) -> Result<(), GrantError> {
        let trust = &self.builder.trust;
        let Some(planted) = trust.planted_repository(top) else {
            return Ok(());
        };
        let mut enclosing = self.repositories_from(top);
        if enclosing.any(|dir| trust.planted_repository(dir).is_none()) {
            return Ok(());
        }
        Err(GrantError::PlantedRepository(planted))
    }

    /// The repositories at and above `dir`, as far as the home or a blocked directory.
    fn repositories_from<'d>(&self, dir: &'d Path) -> impl Iterator<Item = &'d Path> {
        let Builder { blocked, trust, .. } = &*self.builder;
        dir.ancestors()
            .take_while(|dir| !blocked.is_home(dir) && !blocked.is_listed(dir))
            .filter(|dir| trust.record().is_repository(dir))
    }
}
