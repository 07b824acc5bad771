//! Everything that a launch will do, as plain data. Building a plan changes nothing.

#![forbid(unsafe_code)]

mod env;
pub mod guarantee;
pub mod mounts;
pub mod network;
mod places;
pub mod report;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::previous::agent::Told;
use crate::previous::caller::{Caller, var};
use crate::previous::cli::Options;
use crate::previous::error::{Context, Error, Result, refuse};
use crate::previous::fs::{self, Resolved, within};
use crate::previous::grant::protect::Protected;
use crate::previous::grant::{Access, Grant, Rule};
use crate::previous::policy::file::PROJECT_FILE;
use crate::previous::policy::{Layer, Policy};
use crate::previous::sandbox::descriptors::{self, Inherited};
use crate::previous::sandbox::host::Host;
use crate::previous::store::{Setup, Store};
use crate::previous::text::{Os, digest, show};
use guarantee::{ABI_SOCKETS, Guarantee, Guarantees};
use mounts::Layout;
use places::Places;
pub use report::Report;

pub struct Plan {
    pub report: Report,
    pub grant: Grant,
    pub host: Host,
    pub store: Store,
    /// What to make first, all of it outside the workspace.
    pub setup: Vec<(PathBuf, Setup)>,
    pub layout: Option<Layout>,
    pub egress: Option<network::Egress>,
    pub descriptors: Vec<Inherited>,
    pub logs: Vec<(PathBuf, Layer)>,
    /// Where the command starts.
    pub cwd: Resolved,
    pub argv: Vec<OsString>,
    pub env: env::Variables,
    /// The directory and text of each project policy that the command can rewrite.
    pub loose_projects: Vec<(PathBuf, String)>,
    pub nested: bool,
    pub quiet: bool,
}

