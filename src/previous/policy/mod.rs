//! Policy files and flags, layered into one [`Policy`]: everything wished for, nothing yet checked.

#![forbid(unsafe_code)]

pub mod agent;
mod expand;
pub mod file;
mod layer;
mod origin;
mod project;
pub mod schema;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::previous::caller::Caller;
use crate::previous::cli::{Net, Options};
use crate::previous::error::{Context, Result, refuse};
use crate::previous::grant::Access;
use crate::previous::plan::guarantee::Guarantee;
use crate::previous::proxy::HostPattern;
use crate::previous::review::Record;
use crate::previous::store::Store;
use crate::previous::text::show;
pub use file::File;
use layer::Layering;
pub use origin::{Layer, Name, Origin, Source};
use schema::Mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfMissing {
    Refuse,
    Skip,
    Create,
}

/// A path that someone wants granted.
#[derive(Clone, Debug)]
pub struct Wish {
    pub path: PathBuf,
    pub access: Access,
    pub if_missing: IfMissing,
    pub origin: Origin,
}

/// Paths to protect, hide or unprotect.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub pattern: PathBuf,
    /// A relative pattern applies here as well as in each writable directory.
    pub base: Option<PathBuf>,
    pub origin: Origin,
}

/// A file to put into a private directory.
pub struct Placement {
    pub from: PathBuf,
    pub to: PathBuf,
    pub how: Place,
    pub origin: Origin,
}

#[derive(Clone)]
pub enum Place {
    Link,
    /// Made from this text where it is, so not in a private directory.
    Seed(String),
    Copy {
        unset: Vec<String>,
    },
    Scrub {
        warning: Option<String>,
    },
}

#[derive(Default)]
pub struct Environment {
    pub drop: Vec<String>,
    pub pass: Vec<String>,
    pub scrub: Vec<String>,
    pub allowlist: bool,
    pub set: BTreeMap<OsString, OsString>,
}

#[derive(Default)]
pub struct Network {
    pub mode: Mode,
    pub hosts: Vec<HostPattern>,
    pub ports: Vec<u16>,
    pub private: Vec<HostPattern>,
    /// These join an allowlist, but do not ask for one.
    pub agent_hosts: Vec<HostPattern>,
    pub base_urls: Vec<String>,
    pub base_url_files: Vec<(PathBuf, Vec<String>)>,
}

#[derive(Default)]
pub struct Ceiling {
    pub roots: Option<Vec<PathBuf>>,
    pub hosts: Option<Vec<HostPattern>>,
}

#[derive(Default)]
pub struct Policy {
    /// Each file applied, in order.
    pub sources: Vec<Source>,
    /// Those of them that are on disk, other than the project's.
    pub files: Vec<PathBuf>,
    /// The directory and text of each project's.
    pub projects: Vec<(PathBuf, String)>,
    /// The directory of each `[workspace]` section, whether it applies or not.
    pub sections: Vec<(PathBuf, Origin)>,
    pub warnings: Vec<String>,
    pub wishes: Vec<Wish>,
    pub protect: Vec<Pattern>,
    pub hide: Vec<Pattern>,
    pub unprotect: Vec<Pattern>,
    pub block: Vec<(PathBuf, Origin)>,
    pub except: Vec<PathBuf>,
    pub reown: Vec<PathBuf>,
    pub read_only: bool,
    pub repository: bool,
    pub placements: Vec<Placement>,
    pub env: Environment,
    pub network: Network,
    pub require: Vec<(Guarantee, Source)>,
    pub without: Vec<Guarantee>,
    pub strict: bool,
    pub logs: Vec<(PathBuf, Layer)>,
    pub ceiling: Ceiling,
}

/// What a policy's variables and sections are read against.
pub struct Scope<'a> {
    pub caller: &'a Caller,
    pub store: &'a Store,
    pub workspace: Option<&'a Path>,
}

impl Policy {
    /// Applies the layers in order: built-in, system, user, `--policy`, project, flags.
    pub fn load(
        &mut self,
        options: &Options,
        agent: Option<&File>,
        history: &Record,
        scope: &Scope,
    ) -> Result<()> {
        let mut layers = Layering::new(self, scope);
        for (group, name, text) in file::BUILT_IN {
            if *group == "toolchains" || *name == "base" {
                layers.add(&File::built_in(name, text)?)?;
            }
        }
        layers.add_all(agent)?;
        layers.add_all(&system_file()?)?;
        layers.add_all(&user_file(scope.caller)?)?;
        for chosen in &options.policy {
            layers.add(&File::chosen(chosen, scope.caller)?)?;
        }
        self.add_projects(history, scope)?;
        self.add_flags(options, scope.caller)
    }

