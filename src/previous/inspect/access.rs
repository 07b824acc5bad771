//! Whether a launch allows one access, by which rule, and what would allow it.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use crate::previous::caller::Caller;
use crate::previous::cli::{Op, Request};
use crate::previous::error::Result;
use crate::previous::fs::{self, Resolved, within};
use crate::previous::grant::{Access, Blocked};
use crate::previous::plan::Report;
use crate::previous::plan::guarantee::{ABI_SOCKETS, Guarantee};
use crate::previous::plan::report::Granted;
use crate::previous::policy::schema::Mode;
use crate::previous::policy::{Layer, Policy, Scope, Source, system_file};
use crate::previous::proxy::HostPattern;
use crate::previous::store::Store;
use crate::previous::text::{glob, show};

/// Files that hold secrets wherever they are, besides those in credential directories.
const SECRET_NAMES: &str = ".netrc .git-credentials .npmrc .pypirc .pgpass .vault-token .env .env.* \
    .claude.json *credentials* auth.json oauth_creds.json shadow shadow- gshadow gshadow- \
    id_rsa id_ecdsa id_ed25519 *_key *.key *key.pem *.p12 *.pfx";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flag(pub &'static str, pub OsString);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Flag(Flag),
    /// What to do instead, where no flag would help.
    Advice(String),
}

pub struct Verdict {
    pub rule: String,
    /// `None` if the access is allowed.
    pub remedy: Option<Remedy>,
}

pub struct Judge {
    pub report: Report,
    blocked: Blocked,
    pub home: Option<PathBuf>,
    /// This process sees the files as the command does.
    inside: bool,
}

impl Judge {
    pub fn planned(request: &Request) -> Result<(Self, Store)> {
        let plan = crate::previous::plan_for(request)?;
        let (home, inside) = (Caller::find()?.home, plan.nested);
        Ok((
            Self {
                report: plan.report,
                blocked: plan.grant.blocked,
                home,
                inside,
            },
            plan.store,
        ))
    }

    /// The user's policy cannot be read from inside, so its blocks are not known.
    pub fn running(report: Report, caller: &Caller) -> Result<Self> {
        let store = Store::find(caller, None);
        let system = Policy::of(
            &system_file()?,
            &Scope {
                caller,
                store: &store,
                workspace: None,
            },
        )?;
        let blocked = Blocked::new(&system, caller, &store, &fs::Finder::default());
        Ok(Self {
            report,
            blocked,
            home: caller.home.clone(),
            inside: true,
        })
    }

    pub fn path(&self, op: Op, found: &Resolved) -> Verdict {
        let path = &*found.path;
        let (flag, access) = match op {
            Op::Read | Op::Exec => ("--read", Access::Read),
            Op::Write => ("--write", Access::Write),
            Op::Connect => ("--socket", Access::Socket),
        };
        let decision = self.report.decide(path, op == Op::Write);
        if let Some((shield, source)) = decision.rule.filter(|_| !decision.allowed) {
            let chosen = matches!(source, Source::Option(_) | Source::File(_));
            let remedy = match chosen {
                true => Remedy::Advice(format!("take that path out of {source}")),
                false => Remedy::Flag(Flag("--unprotect", shield.clone().into())),
            };
            return Verdict::denied(format!("{} is protected ({source})", show(&shield)), remedy);
        }
        let filtered = op == Op::Connect && self.report.guarantees.holds(Guarantee::Sockets);
        if filtered && self.report.host.abi < ABI_SOCKETS {
            let rule = format!(
                "Landlock ABI {} can only allow all Unix sockets or none",
                self.report.host.abi
            );
            return Verdict::denied(rule, Remedy::Flag(Flag("--without", "sockets".into())));
        }
        if let Some(dir) = self.out_of_sight(path) {
            let rule = format!(
                "the command has a {} of its own, without this in it",
                show(dir)
            );
            return Verdict::denied(rule, self.grant(flag, access, found));
        }
        if op == Op::Connect && !filtered {
            return Verdict::allowed("the `sockets` guarantee is waived".into());
        }
        let listing = op == Op::Read && found.is_dir();
        let grant = self
            .report
            .giving(if listing { Access::List } else { access }, path);
        let chosen = |grant: &&Granted| {
            op == Op::Connect && within(path, &grant.path) && reaches_sockets(grant)
        };
        match grant.or_else(|| self.report.grants.iter().find(chosen)) {
            Some(grant) => {
                let access = format!("{:?}", grant.access).to_lowercase();
                Verdict::allowed(format!(
                    "{access} {} ({})",
                    show(&*grant.path),
                    grant.source
                ))
            }
            None => {
                let rule = match self.report.giving(Access::Read, path) {
                    Some(grant) if op == Op::Write => {
                        format!("{} is read-only ({})", show(&*grant.path), grant.source)
                    }
                    _ => "no grant covers it".into(),
                };
                Verdict::denied(rule, self.grant(flag, access, found))
            }
        }
    }

    /// The private directory in which the command finds nothing where this process finds `path`.
    pub fn out_of_sight(&self, path: &Path) -> Option<&Path> {
        let dir = self
            .report
            .host
            .private
            .iter()
            .find(|dir| within(path, dir))
            .filter(|_| !self.inside)?;
        let carried = |grant: &Path| {
            grant != &**dir && within(grant, dir) && (within(path, grant) || within(grant, path))
        };
        let exists = path
            .ancestors()
            .take_while(|above| *above != &**dir)
            .any(Path::exists);
        (exists && !self.report.grants.iter().any(|grant| carried(&grant.path))).then_some(&**dir)
    }

