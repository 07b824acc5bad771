//! What cannot be prevented is noticed: a baseline of the files that would run outside later.

#![forbid(unsafe_code)]

mod compare;
mod record;
mod snapshot;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use crate::previous::error::{Result, refuse};
use crate::previous::plan::Plan;
use crate::previous::store::Store;
use crate::previous::text::show;
pub use compare::Change;
pub use record::{Lock, RECORD, Record};
pub use snapshot::{Content, Snapshot};

/// How many directory entries a launch looks at for new repositories. `review` looks at all.
const GLANCE: usize = 128;

/// Adds what this launch makes writable to the baseline. Returns a line about earlier changes.
pub fn at_launch(plan: &Plan) -> Result<Option<String>> {
    let protection = &plan.grant.protection;
    // The outer launch keeps the record, where the command cannot reach it.
    let Some(dir) = plan.store.dir().filter(|_| !plan.nested) else {
        return Ok(None);
    };
    for (project, text) in &plan.loose_projects {
        // The workspace's own record has been read already.
        if *project != plan.cwd.path || !plan.grant.history.project.contains(text) {
            remember(&plan.store.of_dir(project), project, text)?;
        }
    }
    let mut record = Cow::Borrowed(&plan.grant.history);
    let patterns: BTreeSet<_> = protection
        .patterns
        .iter()
        .map(|(dir, rest)| (dir.into(), rest.into()))
        .collect();
    let known = |record: &Record| {
        protection
            .watched
            .iter()
            .all(|path| record.watched.contains(path))
            && patterns.is_subset(&record.patterns)
            && protection
                .roots
                .iter()
                .all(|root| record.roots.contains_key(&root.into()))
    };
    if !known(&record) {
        let lock = Lock::take(&dir)?;
        record = Cow::Owned(Record::load(&dir)?);
        if !known(&record) {
            let record = record.to_mut();
            let matched = record.known_paths();
            for path in &protection.watched {
                // Something new in a directory that was already writable may be the command's work.
                let trusted = protection.policies.contains(path)
                    || !(record.is_fresh(path) || matched.contains(path));
                record.watch(path, trusted);
            }
            for root in &protection.roots {
                plan.store.note_writable(root)?;
                record.roots.entry(root.into()).or_insert(lock.now);
            }
            record.patterns.extend(patterns);
            record.save(&lock)?;
        }
    }
    // Earlier launches may have had other directories, or another agent.
    let mut watched = record.known_paths();
    protection
        .roots
        .iter()
        .for_each(|root| record.search(root, &[".git".as_ref()], &mut Some(GLANCE), &mut watched));
    let changes = record.changes(&watched);
    let rewritten = |change: &&Change| protection.policies.contains(&change.path);
    if let Some(change) = changes.iter().find(rewritten) {
        refuse!(
            "policy {} has changed, and a command could have written it; check `inbounds review` and accept, or move it out of the workspace",
            show(&*change.path),
        );
    }
    Ok(changes.first().map(|first| {
        let more = if changes.len() > 1 {
            format!(" and {} more", changes.len() - 1)
        } else {
            String::new()
        };
        format!(
            "files that run later have changed: {}{more}; see `inbounds review`",
            show(&*first.path)
        )
    }))
}

/// Keeps a project's policy in that project's record, where a launch from any of its directories finds it.
fn remember(store: &Store, project: &Path, text: &str) -> Result<()> {
    let known = Record::of(store, false)?.project.contains(text);
    let Some(dir) = store.dir().filter(|_| !known) else {
        return Ok(());
    };
    store.set_up(Some(project), &[])?;
    let lock = Lock::take(&dir)?;
    let mut record = Record::load(&dir)?;
    record.project.insert(text.to_owned());
    record.save(&lock)
}