impl Plan {
    pub fn new(
        options: &Options,
        mut grant: Grant,
        told: Told,
        policy: &Policy,
        caller: &Caller,
        store: Store,
        host: Host,
    ) -> Result<Self> {
        let Told {
            agent,
            argv,
            env: told_env,
            given,
            notices: told_notices,
        } = told;
        let mode = network::mode(policy, caller);
        let open = policy.without.contains(&Guarantee::Network);
        let (guarantees, lacking) =
            Guarantees::assess(&host, policy, mode, &grant, caller.outer.as_ref())?;
        check_sockets(&grant, &host, &guarantees)?;
        let (network, egress) = if open {
            Default::default()
        } else {
            network::plan(policy, caller, &grant.rules, &host)?
        };
        let mut notices: Vec<_> = policy
            .warnings
            .iter()
            .chain(&grant.notices)
            .cloned()
            .chain(told_notices)
            .chain(lacking)
            .collect();

        let mounted = host.namespaces.usable();
        let Places {
            private,
            temp,
            launches,
            mut setup,
        } = Places::add_to(&mut grant, given, &store, mounted);
        notices.extend(guarantee::overridden(policy, &grant));
        if store.root.is_none() {
            notices.push("neither HOME nor /tmp is writable, so there is no cache and no record for `review`".into());
        }

        let cwd = grant
            .workspace
            .clone()
            .unwrap_or_else(|| Resolved::planned(&temp));
        if grant.protection.hides(&cwd.path) {
            refuse!(
                "{} is hidden, so the command cannot start in it; hide something narrower",
                show(&cwd.path)
            );
        }
        let layout = mounted.then(|| {
            Layout::new(
                private.clone(),
                &grant,
                policy,
                &guarantees,
                &host.namespaces,
            )
        });
        let protected: Vec<&Protected> = match mounted {
            _ if policy.without.contains(&Guarantee::Protect) => Vec::new(),
            true => grant.protection.paths.values().collect(),
            false => mounts::already_mounted(&grant.protection, &grant.rules, &host.namespaces)?,
        };
        let descriptors = descriptors::inherited(&options.keep_fd)?;
        notices.extend(descriptors::left_behind(&argv, &options.keep_fd));
        let logs = check_logs(policy, &grant, &descriptors)?;

        let temps = ["TMPDIR", "TMP", "TEMP"]
            .into_iter()
            .filter(|name| *name == "TMPDIR" || var(name).is_some());
        let mut set: env::Variables = temps
            .map(|name| (name.into(), temp.clone().into()))
            .collect();
        set.extend(policy.env.set.clone().into_iter().chain(told_env));
        set.insert("PWD".into(), cwd.path.clone().into());
        egress
            .iter()
            .for_each(|egress| egress.point_at_proxy(&mut set));
        let (mut env, env_report) = env::build(&policy.env, set);
        if protected
            .iter()
            .any(|protected| protected.hidden && protected.target.is_file())
        {
            // A mask has its file's size and time, so git then takes it for unchanged.
            env::add_git_config(
                &mut env,
                &[("core.checkStat", "minimal"), ("core.trustctime", "false")],
            );
        }

        let enabled = |name| var(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let mut report = Report {
            version: 1,
            cwd: grant.workspace.as_ref().map(|dir| Os::from(&dir.path)),
            settings_dir: grant.settings_dir.as_ref().map(Os::from),
            agent,
            program: grant.program.as_ref().ok().map(Os::from),
            argv: Vec::new(),
            grants: granted(&grant, &private),
            protected: shielded(&protected, caller),
            guarantees,
            network,
            env: report::Env::default(),
            host: report::Host {
                abi: host.abi,
                namespaces: mounted,
                private: private.iter().map(Os::from).collect(),
            },
            policies: policy.sources.clone(),
            read_only: grant.read_only,
            nested_cwd: match &caller.outer {
                Some(outer) => outer.nested_cwd,
                None => {
                    enabled("INBOUNDS_ENABLE_WORKING_DIRECTORY")
                        || enabled("CAO_ENABLE_WORKING_DIRECTORY")
                }
            },
            notices: Vec::new(),
        };
        // The command's own copy has no prompt in it, and is the same from one launch to the next.
        if let Some(dir) = launches {
            let json = serde_json::to_vec(&report).context(|| "cannot describe the launch")?;
            let file = dir.join(digest(&json) + ".json");
            env.insert(report::LAUNCH_VARIABLE.into(), file.clone().into());
            setup.push((file, Setup::File(json)));
        }
        notices.dedup();
        (report.argv, report.env, report.notices) =
            (argv.iter().map(Os::from).collect(), env_report, notices);
        let loose_projects = policy
            .projects
            .iter()
            .filter(|(dir, _)| report.decide(&dir.join(PROJECT_FILE), true).allowed)
            .cloned()
            .collect();
        let (nested, quiet) = (caller.outer.is_some(), options.quiet);
        Ok(Self {
            report,
            grant,
            host,
            store,
            setup,
            layout,
            egress,
            descriptors,
            logs,
            cwd,
            argv,
            env,
            loose_projects,
            nested,
            quiet,
        })
    }

    pub fn holds(&self, guarantee: Guarantee) -> bool {
        self.report.guarantees.holds(guarantee)
    }
}

fn granted(grant: &Grant, private: &[PathBuf]) -> Vec<report::Granted> {
    let private: Vec<_> = private
        .iter()
        .map(|dir| Rule::private(dir, Access::Write))
        .collect();
    let rules = grant.rules.iter().chain(&private);
    rules
        .map(|rule| report::Granted {
            path: Os::from(&rule.target.path),
            access: rule.access,
            source: rule.source.clone(),
        })
        .collect()
}

fn shielded(protected: &[&Protected], caller: &Caller) -> Vec<report::Shielded> {
    let own = protected.iter().map(|p| report::Shielded {
        path: Os::from(&p.target.path),
        hidden: p.hidden,
        source: p.origin.source.clone(),
    });
    own.chain(
        caller
            .outer
            .iter()
            .flat_map(|outer| outer.protected.iter().cloned()),
    )
    .collect()
}

/// Below ABI 9 the choice is between all Unix sockets and none.
fn check_sockets(grant: &Grant, host: &Host, guarantees: &Guarantees) -> Result<()> {
    let wanted = grant
        .rules
        .iter()
        .find(|rule| rule.access == Access::Socket);
    match wanted.filter(|_| host.abi < ABI_SOCKETS && guarantees.holds(Guarantee::Sockets)) {
        Some(rule) => refuse!(
            "{}: allowing only {} needs Landlock ABI 9 (Linux 7.1), not {}; add --without sockets to \
             open every Unix socket, Docker's and D-Bus's too",
            rule.source,
            show(&rule.target.path),
            host.abi,
        ),
        None => Ok(()),
    }
}

/// The audit logs, resolved, provided that the command can neither write nor redirect one.
fn check_logs(
    policy: &Policy,
    grant: &Grant,
    descriptors: &[Inherited],
) -> Result<Vec<(PathBuf, Layer)>> {
    let mut logs: Vec<(PathBuf, Layer)> = Vec::new();
    for (path, layer) in &policy.logs {
        // After `--user`, the log's directory may be closed to all but root.
        let log = crate::previous::sandbox::privileges::as_caller(|| fs::resolve(path))
            .context(|| format!("audit log {}", show(path)))?;
        let passed = descriptors
            .iter()
            .any(|fd| fd.writable && Some(fd.inode) == log.inode);
        if passed
            || grant.rules.can_write(&log.path)
            || grant.rules.planted(&log).is_some()
            || within(&log.path, Path::new("/dev"))
        {
            return Err(Error::ExposedLog(path.clone()));
        }
        if !logs.iter().any(|(known, _)| *known == log.path) {
            logs.push((log.path, *layer));
        }
    }
    Ok(logs)
}
