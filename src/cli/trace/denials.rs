//! Which failed calls were the sandbox's doing, and which of those matter.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::geteuid;

use super::decode::{self, Intent};
use super::{listeners, unexplained};
use crate::base::paths::within;
use crate::base::pattern;
use crate::base::resolve::{Resolved, resolve};
use crate::base::text::show;
use crate::cli::explain::limitations::{self, MountTable};
use crate::cli::explain::{Action, Explainer, Remedy};
use crate::model::{
    Guarantee, HostPattern, NetworkMode, Operation, Override, ProxyDecision, Report, Source,
    WEB_PORTS,
};
use crate::sys::ptrace::FailedCall;

/// The most distinct failures that are remembered.
const MAX_INTENTS: usize = 10_000;

const DNS_PORT: u16 = 53;

/// What programs try out of habit, and do without.
const HABITS: &[&str] = &[
    "*/__pycache__",
    "*/__pycache__/*",
    "*/nscd/socket",
    "/run/systemd/userdb",
    "/run/systemd/userdb/*",
    "/dev/log",
    "/run/systemd/journal/*",
    "/proc/*",
    "/sys/*",
    "*/.bashrc",
    "*/.bash_profile",
    "*/.profile",
    "*/.zshenv",
    "*/.zshrc",
    "*/.inputrc",
    "*/.terminfo/*",
    "*/.*_history",
    "*/.lesshst",
    "*/.viminfo",
];

/// What is done with the denials that programs do without.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habits {
    Counted,
    Listed,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    /// There is none for a credential, which is never suggested.
    pub remedy: Option<Remedy>,
    pub what: String,
}

pub struct Denials<'a> {
    explainer: &'a Explainer<'a>,
    habits: Habits,
    mounts: MountTable,
    seen: BTreeSet<Intent>,
    pub listed: BTreeSet<Denial>,
    /// The guarantees that have denied something that is listed.
    pub guarantees: BTreeSet<Guarantee>,
    pub habits_left_out: usize,
}

