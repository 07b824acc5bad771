//! Adding one file to a policy, key by key. A layer adds to each list, and never removes from one.

use std::path::PathBuf;

use super::reader::{IfUnset, Reader, within_reach};
use super::schema::agent::Agent;
use super::schema::{self, Section, Text};
use super::{
    AgentHome, ApiSettings, BaseUrlFile, Ceiling, IfMissing, Method, NamedPath, PathRequest,
    Placement, Policy, PolicyError, PolicyFile, Problem, Requirement, Scope, catalog,
};
use crate::base::examine;
use crate::base::paths::within;
use crate::model::{Access, Guarantee, Layer, Origin, Source};
use crate::state::{CopyEdits, Reliance};

const MAX_PATHS: usize = 10_000;

/// A policy that is being built.
pub struct Layering<'a> {
    pub policy: Policy,
    pub scope: Scope<'a>,
    /// A system file is being applied, or a file that one includes. No file or option of the user's
    /// may stand in for those.
    by_system: bool,
    /// The sources that have been applied in that way.
    applied_by_system: Vec<Source>,
    /// The system's main file has been applied, so another file's ceiling can only narrow its own.
    pub is_ceiling_final: bool,
    /// The ceiling that an earlier pass over the layers found. It binds the layers before it too.
    pub known_ceiling: Option<&'a Ceiling>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Top,
    Nested,
}

