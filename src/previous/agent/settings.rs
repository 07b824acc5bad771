//! What an agent loads from the settings directory, level by level.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Invocation, Told};
use crate::previous::cli::Load;
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs::{self, Resolved, within};
use crate::previous::grant::Grant;
use crate::previous::policy::agent::Agent;
use crate::previous::store::Store;
use crate::previous::text::show;

/// A copied directory is a handful of Markdown files. This also ends a loop of links.
const MAX_COPIED: usize = 2000;

#[derive(Default)]
pub struct Loaded {
    pub args: Vec<OsString>,
    /// For the agent's one settings option.
    pub json: Vec<PathBuf>,
    /// Copies of what the agent would skip in the settings directory itself.
    pub dirs: Vec<PathBuf>,
}

pub fn load(
    invocation: &Invocation,
    agent: &Agent,
    grant: &Grant,
    load: Load,
    store: &Store,
    told: &mut Told,
) -> Result<Loaded> {
    let mut loaded = Loaded::default();
    let (Some(dir), Some(name)) = (&grant.settings_dir, invocation.name()) else {
        return Ok(loaded);
    };
    let settings = &agent.settings;
    let levels = [
        ("skills", &settings.skills),
        ("instructions", &settings.instructions),
        ("all", &settings.all),
    ];
    if let (wanted, None) = levels[load as usize] {
        let read = format!("use --read {} to make it readable", show(dir));
        match levels.iter().rfind(|(_, level)| level.is_some()) {
            Some((has, _)) => {
                refuse!(
                    "{name} cannot load `{wanted}` from a settings directory; try --settings-load {has}, or {read}"
                )
            }
            None => refuse!("{name} cannot load anything from a settings directory; {read}"),
        }
    }
    if let Some((option, word)) = &settings.needs {
        let value = invocation
            .parsed
            .values(option)
            .last()
            .map(|value| show(value.text(&invocation.command)));
        if value.is_some_and(|value| !value.split(',').any(|given| given.trim() == word)) {
            told.notices.push(format!(
                "{option} lacks `{word}`, so no skills will load from {}, though its files are readable",
                show(dir)
            ));
        }
    }
    let levels = || {
        levels[..=load as usize]
            .iter()
            .filter_map(|(_, level)| level.as_ref())
    };
    let read = levels().flat_map(|level| &level.reads);
    told.notices
        .extend(read.flat_map(|relative| grant.rules.dead_ends(&dir.join(relative))));
    // The launcher can read what the command is kept from, so it reads only what the command could.
    let mut find = |path: &Path| {
        let found = fs::existing(path).filter(|found| !grant.protection.hides(&found.path))?;
        let inside = within(&found.path, dir) && grant.rules.can_read(&found.path);
        told.notices.extend((!inside).then(|| {
            format!(
                "{} is not loaded: {} is outside the settings directory's grant",
                show(path),
                show(&found.path)
            )
        }));
        inside.then_some(found)
    };
    for level in levels() {
        told.env.extend(
            level
                .env
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        loaded.json.extend(
            level
                .merge
                .iter()
                .filter_map(|relative| find(&dir.join(relative)))
                .map(|file| file.path),
        );
        for (option, relative) in &level.files {
            loaded.args.extend(
                find(&dir.join(relative))
                    .map(|file| [option.as_ref(), file.path.as_os_str()].join(OsStr::new("="))),
            );
        }
        for relative in &level.unlink {
            let Some(linked) = find(&dir.join(relative)).filter(|found| !found.links.is_empty())
            else {
                continue;
            };
            let given = store.give(copy(linked, relative.into(), &mut find)?)?;
            loaded.dirs.push(given.dir.clone());
            told.given.push(given);
        }
    }
    Ok(loaded)
}

/// The files beneath `from`, under the names that they would have beneath `to`.
fn copy(
    from: Resolved,
    to: PathBuf,
    find: &mut impl FnMut(&Path) -> Option<Resolved>,
) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let (top, mut files, mut pending) = (show(&from.path), Vec::new(), vec![(to, from)]);
    for _ in 0..MAX_COPIED {
        let Some((to, from)) = pending.pop() else {
            return Ok(files);
        };
        if from.is_file() {
            files.push((to, from.read(1 << 20).context(|| show(&from.path))?));
        } else {
            let children = fs::children(&from.path);
            pending.extend(
                children
                    .iter()
                    .filter_map(|child| Some((to.join(child.file_name()?), find(child)?))),
            );
        }
    }
    refuse!("{top} holds over {MAX_COPIED} entries, or a loop of links; trim it")
}
