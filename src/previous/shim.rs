//! Shims: links to the launcher under an agent's name, for programs that start the agent themselves.

#![forbid(unsafe_code)]

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::previous::caller::Caller;
use crate::previous::cli::ShimAction;
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs;
use crate::previous::grant::program;
use crate::previous::policy::{File, file};
use crate::previous::text::show;

/// Whether `path` is a link to a launcher under another name. Only these are ever replaced or removed.
pub fn is_shim(path: &Path) -> bool {
    let is_launcher = |path: &Path| {
        path.ends_with("inbounds") || std::env::current_exe().is_ok_and(|own| own == path)
    };
    path.file_name().is_some_and(|name| name != "inbounds")
        && path.read_link().is_ok_and(|target| {
            is_launcher(&target) || fs::existing(path).is_some_and(|found| is_launcher(&found.path))
        })
}

/// Whether the launcher was started under an agent's name.
pub fn is_agent(name: &OsStr) -> Result<bool> {
    match name.to_str() {
        Some(name) if name != "inbounds" => {
            Ok(File::named(name, &["agents"], &Caller::find()?)?.is_some())
        }
        _ => Ok(false),
    }
}

pub fn run(action: &ShimAction, dir: Option<&Path>) -> Result<String> {
    let caller = Caller::find()?;
    let dir = match (dir, caller.xdg("XDG_DATA_HOME", ".local/share")) {
        (Some(dir), _) => caller.absolute("--dir", dir)?,
        (None, Some(data)) => data.join("shims"),
        (None, None) => refuse!("there is no home directory to keep shims in; add --dir DIR"),
    };
    let installed = || fs::children(&dir).into_iter().filter(|path| is_shim(path));
    match action {
        ShimAction::Install { agents } => install(&dir, agents, &caller),
        ShimAction::List => Ok(installed().map(|shim| describe(&shim)).collect()),
        ShimAction::Remove { agents } => {
            let shims: Vec<_> = if agents.is_empty() {
                installed().collect()
            } else {
                agents.iter().map(|name| dir.join(name)).collect()
            };
            if let Some(other) = shims
                .iter()
                .find(|path| !is_shim(path) || path.parent() != Some(&dir))
            {
                refuse!(
                    "{} is not a shim, so nothing was removed; see `inbounds shim list`",
                    show(other)
                );
            }
            let remove = |shim: &PathBuf| {
                std::fs::remove_file(shim)
                    .context(|| show(shim))
                    .map(|()| format!("removed {}\n", show(shim)))
            };
            shims.iter().map(remove).collect()
        }
    }
}

fn install(dir: &Path, agents: &[String], caller: &Caller) -> Result<String> {
    let known = file::available(caller)
        .into_iter()
        .filter(|(group, ..)| group == "agents")
        .map(|(_, name, _)| name);
    let known: std::collections::BTreeSet<_> = known.collect();
    if let Some(name) = agents.iter().find(|name| !known.contains(*name)) {
        refuse!(
            "no agent is called '{}'; see `inbounds policy list`",
            show(name)
        );
    }
    // A shim for a missing agent would make orchestrators think that it is there.
    let found = |name: &&String| program::find(name.as_ref(), "/".as_ref()).is_ok();
    let names: Vec<_> = if agents.is_empty() {
        known.iter().filter(found).collect()
    } else {
        agents.iter().collect()
    };
    if names.is_empty() {
        refuse!(
            "no known agent is on PATH; install one, or name it: `inbounds shim install claude`"
        );
    }
    let shims: Vec<_> = names.iter().map(|name| dir.join(name)).collect();
    if let Some(other) = shims
        .iter()
        .find(|path| path.symlink_metadata().is_ok() && !is_shim(path))
    {
        refuse!(
            "{} exists and is not a shim, so nothing was installed; choose another --dir",
            show(other)
        );
    }
    let launcher = std::env::current_exe().context(|| "cannot find the launcher's own file")?;
    std::fs::create_dir_all(dir).context(|| show(dir))?;
    for shim in &shims {
        let _ = std::fs::remove_file(shim);
        std::os::unix::fs::symlink(&launcher, shim).context(|| show(shim))?;
    }
    let listed: String = shims.iter().map(|shim| describe(shim)).collect();
    Ok(format!(
        "{listed}Put {} first on PATH, or give a shim's path to an SDK.\n",
        show(dir)
    ))
}

fn describe(shim: &Path) -> String {
    if !shim.exists() {
        let effect = "so PATH leads past it to the unconfined agent; run `inbounds shim install`";
        return format!(
            "{} is broken: its launcher has moved, {effect}\n",
            show(shim)
        );
    }
    let real = program::find(shim.file_name().unwrap_or_default(), "/".as_ref());
    format!(
        "{} starts {}\n",
        show(shim),
        real.map_or("nothing: the agent is not on PATH".into(), show)
    )
}
