//! `inbounds review --undo`.

use std::path::PathBuf;

use serde::Serialize;

use super::changes::Changes;
use super::checkpoint::Chosen;
use super::views::Views;
use super::{Subject, json};
use crate::base::os_text::OsText;
use crate::base::resolve::resolve_until;
use crate::base::text::{count, name_some};
use crate::cli::Error;
use crate::cli::output::Output;
use crate::state::checkpoints::Undone;
use crate::state::review::Concerned;
use crate::state::running::{Process, RunningError, processes_of};

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("there is no checkpoint of {0}; a launch with --checkpoint makes one")]
    NoCheckpoint(OsText),
    #[error("{near} has checkpoints, and {above} has a newer one; choose the workspace with -C")]
    TwoWorkspaces { near: OsText, above: OsText },
    #[error(
        "nothing was changed, because a launch is still running: {}; end it first",
        name_some(.0)
    )]
    StillRunning(Vec<Process>),
    #[error("nothing was changed: {0}")]
    PerhapsRunning(#[from] RunningError),
}

/// Its JSON is a promise to scripts.
#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    cwd: OsText,
    saved_as: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interrupted_saved_as: Option<u64>,
    set_aside: Vec<OsText>,
    checkpoint: Changes<'a>,
}

pub(super) fn run(
    subject: &Subject,
    chosen: Chosen,
    given: &[PathBuf],
    as_json: bool,
) -> Result<Output, Error> {
    let mut paths = Vec::new();
    for path in given {
        let path = subject.dir.join(subject.caller.expand("--undo", path)?);
        let found = resolve_until(&path, |place| chosen.checkpoint.includes(place));
        paths.push(OsText(
            found.map_err(|cause| Error::file(&path, cause))?.into(),
        ));
    }
    check_nothing_runs(&chosen)?;
    // Otherwise a later review would carry the command's git settings into the restored files. A view
    // that cannot be settled carries nothing out then either.
    let _ = Views::settle(&subject.concerned, subject.caller);

    let undone = chosen.checkpoints.undo(&chosen.checkpoint, &paths)?;
    let changes = Changes::without_diffs(&chosen, &undone.differences);
    if !as_json {
        return Ok(describe(&undone, &changes, &chosen));
    }
    Output::json(&Document {
        version: json::VERSION,
        cwd: subject.dir.into(),
        saved_as: undone.saved_as,
        interrupted_saved_as: undone.interrupted_saved_as,
        set_aside: undone.set_aside.iter().map(OsText::from).collect(),
        checkpoint: changes,
    })
}

/// Any launch that can write one of the directories counts, whichever workspace it has.
fn check_nothing_runs(chosen: &Chosen) -> Result<(), Error> {
    let mut writers = vec![chosen.store.clone()];
    for dir in &chosen.checkpoint.header.coverage.dirs {
        writers.extend(Concerned::find(&chosen.store.of_workspace(dir), dir)?.writers);
    }
    match processes_of(&writers).map_err(UndoError::from)? {
        running if running.is_empty() => Ok(()),
        running => Err(UndoError::StillRunning(running).into()),
    }
}

fn describe(undone: &Undone, changes: &Changes, chosen: &Chosen) -> Output {
    let mut output = Output::default();
    changes.describe_as_undone(&mut output);
    for dir in &undone.set_aside {
        let dir = chosen.show(dir);
        output.line(format!(
            "set aside: {dir} (it was in the way, and is left out or holds something that is)"
        ));
    }
    let checkpoint = chosen;
    match undone.saved_as {
        None => output.line(format!("nothing to undo since {checkpoint}")),
        Some(saved_as) => {
            let changes = count(undone.differences.changes.len(), "change", "changes");
            output.line(format!("undid {changes} since {checkpoint}"));
            output.line(format!(
                "`inbounds review --undo --from {saved_as}` takes this undo back"
            ));
        }
    }
    if let Some(number) = undone.interrupted_saved_as {
        output.line(format!(
            "an earlier undo was interrupted; `inbounds review --undo --from {number}` goes back \
             to before that one"
        ));
    }
    output
}
