//! `inbounds shim`. A shim is a link to the launcher under a command's name, for programs that
//! start the command themselves. Nothing but a shim is ever replaced or removed.

mod effect;
mod login_shell;
mod started;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::arguments::{PROGRAM, ShimAction, ShimArgs};
use super::output::Output;
use super::{Error, agents};
use crate::base::files;
use crate::base::os_text::OsText;
use crate::base::text::show;
use crate::host::Caller;
use crate::host::search_path::{self, SHIM_MARKER, is_shim};
use crate::policy::PolicyError;
use effect::Effects;
pub use started::command_behind;

#[derive(Debug, thiserror::Error)]
pub enum ShimError {
    #[error("there is no home directory to keep shims in; add --dir DIR")]
    NoHome,
    #[error("'{0}' is neither an agent nor a command on PATH; check the spelling, or install it")]
    UnknownCommand(OsText),
    #[error("a shim cannot be called '{0}'; give the name of another command, without a directory")]
    BadName(OsText),
    #[error("no known agent is on PATH; install one, or name it: `inbounds shim install claude`")]
    NoAgentOnPath,
    #[error("{0} exists and is not a shim, so nothing was installed; choose another --dir")]
    NameTaken(OsText),
    #[error("{0} is not a shim, so nothing was removed; see `inbounds shim list`")]
    NotAShim(OsText),
    #[error("cannot find the launcher's own file: {0}")]
    NoLauncher(io::Error),
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

pub fn run(args: &ShimArgs) -> Result<Output, Error> {
    let caller = Caller::read()?;
    let dir = shim_dir(args.dir.as_deref(), &caller)?;
    match &args.action {
        ShimAction::Install { agents } => install(&dir, agents, &caller),
        ShimAction::List => {
            let mut output = Output::default();
            for line in describe(installed(&dir, &caller), &caller) {
                output.line(line);
            }
            Ok(output)
        }
        ShimAction::Remove { agents } => remove(&dir, agents, &caller),
    }
}

/// A line for each shim in the default directory or on PATH.
pub fn describe_all(caller: &Caller) -> Vec<String> {
    let mut shims = BTreeSet::new();
    if let Ok(dir) = shim_dir(None, caller) {
        shims.extend(installed(&dir, caller));
    }
    let agents = agents::names(caller).unwrap_or_default();
    for dir in search_path::dirs(caller).filter(|dir| dir.is_absolute()) {
        // Other commands' shims are looked for only where there are some.
        if dir.join(SHIM_MARKER).is_symlink() {
            shims.extend(installed(&dir, caller));
        } else {
            let paths = agents.iter().map(|agent| dir.join(agent));
            shims.extend(paths.filter(|path| is_shim(caller, path)));
        }
    }
    describe(shims, caller)
}

fn describe(shims: impl IntoIterator<Item = PathBuf>, caller: &Caller) -> Vec<String> {
    let effects = Effects::new(caller);
    shims.into_iter().map(|shim| effects.of(&shim)).collect()
}

fn shim_dir(named: Option<&Path>, caller: &Caller) -> Result<PathBuf, Error> {
    if let Some(dir) = named {
        return Ok(caller.absolute("--dir", dir)?);
    }
    let data_dir = caller.xdg_dir("XDG_DATA_HOME", ".local/share");
    Ok(data_dir.ok_or(ShimError::NoHome)?.join("shims"))
}

fn installed(dir: &Path, caller: &Caller) -> Vec<PathBuf> {
    let mut shims = files::children(dir);
    shims.retain(|path| is_shim(caller, path));
    shims
}

fn install(dir: &Path, named: &[String], caller: &Caller) -> Result<Output, Error> {
    let launcher = std::env::current_exe().map_err(ShimError::NoLauncher)?;
    let agents = BTreeSet::from_iter(agents::names(caller)?);
    let mut names = to_install(named, &agents, caller)?;
    // Without names this also repairs the shims that are there.
    if named.is_empty() {
        let present = installed(dir, caller);
        names.extend(
            present
                .iter()
                .filter_map(|shim| Some(shim.file_name()?.to_str()?.to_owned())),
        );
    }
    if names.is_empty() {
        return Err(ShimError::NoAgentOnPath.into());
    }

    let mut links = BTreeMap::new();
    for name in &names {
        let shim = dir.join(name);
        if shim.symlink_metadata().is_ok() && !is_shim(caller, &shim) {
            return Err(ShimError::NameTaken(OsText::from(&shim)).into());
        }
        if agents.contains(name) {
            links.insert(shim, launcher.as_path());
        } else {
            links.insert(shim, Path::new(SHIM_MARKER));
            links.insert(marker_in(dir)?, &launcher);
        }
    }
    fs::create_dir_all(dir).map_err(|cause| Error::file(dir, cause))?;
    for (link, target) in &links {
        // If an old link cannot be removed, making the new one fails and reports it.
        let _ = fs::remove_file(link);
        symlink(target, link).map_err(|cause| Error::file(link, cause))?;
    }

    let mut output = Output::default();
    let effects = Effects::new(caller);
    for name in &names {
        output.line(effects.of_starting(&dir.join(name)));
    }
    let dir = show(dir);
    output.line(format!(
        "Put {dir} first on PATH, or give a shim's path to an SDK."
    ));
    Ok(output)
}

fn marker_in(dir: &Path) -> Result<PathBuf, ShimError> {
    let marker = dir.join(SHIM_MARKER);
    if marker.exists() && !marker.is_symlink() {
        return Err(ShimError::NameTaken(OsText::from(&marker)));
    }
    Ok(marker)
}

fn to_install(
    named: &[String],
    agents: &BTreeSet<String>,
    caller: &Caller,
) -> Result<BTreeSet<String>, ShimError> {
    let is_on_path = |name: &&String| agents::program(name, caller).is_some();
    if named.is_empty() {
        // A shim for a missing agent would make orchestrators think that the agent is there.
        return Ok(agents.iter().filter(is_on_path).cloned().collect());
    }
    for name in named {
        if name.contains('/') || name == PROGRAM || name == SHIM_MARKER {
            return Err(ShimError::BadName(name.into()));
        }
        // A misspelt name would leave the real command unconfined.
        if !agents.contains(name) && !is_on_path(&name) {
            return Err(ShimError::UnknownCommand(name.into()));
        }
    }
    Ok(named.iter().cloned().collect())
}

fn remove(dir: &Path, named: &[String], caller: &Caller) -> Result<Output, Error> {
    let shims = if named.is_empty() {
        installed(dir, caller)
    } else {
        named.iter().map(|name| dir.join(name)).collect()
    };
    for shim in &shims {
        // A name with a slash in it could lead out of the directory.
        if shim.parent() != Some(dir) || !is_shim(caller, shim) {
            return Err(ShimError::NotAShim(shim.into()).into());
        }
    }

    let mut output = Output::default();
    for shim in &shims {
        fs::remove_file(shim).map_err(|cause| Error::file(shim, cause))?;
        output.line(format!("removed {}", show(shim)));
    }
    let marker = dir.join(SHIM_MARKER);
    if marker.is_symlink() && installed(dir, caller).is_empty() {
        fs::remove_file(&marker).map_err(|cause| Error::file(&marker, cause))?;
    }
    Ok(output)
}
