//! Finding policies: the system's and the user's own, and those that have a name.

use std::path::{Path, PathBuf};

use super::mistakes::Nearest;
use super::{PolicyError, PolicyFile};
use crate::base::examine::{self, Budget};
use crate::base::paths::has_extension;
use crate::base::text::show;
use crate::host::Caller;
use crate::model::Layer;

pub const SYSTEM_DIR: &str = "/etc/inbounds";
/// The file in a configuration directory that applies to every launch.
const MAIN_FILE: &str = "policy.toml";
/// How many entries the folders of named policies may have in all.
const MAX_LISTED: usize = 10_000;

/// Every file under `policies/`, as `build.rs` has parsed it.
pub const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

pub struct BuiltIn {
    pub group: Group,
    pub name: &'static str,
    pub text: &'static str,
    pub(super) parsed: &'static [u8],
}

impl BuiltIn {
    /// Whether a file in the folder of one of `groups` would take its place.
    fn is_among(&self, groups: &[Group]) -> bool {
        groups
            .iter()
            .any(|group| group.folder() == self.group.folder())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Applied to every launch: the base policy and the toolchains.
    Always,
    /// Applied when `--policy` or an `include` names it.
    Named,
    /// Applied also when the command has its name.
    Agent,
    /// Applied also when the command is one that it names.
    Orchestrator,
}

impl Group {
    /// The groups that a configuration directory has a folder for.
    pub const ON_DISK: [Self; 3] = [Self::Named, Self::Agent, Self::Orchestrator];

    /// The folder of a configuration directory that holds policies of this group.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Always | Self::Named => "policies",
            Self::Agent => "agents",
            Self::Orchestrator => "orchestrators",
        }
    }
}

/// A policy that has a name.
pub struct Listed {
    pub group: Group,
    pub name: String,
    /// `None` for a built-in policy.
    pub path: Option<PathBuf>,
}

pub fn system_file() -> Result<Option<PolicyFile>, PolicyError> {
    PolicyFile::read_if_present(&Path::new(SYSTEM_DIR).join(MAIN_FILE), Layer::System)
}

pub fn user_path(caller: &Caller) -> Option<PathBuf> {
    Some(caller.config_dir()?.join(MAIN_FILE))
}

/// A nested launch cannot read this file, and inherits its effects from the outer launch.
pub fn user_file(caller: &Caller) -> Result<Option<PolicyFile>, PolicyError> {
    match caller.config_dir() {
        Some(dir) if !caller.is_nested() => read_in(&dir, Path::new(MAIN_FILE), Layer::User),
        _ => Ok(None),
    }
}

/// The policy at `path` from the configuration directory `dir`, if there is one.
fn read_in(dir: &Path, path: &Path, layer: Layer) -> Result<Option<PolicyFile>, PolicyError> {
    match PolicyFile::read_if_present(&dir.join(path), layer) {
        Err(_) if layer == Layer::User && is_in_anothers_home(dir) => Ok(None),
        read => read,
    }
}

/// A home that belongs to someone else, as after `setpriv`, holds no policy of this user's. Here
/// not even the directory that holds `config_dir`, such as `~/.config`, can be seen.
fn is_in_anothers_home(config_dir: &Path) -> bool {
    let base = config_dir.parent().unwrap_or(config_dir);
    examine::metadata(base).is_err_and(|unexamined| unexamined.is_out_of_reach())
}

/// The policy of the agent called `name`.
pub fn agent(name: &str, caller: &Caller) -> Result<Option<PolicyFile>, PolicyError> {
    look_up(name, &[Group::Agent], caller.config_dir())
}

