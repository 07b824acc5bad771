//! `inbounds policy`.

use std::path::{Path, PathBuf};

use crate::previous::agent::Invocation;
use crate::previous::caller::Caller;
use crate::previous::cli::{Options, PolicyAction};
use crate::previous::error::Result;
use crate::previous::fs;
use crate::previous::grant::Grant;
use crate::previous::policy::{self, File, Layer, Policy, Scope, file};
use crate::previous::review::Record;
use crate::previous::store::Store;
use crate::previous::text::show;

pub fn run(action: &PolicyAction) -> Result<String> {
    let caller = Caller::find()?;
    match action {
        PolicyAction::List => list(&caller),
        PolicyAction::Show { policy } => {
            let escaped =
                |line: &str| line.split('\t').map(show).collect::<Vec<_>>().join("\t") + "\n";
            Ok(File::chosen(policy, &caller)?
                .text
                .lines()
                .map(escaped)
                .collect())
        }
        PolicyAction::Check { policies } => check(policies, &caller),
    }
}

fn list(caller: &Caller) -> Result<String> {
    let mut rows = Vec::new();
    for (group, name, path) in file::available(caller) {
        let kind = match (&*group, &*name) {
            ("agents", _) => "agent",
            ("toolchains", _) | (_, "base") => "always",
            _ => "opt-in",
        };
        let about = match (
            path,
            file::BUILT_IN
                .iter()
                .find(|known| known.0 == group && known.1 == name),
        ) {
            (None, Some((_, name, text))) => File::built_in(name, text)?.document.description,
            (path, _) => show(path.unwrap_or_default()),
        };
        rows.push((kind, name, about));
    }
    rows.sort();
    Ok(rows
        .iter()
        .map(|(kind, name, about)| format!("{name:14} {kind:7} {about}\n"))
        .collect())
}

/// Reads each file as the layer that it is, and checks its paths as a launch would.
fn check(given: &[PathBuf], caller: &Caller) -> Result<String> {
    let mut files = Vec::new();
    if given.is_empty() {
        let project = File::read_if_present(
            &caller.absolute("cwd", file::PROJECT_FILE.as_ref())?,
            Layer::Project,
        )?;
        files.extend(
            [policy::system_file()?, policy::user_file(caller)?, project]
                .into_iter()
                .flatten(),
        );
        for path in file::available(caller)
            .into_iter()
            .filter_map(|(.., path)| path)
        {
            files.push(File::read(
                &path,
                layer_of(&path, caller).unwrap_or(Layer::User),
            )?);
        }
    }
    for name in given {
        let path = caller.absolute("policy", name)?;
        files.push(match layer_of(&path, caller) {
            Some(layer) => File::read(&path, layer)?,
            // A draft of the system policy.
            None => match File::chosen(name, caller)? {
                file if file.document.ceiling.is_some() => File {
                    layer: Layer::System,
                    ..file
                },
                file => file,
            },
        });
    }
    let (store, options) = (Store::find(caller, None), Options::default());
    let mut lines = String::new();
    for file in &files {
        let check_in = |workspace: Option<&Path>| {
            let policy = Policy::of(
                [file],
                &Scope {
                    caller,
                    store: &store,
                    workspace,
                },
            )?;
            let mut nothing = Invocation::new(&[], &options, caller)?;
            Grant::new(
                &options,
                None,
                &mut nothing,
                &policy,
                caller,
                &store,
                Record::default(),
            )
            .map(|_| policy)
        };
        for (dir, origin) in check_in(None)?.sections {
            match fs::existing(&dir) {
                Some(dir) => drop(check_in(Some(&dir.path))?),
                None => {
                    lines += &format!(
                        "{origin}: {} does not exist, so its section is not checked\n",
                        show(dir)
                    )
                }
            }
        }
        lines += &format!(
            "{}: ok\n",
            file.path.as_ref().map_or(file.name.to_string(), show)
        );
    }
    Ok(if files.is_empty() {
        "there is no system, user or project policy\n".into()
    } else {
        lines
    })
}

fn layer_of(path: &Path, caller: &Caller) -> Option<Layer> {
    let in_config = caller.config_dir().is_some_and(|dir| path.starts_with(dir));
    let layers = [
        (path.ends_with(file::PROJECT_FILE), Layer::Project),
        (path.starts_with(file::SYSTEM_DIR), Layer::System),
        (in_config, Layer::User),
    ];
    layers
        .into_iter()
        .find(|(is, _)| *is && path.exists())
        .map(|(_, layer)| layer)
}