    /// The narrowest grant that a launch would accept.
    fn grant(&self, flag: &'static str, access: Access, found: &Resolved) -> Remedy {
        let kind = found.path.metadata().map(|meta| meta.file_type());
        if kind.is_ok_and(|kind| kind.is_char_device() || kind.is_block_device()) {
            return Remedy::Advice("list it under `devices` in your user policy".into());
        }
        let mut existing = found.path.ancestors().filter_map(fs::existing);
        let Some(target) = existing
            .next()
            .filter(|target| access == Access::Write || target.path == found.path)
        else {
            return Remedy::Advice(format!("it does not exist; once it does, add {flag}"));
        };
        let is_home = Some(&target.path) == self.home.as_ref() && access == Access::Write;
        let objection = match is_home {
            true => Some("nothing can be made in or removed from the top of home".into()),
            false => self.blocked.objection(&target, access, Layer::Flag),
        };
        let beyond = || {
            self.blocked
                .outside_roots(&target.path, Layer::Flag)
                .filter(|_| access == Access::Write)
        };
        match objection.or_else(beyond) {
            None => Remedy::Flag(Flag(flag, target.path.into())),
            Some(why) if target.path == found.path => Remedy::Advice(why),
            Some(_) => Remedy::Advice(format!(
                "{} cannot be granted; make the path first, then add {flag}",
                show(&target.path)
            )),
        }
    }

    /// Whether `path` is a secret, or a directory with one at its top.
    pub fn is_credential(&self, path: &Path) -> bool {
        let named = |path: &Path| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            SECRET_NAMES
                .split_whitespace()
                .any(|pattern| glob(pattern.as_bytes(), name))
        };
        self.blocked.is_credential(path)
            || named(path)
            || fs::children(path).iter().any(|child| named(child))
    }

    /// Whether `dir` is ordinary enough to be suggested in place of several paths in it.
    pub fn is_ordinary(&self, dir: &Path) -> bool {
        let free = fs::existing(dir).is_some_and(|dir| {
            self.blocked
                .objection(&dir, Access::Write, Layer::Flag)
                .is_none()
        });
        free && Some(dir) != self.home.as_deref() && !self.is_credential(dir)
    }

    pub fn host(&self, host: &HostPattern) -> Verdict {
        let network = &self.report.network;
        let port = host.loopback_ports().first().copied();
        let flag = match port {
            Some(port) => Flag("--allow-port", port.to_string().into()),
            None => Flag("--allow-host", host.to_string().into()),
        };
        let listed = network.hosts.iter().find(|rule| rule.covers(host));
        match (network.mode, listed) {
            (Mode::Open, _) => Verdict::allowed("the network is open".into()),
            (_, None) if self.blocked.outside_hosts(host) => {
                let advice = Remedy::Advice("ask the system policy's administrator".into());
                Verdict::denied(
                    "it is not among the hosts that the system policy allows".into(),
                    advice,
                )
            }
            (Mode::None, _) => {
                let advice =
                    format!("use {flag} in place of --net none, or of the policy that closes it");
                Verdict::denied("the network is closed".into(), Remedy::Advice(advice))
            }
            (_, Some(rule)) => Verdict::allowed(format!("{rule} is in the allowlist")),
            _ if port.is_some_and(|port| network.ports.contains(&port)) => {
                Verdict::allowed(flag.to_string())
            }
            _ => Verdict::denied("it is not in the allowlist".into(), Remedy::Flag(flag)),
        }
    }
}

impl Verdict {
    fn allowed(rule: String) -> Self {
        Self { rule, remedy: None }
    }

    fn denied(rule: String, remedy: Remedy) -> Self {
        Self {
            rule,
            remedy: Some(remedy),
        }
    }
}

/// Sockets are reached in the directories that the user chose to write in, not in an agent's state.
fn reaches_sockets(Granted { access, source, .. }: &Granted) -> bool {
    *access == Access::Write
        && !matches!(
            source,
            Source::BuiltIn(_) | Source::Agent(_) | Source::Launcher
        )
}

/// Whether the file's own mode refuses this user, so that no grant would help.
pub fn refused_anyway(op: Op, path: &Path) -> bool {
    let mode = match op {
        Op::Read => AccessFlags::R_OK,
        Op::Write | Op::Connect => AccessFlags::W_OK,
        Op::Exec => AccessFlags::X_OK,
    };
    let nearest = path
        .ancestors()
        .map(|path| access(path, mode))
        .find(|answer| *answer != Err(Errno::ENOENT));
    nearest == Some(Err(Errno::EACCES))
}

/// Ready to paste into a shell.
impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.0, quote(&self.1))
    }
}

fn quote(word: &OsStr) -> String {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+:@,".contains(byte);
    let bytes = word.as_encoded_bytes();
    match word.to_str() {
        Some(text) if bytes.iter().all(plain) => text.to_owned(),
        Some(text) if show(text) == text => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            let escape = |byte: &u8| {
                if plain(byte) {
                    char::from(*byte).into()
                } else {
                    format!("\\x{byte:02x}")
                }
            };
            format!("$'{}'", bytes.iter().map(escape).collect::<String>())
        }
    }
}