/// The policy of the orchestrator that has a command called `command`.
pub fn orchestrator(command: &str, caller: &Caller) -> Result<Option<PolicyFile>, PolicyError> {
    let groups = [Group::Orchestrator];
    let all = list_groups(&groups, caller)?;
    // The user's own come last in the list, and win.
    for listed in all.iter().rev() {
        let is_on_disk = |each: &Listed| each.name == listed.name && each.path.is_some();
        let file = if all.iter().any(is_on_disk) {
            look_up(&listed.name, &groups, caller.config_dir())?
        } else {
            built_in(&listed.name, &groups)?
        };
        if let Some(file) = file.filter(|file| file.is_for_command(command)) {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// The policy called `name`, of any group. The user's own are looked for in `user_dir`, if there is one.
pub(super) fn named(
    name: &str,
    user_dir: Option<PathBuf>,
) -> Result<Option<PolicyFile>, PolicyError> {
    look_up(name, &Group::ON_DISK, user_dir)
}

/// What a value of `--policy` names. It is a file if it has a slash or ends in `.toml`.
pub fn chosen(given: &Path, caller: &Caller) -> Result<PolicyFile, PolicyError> {
    if let Some(name) = given.to_str().filter(|name| !name.ends_with(".toml")) {
        // `inbounds -p "fix the bug" claude` is an easy mistake.
        if name.contains(' ') && !caller.expand("--policy", given)?.exists() {
            return Err(PolicyError::LooksLikePrompt(name.into()));
        }
        if !name.contains('/') {
            return named(name, caller.config_dir())?.ok_or_else(|| PolicyError::Unknown {
                name: name.into(),
                nearest: nearest_built_in(name),
            });
        }
    }
    PolicyFile::read(&caller.absolute("--policy", given)?, Layer::Named)
}

pub(super) fn nearest_built_in(name: &str) -> Nearest {
    Nearest::to(name, BUILT_IN.iter().map(|policy| policy.name))
}

/// The user's policy of that name, or else the system's, or else the built-in one.
fn look_up(
    name: &str,
    groups: &[Group],
    user_dir: Option<PathBuf>,
) -> Result<Option<PolicyFile>, PolicyError> {
    if name.contains('/') {
        return Ok(None);
    }
    let system_dir = Some(PathBuf::from(SYSTEM_DIR));
    for (dir, layer) in [(user_dir, Layer::User), (system_dir, Layer::System)] {
        let Some(dir) = dir else {
            continue;
        };
        for group in groups {
            let path = Path::new(group.folder()).join(format!("{name}.toml"));
            if let Some(file) = read_in(&dir, &path, layer)? {
                return Ok(Some(file));
            }
        }
    }
    built_in(name, groups)
}

fn built_in(name: &str, groups: &[Group]) -> Result<Option<PolicyFile>, PolicyError> {
    let mut all = BUILT_IN.iter();
    let found = all.find(|policy| policy.name == name && policy.is_among(groups));
    found.map(PolicyFile::built_in).transpose()
}

/// Every policy that has a name: the built-in ones, then the system's, then the user's.
pub fn list(caller: &Caller) -> Result<Vec<Listed>, PolicyError> {
    list_groups(&Group::ON_DISK, caller)
}

fn list_groups(groups: &[Group], caller: &Caller) -> Result<Vec<Listed>, PolicyError> {
    let mut all = Vec::new();
    for policy in BUILT_IN.iter().filter(|policy| policy.is_among(groups)) {
        all.push(Listed {
            group: policy.group,
            name: policy.name.to_owned(),
            path: None,
        });
    }
    let budget = Budget::of(MAX_LISTED);
    let user_dir = caller.config_dir().filter(|dir| !is_in_anothers_home(dir));
    for dir in [SYSTEM_DIR.into()].into_iter().chain(user_dir) {
        for &group in groups {
            for entry in examine::entries(&dir.join(group.folder()), &budget)? {
                let path = entry.path;
                if has_extension(&path, "toml") {
                    all.push(Listed {
                        group,
                        name: show(path.file_stem().unwrap_or_default()),
                        path: Some(path),
                    });
                }
            }
        }
    }
    Ok(all)
}