impl<'a> Layering<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self {
            policy: Policy::default(),
            scope,
            by_system: false,
            applied_by_system: Vec::new(),
            is_ceiling_final: false,
            known_ceiling: None,
        }
    }

    /// Applies `file`, unless it has been applied already.
    pub fn add(&mut self, file: &PolicyFile) -> Result<(), PolicyError> {
        let source = file.source();
        // A project's file is held to its own rules even if `--policy` has named it too.
        let is_project = file.layer == Layer::Project;
        let is_new = is_project || !self.policy.sources.contains(&source);
        // The system's file counts even if the user's agent has had the same name, or included it.
        let by_system = self.by_system || file.layer == Layer::System;
        let is_new_for_system = by_system && !self.applied_by_system.contains(&source);
        if !is_new && !is_new_for_system {
            return Ok(());
        }
        if count_paths(&file.top) > MAX_PATHS {
            return Err(file.error(0, Problem::TooManyPaths));
        }
        tracing::debug!("applying {source}");
        if by_system {
            self.applied_by_system.push(source.clone());
        }
        if is_new {
            self.policy.sources.push(source);
        }
        if !is_project {
            self.policy.files.extend(file.path.clone());
        }

        let was_by_system = std::mem::replace(&mut self.by_system, by_system);
        self.add_section(file, &file.top, Depth::Top)?;
        self.by_system = was_by_system;
        Ok(())
    }

    fn add_section(
        &mut self,
        file: &PolicyFile,
        section: &Section,
        depth: Depth,
    ) -> Result<(), PolicyError> {
        let is_optional = section.files.optional || file.layer == Layer::BuiltIn;
        let reader = Reader {
            file,
            scope: self.scope,
            if_unset: if is_optional {
                IfUnset::Skip
            } else {
                IfUnset::Refuse
            },
        };
        if !reader.applies(section)? {
            return Ok(());
        }
        for name in &section.include {
            self.include(reader, name)?;
        }
        // What the outer launch granted and set up for this file is inherited from that launch.
        if self.was_applied_by_outer_launch(file) {
            self.set_up_again(reader, section)?;
        } else {
            self.add_grants(reader, &section.files)?;
            self.add_saved_paths(reader, &section.saved)?;
            for (file, contents) in &section.files.seed {
                self.add_seed(reader, file, contents)?;
            }
            self.add_links_and_copies(reader, section)?;
            for dir in &section.redirect {
                self.add_redirect(reader, dir)?;
            }
            self.add_variables(reader, &section.env)?;
            self.add_logs(reader, &section.audit)?;
            self.add_supervision(reader, section.run.supervise, section.run.timeout.as_ref())?;
            self.add_checkpoint(reader, &section.checkpoint)?;
            self.policy.notices.extend(section.warning.clone());
            if let Some(agent) = &section.agent {
                self.add_agent_files(reader, agent)?;
            }
        }
        if let Some(is_on) = section.agent_note {
            self.policy.agent_files.note_is_off = !is_on;
        }
        if let Some(access) = section.agent_dirs {
            self.policy.agent_dirs = access;
        }
        self.add_restrictions(reader, &section.files)?;
        self.add_homes(reader, &section.home)?;
        self.add_settings(reader, &section.settings)?;
        self.add_variable_filters(file, &section.env);
        self.add_guarantees(file, &section.guarantees);
        self.add_broker(&section.broker);
        self.add_network(reader, &section.network)?;
        self.add_credentials(reader, section)?;
        self.add_saved_hosts(reader, &section.saved)?;
        if let Some(agent) = &section.agent {
            self.add_agent_hosts(reader, agent)?;
        }
        if let Some(orchestrator) = &section.orchestrator {
            self.add_orchestrator(reader, orchestrator)?;
        }
        if let Some(ceiling) = &section.ceiling {
            if file.layer != Layer::System || depth != Depth::Top {
                let offset = file.text.find("ceiling").unwrap_or(0);
                return Err(file.error(offset, Problem::MisplacedCeiling));
            }
            self.add_ceiling(reader, ceiling)?;
        }
        for (dir, inner) in &section.workspace {
            if self.is_for_this_workspace(reader, dir)? {
                self.add_section(file, inner, Depth::Nested)?;
            }
        }
        for inner in &section.when {
            self.add_section(file, inner, Depth::Nested)?;
        }
        Ok(())
    }

    fn was_applied_by_outer_launch(&self, file: &PolicyFile) -> bool {
        let outer = self.scope.caller.outer.as_ref();
        outer.is_some_and(|outer| outer.policies.contains(&file.source()))
    }

    pub fn include(&mut self, reader: Reader, name: &Text) -> Result<(), PolicyError> {
        let user_dir = self.scope.caller.config_dir().filter(|_| !self.by_system);
        let Some(included) = catalog::named(&name.value, user_dir)? else {
            let problem = Problem::UnknownInclude {
                name: name.value.as_str().into(),
                nearest: catalog::nearest_built_in(&name.value),
            };
            return Err(reader.error(name, problem));
        };
        self.add(&included)
    }

    fn is_for_this_workspace(&mut self, reader: Reader, key: &Text) -> Result<bool, PolicyError> {
        let Some(path) = reader.path(key)? else {
            return Ok(false);
        };
        let found = within_reach(examine::target(&path))?;
        let origin = reader.origin(key);
        self.policy.sections.push(NamedPath { path, origin });

        let Some(dir) = found else {
            if key.value.contains('*') {
                return Err(reader.error(key, Problem::PatternInSection));
            }
            return Ok(false);
        };
        if !self
            .scope
            .workspace
            .is_some_and(|workspace| within(workspace, &dir.path))
        {
            return Ok(false);
        }
        match self.scope.trust.planted_link(&dir, Reliance::ChooseSection) {
            Some(link) => Err(reader.error(key, Problem::PlantedSection(link))),
            None => Ok(true),
        }
    }

    fn add_grants(&mut self, reader: Reader, files: &schema::Files) -> Result<(), PolicyError> {
        let if_missing = match reader.if_unset {
            IfUnset::Skip => IfMissing::Skip,
            IfUnset::Refuse => IfMissing::Refuse,
        };
        self.request(reader, &files.read, Access::Read, if_missing)?;
        self.request(reader, &files.write, Access::Write, if_missing)?;
        self.request(reader, &files.create, Access::Write, IfMissing::Create)?;
        self.request(reader, &files.devices, Access::Device, if_missing)?;
        if files.optional {
            self.request(reader, &files.sockets, Access::Socket, IfMissing::Skip)?;
        } else {
            // A built-in policy skips other paths, but is of no use without its sockets.
            let reader = reader.with(IfUnset::Refuse);
            self.request(reader, &files.sockets, Access::Socket, IfMissing::Refuse)?;
        }

        for text in &files.except {
            if !reader.file.layer.may_unblock() {
                return Err(reader.error(text, Problem::MisplacedExcept));
            }
            self.policy.except.extend(reader.path(text)?);
        }
        for text in &files.reown {
            self.policy.reown.extend(reader.path(text)?);
        }
        Ok(())
    }

    pub fn request(
        &mut self,
        reader: Reader,
        texts: &[Text],
        access: Access,
        if_missing: IfMissing,
    ) -> Result<(), PolicyError> {
        for text in texts {
            if access == Access::Write {
                self.note_usual_place(reader, text);
            }
            if let Some(path) = reader.path(text)? {
                self.policy.requests.push(PathRequest {
                    path,
                    access,
                    if_missing,
                    origin: reader.origin(text),
                });
            }
        }
        Ok(())
    }

    pub fn add_links_and_copies(
        &mut self,
        reader: Reader,
        section: &Section,
    ) -> Result<(), PolicyError> {
        for link in &section.link {
            let links = reader.placements(&link.from, &link.to, &link.entries, &Method::Link)?;
            self.policy.placements.extend(links);
        }
        for copy in &section.copy {
            let method = if !copy.scrub {
                Method::Copy {
                    edits: CopyEdits {
                        unset: copy.unset.to_vec(),
                        carry: copy.carry.to_vec(),
                        carry_lines: copy.carry_lines.to_vec(),
                        restore: copy.restore.to_vec(),
                        rebase: copy.rebase.to_vec(),
                        replace: Vec::new(),
                    },
                }
            } else if copy.unset.is_empty() {
                Method::Scrub {
                    warning: copy.warning.clone(),
                }
            } else {
                return Err(reader.error(&copy.from, Problem::ScrubAndUnset));
            };
            let copies = reader.placements(&copy.from, &copy.to, &copy.entries, &method)?;
            self.policy.placements.extend(copies);
        }
        Ok(())
    }

    fn add_seed(&mut self, reader: Reader, file: &Text, contents: &str) -> Result<(), PolicyError> {
        let Some(path) = reader.path(file)? else {
            return Ok(());
        };
        self.policy.requests.push(PathRequest {
            path: path.parent().unwrap_or(&path).to_owned(),
            access: Access::Read,
            if_missing: IfMissing::Create,
            origin: reader.origin(file),
        });
        self.policy.placements.push(Placement {
            from: path.clone(),
            to: path,
            method: Method::Seed(contents.to_owned()),
            origin: reader.origin(file),
        });
        Ok(())
    }

    fn add_restrictions(
        &mut self,
        reader: Reader,
        files: &schema::Files,
    ) -> Result<(), PolicyError> {
        let policy = &mut self.policy;
        policy.protect.extend(reader.patterns(&files.protect)?);
        policy.tracked.extend(reader.patterns(&files.tracked)?);
        policy.watch.extend(reader.patterns(&files.watch)?);
        policy.hide.extend(reader.patterns(&files.hide)?);
        policy.unprotect.extend(reader.patterns(&files.unprotect)?);
        policy.read_only |= files.read_only;
        policy.repository |= files.repository;
        policy.separate_caches |= files.separate_caches;
        policy.shared_tmp |= files.shared_tmp;
        policy.discard_tmp |= files.discard_tmp;
        for text in &files.block {
            if let Some(path) = reader.path(text)? {
                self.block(path, reader.origin(text))?;
            }
        }
        Ok(())
    }

    pub fn block(&mut self, path: PathBuf, origin: Origin) -> Result<(), PolicyError> {
        // A link behind a closed directory would leave its target unblocked.
        within_reach(examine::target(&path))?;
        self.policy.block.push(NamedPath { path, origin });
        Ok(())
    }

    fn add_homes(
        &mut self,
        reader: Reader,
        homes: &[schema::AgentHome],
    ) -> Result<(), PolicyError> {
        for home in homes {
            if let Some(dir) = reader.path(&home.dir)? {
                self.policy.homes.push(AgentHome {
                    dir,
                    writable: home.writable.to_vec(),
                    inert: home.inert.to_vec(),
                    origin: reader.origin(&home.dir),
                });
            }
        }
        Ok(())
    }

    fn add_guarantees(&mut self, file: &PolicyFile, wanted: &schema::Guarantees) {
        if wanted.strict && self.by_system {
            // `--without` can waive a part of `strict`, so the system's is required one by one.
            for guarantee in Guarantee::defaults() {
                if !wanted.without.contains(&guarantee) {
                    self.require(guarantee, file);
                }
            }
        } else if wanted.strict {
            self.policy.strict = true;
        }
        for &guarantee in &wanted.require {
            self.require(guarantee, file);
        }
        self.policy.without.extend(&wanted.without);
    }

    pub fn require(&mut self, guarantee: Guarantee, file: &PolicyFile) {
        let by = file.source();
        self.policy.require.push(Requirement { guarantee, by });
    }

    fn add_broker(&mut self, wanted: &schema::Broker) {
        let broker = &mut self.policy.broker;
        broker.mode = wanted.mode.unwrap_or(broker.mode);
        broker.protect |= wanted.protect;
    }

    fn add_network(&mut self, reader: Reader, wanted: &schema::Network) -> Result<(), PolicyError> {
        let network = &mut self.policy.network;
        network.mode = network.mode.max(wanted.mode);
        network.vsock |= wanted.vsock;
        network.hosts.extend(reader.hosts(&wanted.allow_hosts)?);
        network.private.extend(reader.hosts(&wanted.private_hosts)?);
        network
            .ports
            .extend(wanted.allow_ports.iter().map(|port| port.get()));
        Ok(())
    }

    fn add_agent_hosts(&mut self, reader: Reader, agent: &Agent) -> Result<(), PolicyError> {
        let network = &mut self.policy.network;
        for host in &agent.hosts {
            let host = host.parse().map_err(|cause| PolicyError::AgentHost {
                policy: reader.file.source(),
                cause,
            })?;
            network.agent_hosts.push(host);
        }
        network
            .base_url_variables
            .extend_from_slice(&agent.base_url_env);
        for (file, keys) in &agent.base_url_files {
            if let Some(path) = reader.with(IfUnset::Skip).path(file)? {
                let keys = keys.to_vec();
                network.base_url_files.push(BaseUrlFile { path, keys });
            }
        }
        let mut files = Vec::new();
        for file in &agent.api.files {
            files.extend(reader.with(IfUnset::Skip).path(file)?);
        }
        network.apis.push(ApiSettings {
            agent: reader.file.name.to_string(),
            files,
            api: agent.api.clone(),
        });
        Ok(())
    }
}

fn count_paths(section: &Section) -> usize {
    let files = &section.files;
    let lists = [
        &files.read,
        &files.write,
        &files.create,
        &files.sockets,
        &files.devices,
        &files.protect,
        &files.tracked,
        &files.watch,
        &files.hide,
        &files.unprotect,
        &files.block,
        &files.except,
        &files.reown,
    ];
    let mut count = files.seed.len() + section.copy.len() + section.link.len();
    count += section.checkpoint.skip.len() + section.checkpoint.keep.len();
    count += section.checkpoint.rebuildable.len();
    count += section.home.len() + section.redirect.len();
    count += section.credential.len() + section.credentials.close.len();
    for saved in &section.saved {
        count += saved.read.len() + saved.write.len();
    }
    for tool in &section.settings {
        count += tool.files.len() + tool.config.len() + tool.above.len();
    }
    for list in lists {
        count += list.len();
    }
    for inner in section.workspace.values().chain(&section.when) {
        count += count_paths(inner);
    }
    count
}
