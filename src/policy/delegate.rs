//! What an orchestrator's delegate sets up for itself, where any other nested launch would share
//! what its outer launch has set up.

use super::layering::Layering;
use super::reader::{IfUnset, Reader};
use super::schema::Section;
use super::{IfMissing, PathRequest, PolicyError};
use crate::base::text::replace_all;
use crate::model::{Access, Layer};
use crate::state::PrivateDir;

impl Layering<'_> {
    /// Takes over the variables that the orchestrator's launch has let in or set.
    pub fn add_orchestrators_variables(&mut self) {
        let (caller, store) = (self.scope.caller, self.scope.store);
        if let Some(orchestrator) = caller.orchestrator() {
            self.policy.env.pass.extend_from_slice(&orchestrator.pass);
        }
        let (Some(outer), Some(state), Some(cache)) = (
            caller.orchestrators_dirs(),
            store.private_dir(PrivateDir::State),
            store.private_dir(PrivateDir::Cache),
        ) else {
            return;
        };
        for name in &outer.variables {
            if let Some(value) = caller.env.get(&name.0) {
                let moved = replace_all(value, &outer.state.0, state.as_os_str());
                let moved = replace_all(&moved, &outer.cache.0, cache.as_os_str());
                self.policy.env.set.insert(name.0.clone(), moved);
            }
        }
    }

    /// For a section that the outer launch has applied. The variables that name its originals now
    /// lead to that launch's copies, so a delegate's copies are made from those.
    pub fn set_up_again(&mut self, reader: Reader, section: &Section) -> Result<(), PolicyError> {
        let is_agents = reader.file.agent().is_some();
        let is_delegate = self.scope.caller.orchestrators_dirs().is_some();
        if !is_delegate || !(is_agents || reader.file.layer == Layer::BuiltIn) {
            return Ok(());
        }
        // A login that is made inside serves every launch, so whatever names `${login}` is skipped.
        let mut reader = reader.with(IfUnset::Skip);
        reader.scope.keeps_outer_login = true;
        for text in &section.files.create {
            if let Some(path) = reader.path(text)?
                && self.scope.store.is_private(&path)
            {
                self.policy.requests.push(PathRequest {
                    path,
                    access: Access::Write,
                    if_missing: IfMissing::Create,
                    origin: reader.origin(text),
                });
            }
        }
        self.add_links_and_copies(reader, section)?;
        for dir in &section.redirect {
            self.add_redirect(reader, dir)?;
        }
        if is_agents {
            self.add_variables(reader, &section.env)?;
        }
        match &section.agent {
            Some(agent) => self.add_agent_files(reader, agent),
            None => Ok(()),
        }
    }
}
