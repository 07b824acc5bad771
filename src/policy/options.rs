//! Adding the command line's options to a policy. They are its last layer.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::layering::Layering;
use super::{AuditLog, IfMissing, PathPattern, PathRequest, PolicyError, Requirement};
use crate::base::text::{is_blank, show, split_at_equals};
use crate::host::Caller;
use crate::model::{
    Access, AgentDirs, BrokerMode, Guarantee, Layer, NetOption, NetworkMode, Options, Origin,
    Source,
};

impl Layering<'_> {
    pub fn add_options(&mut self, options: &Options) -> Result<(), PolicyError> {
        let caller = self.scope.caller;
        self.request_paths("--write", &options.write, Access::Write)?;
        self.request_paths("--read", &options.read, Access::Read)?;
        self.request_paths("--socket", &options.socket, Access::Socket)?;

        let policy = &mut self.policy;
        policy
            .protect
            .extend(patterns("--protect", &options.protect, caller)?);
        policy
            .hide
            .extend(patterns("--hide", &options.hide, caller)?);
        policy
            .unprotect
            .extend(patterns("--unprotect", &options.unprotect, caller)?);
        policy.logs.extend(AuditLog::from_options(options, caller)?);

        for &guarantee in &options.require {
            let by = Source::Option("--require".into());
            policy.require.push(Requirement { guarantee, by });
        }
        policy.without.extend(&options.without);
        policy.strict |= options.strict;
        policy.agent_files.note_is_off |= options.no_note;
        if options.no_broker {
            policy.broker.mode = BrokerMode::Never;
        }

        self.choose_agent_dirs(options.agent_dirs)?;
        self.choose_credentials(options.credentials)?;
        for setting in &options.env {
            self.add_variable(setting)?;
        }
        self.add_run_options(options)?;
        self.add_network_options(options)
    }

    /// Once an outer launch has chosen `read`, that holds for every launch inside it.
    fn choose_agent_dirs(&mut self, option: Option<AgentDirs>) -> Result<(), PolicyError> {
        let outer = self.scope.caller.outer.as_ref();
        let is_bound = outer.is_some_and(|outer| outer.agent_dirs == AgentDirs::Read);
        self.policy.agent_dirs = match option {
            Some(AgentDirs::Write) if is_bound => return Err(PolicyError::AgentDirsBeyondOuter),
            _ if is_bound => AgentDirs::Read,
            chosen => chosen.unwrap_or(self.policy.agent_dirs),
        };
        Ok(())
    }

    fn request_paths(
        &mut self,
        option: &'static str,
        paths: &[PathBuf],
        access: Access,
    ) -> Result<(), PolicyError> {
        for path in paths {
            self.policy.requests.push(PathRequest {
                path: self.scope.caller.absolute(option, path)?,
                access,
                if_missing: IfMissing::Refuse,
                origin: Origin::option_with_value(option, path),
            });
        }
        Ok(())
    }

    /// `--env NAME=VALUE` sets a variable, and `--env NAME` passes the caller's.
    fn add_variable(&mut self, setting: &OsStr) -> Result<(), PolicyError> {
        let (name, value) = split_at_equals(setting);
        if is_blank(name) {
            return Err(PolicyError::EnvWithoutName);
        }
        let separates = |byte: &u8| *byte == b',' || byte.is_ascii_whitespace();
        if name.as_encoded_bytes().iter().any(separates) {
            return Err(PolicyError::EnvWithSeveralNames);
        }
        if self.may_not_set(Layer::Flag, name) {
            return Err(PolicyError::EnvUnderCeiling(name.into()));
        }
        let env = &mut self.policy.env;
        if let Some(value) = value.or(self.scope.caller.env.get_even_if_empty(name)) {
            env.set.insert(name.to_owned(), value.to_owned());
        } else {
            // No variable has this very name, so it may be a pattern.
            env.pass.push(show(name));
        }
        Ok(())
    }

    fn add_network_options(&mut self, options: &Options) -> Result<(), PolicyError> {
        let network = &mut self.policy.network;
        network.hosts.extend_from_slice(&options.allow_host);
        network.ports.extend_from_slice(&options.allow_port);
        if !network.hosts.is_empty() || !network.ports.is_empty() {
            network.mode = network.mode.max(NetworkMode::Allowlist);
        }
        if options.net == Some(NetOption::Open) && network.mode != NetworkMode::Open {
            return Err(PolicyError::OpenContradictsClosed);
        }

        let closes = options.net == Some(NetOption::None);
        if closes {
            network.mode = NetworkMode::None;
        }
        let allows_some = !options.allow_host.is_empty() || !options.allow_port.is_empty();
        if allows_some && network.mode == NetworkMode::None {
            return Err(PolicyError::AllowlistContradictsNone);
        }
        if (closes || allows_some) && self.policy.waives(Guarantee::Network) {
            return Err(PolicyError::WaiverContradictsClosed);
        }
        Ok(())
    }
}

fn patterns(
    option: &'static str,
    given: &[PathBuf],
    caller: &Caller,
) -> Result<Vec<PathPattern>, PolicyError> {
    let mut patterns = Vec::new();
    for pattern in given {
        patterns.push(PathPattern {
            pattern: caller.expand(option, pattern)?,
            base: caller.current_dir.clone().ok(),
            origin: Origin::option(option),
        });
    }
    Ok(patterns)
}
