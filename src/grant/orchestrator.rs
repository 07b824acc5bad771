//! Granting what an orchestrator, its clients and its agents need.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::admit::{Candidate, Purpose};
use super::builder::Builder;
use super::{GrantError, Inputs, Refusal};
use crate::base::examine::{self, Unexamined};
use crate::base::paths::within;
use crate::base::pattern::{self, fits_any_in_either_case};
use crate::base::resolve::{Resolved, existing};
use crate::base::text::show;
use crate::host::search_path;
use crate::model::{Access, Origin};
use crate::policy::{Client, Orchestration};

/// Where a Python installation keeps its packages, from the directory that holds its `bin`.
const PYTHON_PACKAGES: &str = "lib*/python*/*-packages";

/// What has been found for an orchestrator. It is empty for any other command.
#[derive(Default)]
pub struct Orchestrated {
    /// The names of its agents that are on PATH.
    pub agents: Vec<String>,
    pub bundled: Vec<Resolved>,
    /// The directory of the sockets by which it and its clients meet.
    pub sockets: Option<PathBuf>,
}

impl Builder<'_> {
    /// `program` is the command's file, if it has been found.
    pub fn grant_orchestration(
        &mut self,
        inputs: &Inputs,
        program: Option<&Path>,
    ) -> Result<Orchestrated, GrantError> {
        self.grant_outer_orchestrators_program();
        let mut found = Orchestrated::default();
        let Some(orchestration) = &inputs.policy.orchestration else {
            return Ok(found);
        };
        if let Some(client) = &inputs.client {
            self.grant_start_dir(client, &orchestration.name)?;
            found.sockets = client
                .server
                .as_ref()
                .map(|server| server.sockets.to_path_buf());
        } else if let Some(workspace) = self.workspace {
            self.grant_inputs(inputs, orchestration, workspace.path())?;
            found.agents = self.grant_agents(workspace.path());
            found.bundled = self.find_bundled(orchestration, program)?;
            if orchestration.sockets_variable.is_some() {
                found.sockets = self.store.new_sockets_dir();
            }
        }
        if let Some(dir) = &found.sockets {
            // As in a directory that the user chose, any socket there can be reached, and none from
            // outside can be moved in. No agent inherits it.
            self.grant(Candidate {
                target: Resolved::unchecked(dir),
                access: Access::Write,
                origin: Origin::option(format!("{} sockets", orchestration.name)),
                purpose: Purpose::Launcher,
            })?;
        }
        Ok(found)
    }

    /// If that fails, the agent goes without the orchestrator's own tools.
    fn grant_outer_orchestrators_program(&mut self) {
        let orchestrator = self.caller.orchestrator();
        if let Some(program) = orchestrator.and_then(|each| each.program.as_deref()) {
            let _ = self.grant_with_interpreters(program.as_os_str(), program, Path::new("/"));
        }
    }

    /// A client passes its directory on, and so must be able to start there.
    fn grant_start_dir(&mut self, client: &Client, orchestrator: &str) -> Result<(), Refusal> {
        let workspace = client.servers_workspace();
        if !within(&client.start_dir, workspace) {
            self.notices.push(format!(
                "{orchestrator} was launched in {}, so it may be unable to start agents here",
                show(workspace)
            ));
            return Ok(());
        }
        // Entering takes no grant, but mounts replace /tmp with one that holds only what is granted.
        if !client.start_dir.starts_with("/tmp") {
            return Ok(());
        }
        let dir = Resolved::unchecked(&client.start_dir);
        self.grant(Candidate::of_launcher(dir, Access::List))
    }

    /// Grants the files that tell the orchestrator what to run. An agent must not rewrite them.
    fn grant_inputs(
        &mut self,
        inputs: &Inputs,
        orchestration: &Orchestration,
        start_dir: &Path,
    ) -> Result<(), GrantError> {
        for word in inputs.invocation.command.iter().skip(1).map(Path::new) {
            let name = word.file_name().unwrap_or_default();
            if !fits_any_in_either_case(&orchestration.inputs, name) {
                continue;
            }
            let found = examine::target_if_any(&start_dir.join(word))?;
            let Some(file) = found.filter(Resolved::is_file) else {
                continue;
            };
            let origin = Origin::option_with_value(format!("{} input", orchestration.name), word);
            self.grant(Candidate {
                target: file.clone(),
                access: Access::Read,
                origin: origin.clone(),
                purpose: Purpose::AgentFile,
            })?;
            self.inputs_to_keep.push((file, origin));
        }
        Ok(())
    }

    /// Grants the installation of each agent whose policy is applied, and returns their names. An
    /// agent that cannot run is refused by its own launch, which says why.
    fn grant_agents(&mut self, start_dir: &Path) -> Vec<String> {
        let mut names = Vec::new();
        for name in self.policy.agents() {
            if let Ok(program) = search_path::find(self.caller, OsStr::new(name), start_dir) {
                let _ = self.grant_with_interpreters(OsStr::new(name), &program, start_dir);
                names.push(name.to_owned());
            }
        }
        names
    }

    /// The bundled agents in the installation of `program`.
    fn find_bundled(
        &self,
        orchestration: &Orchestration,
        program: Option<&Path>,
    ) -> Result<Vec<Resolved>, Unexamined> {
        let mut found: Vec<Resolved> = Vec::new();
        let Some(program) = program.and_then(existing) else {
            return Ok(found);
        };
        let dirs = program.steps().filter_map(|step| step.parent());
        let bin_dirs = dirs.filter(|dir| dir.ends_with("bin"));
        for prefix in bin_dirs.filter_map(Path::parent) {
            for in_packages in &orchestration.bundled {
                let pattern = Path::new(PYTHON_PACKAGES).join(in_packages);
                // What cannot be listed here cannot be loaded by the command either.
                for path in pattern::search(prefix, &pattern, &mut Vec::new()) {
                    // The user may have put a shim there.
                    if let Some(file) = examine::target(&path)?
                        && !path.is_symlink()
                        && file.is_file()
                        && self.rules.can_read(&file.path)
                        && !found.iter().any(|other| other.path == file.path)
                    {
                        found.push(file);
                    }
                }
            }
        }
        Ok(found)
    }
}