impl<'a> Denials<'a> {
    pub fn new(explainer: &'a Explainer, habits: Habits) -> Self {
        Self {
            explainer,
            habits,
            mounts: MountTable::read(),
            seen: BTreeSet::new(),
            listed: BTreeSet::new(),
            guarantees: BTreeSet::new(),
            habits_left_out: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.seen.len() >= MAX_INTENTS
    }

    pub fn add_call(&mut self, call: &FailedCall) {
        for intent in decode::intents(call) {
            if self.is_full() || self.is_simply_missing(&intent, call.errno) {
                continue;
            }
            if !self.seen.insert(intent.clone()) {
                continue;
            }
            match intent {
                Intent::UsePath(Action::Write, path) if limitations::is_thread_name(&path) => {
                    self.add_thread_name();
                }
                Intent::UsePath(action, path) => self.add_path(action, &path, call.errno),
                Intent::ChangeEntry(path) => self.add_entry(&path, call.errno),
                Intent::Reparent { from, to } => self.add_reparenting(&from, &to),
                Intent::ChangeOwner => self.add_change_of_owner(),
                Intent::Run32Bit(program) => {
                    let what = format!("run {}", show(program));
                    self.list_limitation(what, limitations::PROGRAMS_OF_32_BITS);
                }
                Intent::Reach(peer) => self.add_peer(peer),
                Intent::MakeVsock => self.add_vsock(),
                Intent::Guarded { guarantee, what } => self.add_guarded(guarantee, what),
            }
        }
    }

    pub fn add_refused_host(&mut self, refused: ProxyDecision) {
        let what = format!("connect {}:{}", refused.host, refused.port);
        let remedy = match pattern_to_allow(&refused) {
            Some(host) => self.explainer.explain_host(&host).into_remedy(),
            None => None,
        };
        // The proxy also refuses some hosts that are in the allowlist, and its reason says why.
        let remedy = remedy.unwrap_or(Remedy::Advice(refused.reason));
        self.list(Guarantee::Network, what, Some(remedy));
    }

    fn list(&mut self, by: Guarantee, what: String, remedy: Option<Remedy>) {
        self.guarantees.insert(by);
        self.listed.insert(Denial { remedy, what });
    }

    /// No mechanism is named for these, since no guarantee could be waived to allow them.
    fn list_limitation(&mut self, what: String, cause: &str) {
        let remedy = Some(Remedy::advice(cause));
        self.listed.insert(Denial { remedy, what });
    }

    /// Most programs go on when they cannot name a thread. CUDA does not.
    fn add_thread_name(&mut self) {
        let mut grants = self.explainer.report.grants.iter();
        let has_gpu = grants.any(|grant| pattern::fits("/dev/nvidia*", &*grant.path))
            || self
                .explainer
                .report
                .policies
                .contains(&Source::BuiltIn("gpu".into()));
        if has_gpu || self.habits == Habits::Listed {
            let what = "write /proc/self/task/N/comm".to_owned();
            self.list_limitation(what, limitations::THREAD_NAMES);
        } else {
            self.habits_left_out += 1;
        }
    }

    fn add_reparenting(&mut self, from: &Path, to: &Path) {
        if unexplained::is_refused_reparenting(from, to, self.explainer) {
            let what = format!("rename or link {} to {}", show(from), show(to));
            self.list_limitation(what, limitations::REPARENTING);
        }
    }

    fn add_change_of_owner(&mut self) {
        if geteuid().is_root() {
            self.list_limitation("change a file's owner".to_owned(), limitations::OWNERS);
        }
    }

    /// Whether the command found nothing at a path, and no private directory is the cause.
    fn is_simply_missing(&self, intent: &Intent, errno: Errno) -> bool {
        let (Intent::UsePath(_, path) | Intent::ChangeEntry(path)) = intent else {
            return false;
        };
        if errno != Errno::ENOENT {
            return false;
        }
        let decision = self.explainer.permissions.decide(Operation::Read, path);
        !matches!(decision.overridden, Some(Override::OutOfSight(_)))
    }

    fn add_path(&mut self, action: Action, path: &Path, errno: Errno) {
        if let Some(target) = resolve_for_command(path) {
            self.add_if_denied(action, &target, &target.path, errno);
        }
    }

    /// An entry is its directory's to change, unless it is protected itself or does not exist yet.
    fn add_entry(&mut self, path: &Path, errno: Errno) {
        let Some(dir) = path.parent().and_then(resolve_for_command) else {
            return;
        };
        let Some(name) = path.file_name() else {
            return;
        };
        let entry = dir.path.join(name);
        let decision = self.explainer.permissions.decide(Operation::Write, &entry);
        let is_protected = matches!(decision.overridden, Some(Override::Protected(_)));
        if is_protected || entry.symlink_metadata().is_err() {
            self.add_if_denied(Action::Write, &Resolved::unchecked(&entry), &entry, errno);
        } else {
            self.add_if_denied(Action::Write, &dir, &entry, errno);
        }
    }

    /// Lists `action` on `named`, if the sandbox denies it on `target` and a grant would help.
    fn add_if_denied(&mut self, action: Action, target: &Resolved, named: &Path, errno: Errno) {
        let Some(remedy) = self.explainer.explain_path(action, target).into_remedy() else {
            if let Some(cause) = unexplained::cause(action, &target.path, errno, &self.mounts) {
                self.list_limitation(format!("{action} {}", show(named)), cause);
            }
            return;
        };
        let finds_nothing = action != Action::Write && !target.exists();
        if finds_nothing || action.is_refused_by_mode(&target.path) {
            return;
        }
        if self.habits == Habits::Counted && self.is_habit(action, named) {
            self.habits_left_out += 1;
            return;
        }
        let what = format!("{action} {}", show(named));
        let is_secret = self.explainer.is_credential(named) || self.exposes_credential(&remedy);
        let by = self.explainer.guarantee_for(action, target);
        self.list(by, what, (!is_secret).then_some(remedy));
    }

    fn exposes_credential(&self, remedy: &Remedy) -> bool {
        if let Remedy::Add(suggestion) = remedy
            && let Some(tree) = suggestion.granted_tree()
        {
            return self.explainer.is_credential(tree);
        }
        false
    }

    fn is_habit(&self, action: Action, path: &Path) -> bool {
        // Tools list each directory above their own, looking for settings.
        if action == Action::Read
            && let Some(workspace) = &self.explainer.report.cwd
            && within(workspace, path)
        {
            return true;
        }
        HABITS.iter().any(|habit| pattern::fits(habit, path))
    }

    fn add_peer(&mut self, peer: SocketAddr) {
        if let Some(remedy) = self.remedy_for_peer(peer) {
            self.list(Guarantee::Network, format!("connect {peer}"), Some(remedy));
        }
    }

    fn remedy_for_peer(&self, peer: SocketAddr) -> Option<Remedy> {
        if self.explainer.report.network.mode != NetworkMode::Allowlist {
            return None;
        }
        if peer.port() == DNS_PORT {
            let advice = "only the proxy looks up names; make the program use HTTPS_PROXY";
            return Some(Remedy::advice(advice));
        }
        if !peer.ip().is_loopback() {
            let advice = "the proxy is the only way out; make the program use HTTPS_PROXY";
            return Some(Remedy::advice(advice));
        }
        // If nothing listens outside, the command was waiting for a server of its own.
        if !listeners::listens_here(peer.port()) {
            return None;
        }
        let host = HostPattern::localhost(peer.port());
        self.explainer.explain_host(&host).into_remedy()
    }

    fn add_vsock(&mut self) {
        if !self.explainer.report.network.vsock {
            let advice = "it takes an open network, and `network.vsock = true` in a policy";
            let what = "make a vsock socket".to_owned();
            self.list(Guarantee::Network, what, Some(Remedy::advice(advice)));
        }
    }

    fn add_guarded(&mut self, guarantee: Guarantee, what: &str) {
        let report = self.explainer.report;
        if report.guarantees.holds(guarantee) {
            let advice = advice_on(guarantee, report);
            self.list(guarantee, what.to_owned(), Some(advice));
        }
    }
}

/// Giving up a guarantee is only ever advice, so that it is never among the options to paste.
fn advice_on(guarantee: Guarantee, report: &Report) -> Remedy {
    match guarantee {
        Guarantee::Network if report.network.mode == NetworkMode::Allowlist => Remedy::advice(
            "only TCP works, and only the proxy looks up names; make the program use HTTPS_PROXY",
        ),
        Guarantee::Network => {
            Remedy::advice("the network is closed; use --allow-host in place of --net none")
        }
        Guarantee::Sockets if report.closes_sockets() => Remedy::advice(
            "harmless after a user or host look-up; otherwise it takes --without sockets",
        ),
        Guarantee::Privileges => {
            Remedy::advice("a command cannot have privileges or a sandbox of its own")
        }
        other => Remedy::Advice(format!("it takes --without {other}")),
    }
}

/// A link in /proc would lead to this process's descriptors, and not to the command's.
fn resolve_for_command(path: &Path) -> Option<Resolved> {
    let found = resolve(path).ok()?;
    if found.links.iter().any(|link| link.starts_with("/proc")) {
        return None;
    }
    Some(found)
}

/// A web port is left out, except on the host's loopback, where each port is allowed by itself.
fn pattern_to_allow(refused: &ProxyDecision) -> Option<HostPattern> {
    if WEB_PORTS.contains(&refused.port) && !refused.is_for_localhost() {
        return refused.host.parse().ok();
    }
    format!("{}:{}", refused.host, refused.port).parse().ok()
}
