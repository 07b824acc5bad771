//! Which failed calls were the sandbox's doing, and which of those matter.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::Path;

use nix::errno::Errno;

use super::decode::{Wish, is_served, wishes};
use crate::previous::cli::Op;
use crate::previous::fs::{self, within};
use crate::previous::inspect::access::{Flag, Judge, Remedy, refused_anyway};
use crate::previous::plan::guarantee::Guarantee;
use crate::previous::policy::schema::Mode;
use crate::previous::proxy::HostPattern;
use crate::previous::sandbox::ptrace::Failure;
use crate::previous::text::{glob, show};

/// The most distinct failures that are remembered.
const LIMIT: usize = 10_000;

/// What programs try out of habit, and do without.
const HABITS: &str = "*/__pycache__ */__pycache__/* */nscd/socket /run/systemd/userdb /run/systemd/userdb/* \
    /dev/log /run/systemd/journal/* /proc/* /sys/* */.bashrc */.bash_profile */.profile */.zshenv */.zshrc \
    */.inputrc */.terminfo/* */.*_history */.lesshst */.viminfo";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    /// `None` for a credential, which is never suggested.
    pub remedy: Option<Remedy>,
    pub what: String,
}

pub struct Denials<'a> {
    judge: &'a Judge,
    /// Habits are listed too.
    all: bool,
    seen: BTreeSet<Wish>,
    pub found: BTreeSet<Denial>,
    pub habits: usize,
}

impl<'a> Denials<'a> {
    pub fn new(judge: &'a Judge, all: bool) -> Self {
        Self {
            judge,
            all,
            seen: BTreeSet::new(),
            found: BTreeSet::new(),
            habits: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.seen.len() >= LIMIT
    }

    pub fn add_call(&mut self, call: &Failure) {
        for wish in wishes(call) {
            let missing = match &wish {
                Wish::Path(_, path) | Wish::Entry(path) => {
                    call.errno == Errno::ENOENT && self.judge.out_of_sight(path).is_none()
                }
                _ => false,
            };
            if missing || self.is_full() || !self.seen.insert(wish.clone()) {
                continue;
            }
            let denial = match wish {
                Wish::Path(op, path) => self.path(op, &path, false),
                Wish::Entry(path) => self.path(Op::Write, &path, true),
                Wish::Address(address) => self.address(address),
                Wish::Call(guarantee, what) => self.call(guarantee, what),
            };
            self.found.extend(denial);
        }
    }

    /// A connection that the proxy refused.
    pub fn add_host(&mut self, host: &str, reason: String) {
        let usual = host
            .strip_suffix(":443")
            .or(host.strip_suffix(":80"))
            .filter(|_| !reason.contains("--allow-port"));
        let pattern = usual.unwrap_or(host).parse::<HostPattern>().ok();
        let remedy = pattern
            .and_then(|pattern| self.judge.host(&pattern).remedy)
            .or(Some(Remedy::Advice(reason)));
        self.found.insert(Denial {
            remedy,
            what: format!("connect {host}"),
        });
    }

    fn path(&mut self, op: Op, path: &Path, entry: bool) -> Option<Denial> {
        // A link into /proc would lead to this process's descriptors, not the command's.
        let resolve = |path| {
            fs::resolve(path)
                .ok()
                .filter(|found| !found.links.iter().any(|link| link.starts_with("/proc")))
        };
        let mut found = resolve(if entry { path.parent()? } else { path })?;
        let shown = if entry {
            found.path.join(path.file_name()?)
        } else {
            found.path.clone()
        };
        // An entry is its directory's to change, unless it is protected itself.
        let decision = self.judge.report.decide(&shown, true);
        if entry
            && (!decision.allowed && decision.rule.is_some() || shown.symlink_metadata().is_err())
        {
            found = fs::Resolved::planned(&shown);
        }
        let remedy = self.judge.path(op, &found).remedy?;
        if refused_anyway(op, &found.path) || (op != Op::Write && found.inode.is_none()) {
            return None;
        }
        if !self.all && self.is_habit(op, &shown) {
            self.habits += 1;
            return None;
        }
        let exposes = matches!(&remedy, Remedy::Flag(Flag("--read" | "--write", granted)) if self.judge.is_credential(granted.as_ref()));
        let secret = exposes || self.judge.is_credential(&shown);
        Some(Denial {
            remedy: (!secret).then_some(remedy),
            what: format!("{op} {}", show(&shown)),
        })
    }

    fn is_habit(&self, op: Op, path: &Path) -> bool {
        // Tools list each directory above their own, looking for settings.
        let above = op == Op::Read
            && self
                .judge
                .report
                .cwd
                .as_ref()
                .is_some_and(|cwd| within(cwd, path));
        above
            || HABITS
                .split_whitespace()
                .any(|pattern| glob(pattern.as_bytes(), path.as_os_str().as_encoded_bytes()))
    }

    fn address(&self, address: SocketAddr) -> Option<Denial> {
        let remedy = match address.port() {
            _ if self.judge.report.network.mode != Mode::Allowlist => return None,
            53 => Remedy::Advice(
                "only the proxy looks up names; make the program use HTTPS_PROXY".into(),
            ),
            port if address.ip().is_loopback() => {
                // If nothing listens outside, the command was waiting for a server of its own.
                let pattern = format!("localhost:{port}")
                    .parse()
                    .ok()
                    .filter(|_| is_served("self", port))?;
                self.judge.host(&pattern).remedy?
            }
            _ => Remedy::Advice(
                "the proxy is the only way out; make the program use HTTPS_PROXY".into(),
            ),
        };
        Some(Denial {
            remedy: Some(remedy),
            what: format!("connect {address}"),
        })
    }

    /// Giving up a guarantee is named, but never put among the ready flags.
    fn call(&self, guarantee: Guarantee, what: &str) -> Option<Denial> {
        let advice = match guarantee {
            Guarantee::Network => {
                "the network is closed; use --allow-host in place of --net none".into()
            }
            Guarantee::Sockets => {
                "harmless after a user or host look-up; otherwise it takes --without sockets".into()
            }
            Guarantee::Privileges => {
                "a command cannot have privileges or a sandbox of its own".into()
            }
            _ => format!("it takes --without {guarantee}"),
        };
        let holds = self.judge.report.guarantees.holds(guarantee);
        holds.then(|| Denial {
            remedy: Some(Remedy::Advice(advice)),
            what: what.into(),
        })
    }
}