    /// Applies some files and nothing else.
    pub fn of<'f>(files: impl IntoIterator<Item = &'f File>, scope: &Scope) -> Result<Self> {
        let mut policy = Self::default();
        Layering::new(&mut policy, scope).add_all(files)?;
        Ok(policy)
    }

    fn add_flags(&mut self, options: &Options, caller: &Caller) -> Result<()> {
        for (option, paths, access) in [
            ("--write", &options.write, Access::Write),
            ("--read", &options.read, Access::Read),
            ("--socket", &options.socket, Access::Socket),
        ] {
            for path in paths {
                let (path, origin) = (caller.absolute(option, path)?, Origin::given(option, path));
                self.wishes.push(Wish {
                    path,
                    access,
                    if_missing: IfMissing::Refuse,
                    origin,
                });
            }
        }
        for (option, patterns, list) in [
            ("--protect", &options.protect, &mut self.protect),
            ("--hide", &options.hide, &mut self.hide),
            ("--unprotect", &options.unprotect, &mut self.unprotect),
        ] {
            for pattern in patterns {
                let pattern = caller.expand(pattern).context(|| option)?;
                let base = std::env::current_dir().ok();
                list.push(Pattern {
                    pattern,
                    base,
                    origin: Origin::flag(option),
                });
            }
        }
        for setting in &options.env {
            let (name, value) = crate::previous::agent::args::split_at_equals(setting);
            if name.is_empty() || name.as_encoded_bytes().trim_ascii().is_empty() {
                refuse!("--env needs a variable's name: NAME or NAME=VALUE");
            }
            if name
                .as_encoded_bytes()
                .iter()
                .any(|byte| *byte == b',' || byte.is_ascii_whitespace())
            {
                refuse!(
                    "--env takes one name, with no comma or space; repeat it for each variable"
                );
            }
            match value.map(OsString::from).or_else(|| std::env::var_os(name)) {
                Some(value) => drop(self.env.set.insert(name.to_owned(), value)),
                None => self.env.pass.push(show(name)),
            }
        }
        self.network
            .hosts
            .extend(options.allow_host.iter().cloned());
        self.network.ports.extend(&options.allow_port);
        if let Some(log) = &options.audit_log {
            self.logs
                .push((caller.absolute("--audit-log", log)?, Layer::Flag));
        }
        if !(self.network.hosts.is_empty() && self.network.ports.is_empty()) {
            self.network.mode = self.network.mode.max(Mode::Allowlist);
        }
        let lists = !(options.allow_host.is_empty() && options.allow_port.is_empty());
        match options.net {
            Some(Net::Open) if self.network.mode != Mode::Open => {
                refuse!(
                    "--net open contradicts a policy or option that closes the network; leave one out"
                )
            }
            Some(Net::None) => self.network.mode = Mode::None,
            _ => {}
        }
        if lists && self.network.mode == Mode::None {
            refuse!(
                "--allow-host and --allow-port contradict --net none (or a policy's); leave one out"
            );
        }
        self.require.extend(
            options
                .require
                .iter()
                .map(|&wanted| (wanted, Source::Option("--require".into()))),
        );
        self.without.extend(&options.without);
        if (lists || matches!(options.net, Some(Net::None)))
            && self.without.contains(&Guarantee::Network)
        {
            refuse!(
                "--without network (or a policy's) would leave open what the options close; leave one out"
            );
        }
        self.strict |= options.strict;
        Ok(())
    }
}

pub fn system_file() -> Result<Option<File>> {
    File::read_if_present(
        &Path::new(file::SYSTEM_DIR).join("policy.toml"),
        Layer::System,
    )
}

/// A nested launch cannot read this file, and inherits its effects from the outer one.
pub fn user_file(caller: &Caller) -> Result<Option<File>> {
    match caller.config_dir().filter(|_| caller.outer.is_none()) {
        Some(dir) => File::read_if_present(&dir.join("policy.toml"), Layer::User),
        None => Ok(None),
    }
}
