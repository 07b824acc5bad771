//! Moving the baseline of single files on, without the user's accepting everything.

use std::path::Path;

use super::RecordError;
use super::compare::Change;
use super::lock::Lock;
use super::meaning::{Context, Meaning};
use super::record::{Areas, Record};
use super::snapshot::Snapshot;
use crate::base::os_text::OsText;
use crate::host::Caller;
use crate::state::Store;

/// Takes a change that the user has asked for into the baseline of `store`, unless that would hide
/// an earlier change to the same file.
pub fn follow_applied(store: &Store, caller: &Caller, applied: &Change) -> Result<(), RecordError> {
    follow(
        store,
        &applied.path,
        applied.after.as_ref(),
        |record, recorded| {
            let earlier = Change {
                path: applied.path.clone(),
                before: recorded.cloned(),
                after: applied.before.clone(),
            };
            earlier.before == earlier.after
                || Meaning::of(
                    &earlier,
                    Context {
                        store,
                        caller,
                        record,
                    },
                )
                .is_inert
        },
    )
}

/// Takes an inert change into the baseline, so that the next one is judged against it.
pub(super) fn follow_inert(store: &Store, change: &Change) -> Result<(), RecordError> {
    follow(store, &change.path, change.after.as_ref(), |_, recorded| {
        recorded == change.before.as_ref()
    })
}

/// Records `now` for `file`, if the baseline knows the file and `may_replace` what it has.
fn follow(
    store: &Store,
    file: &Path,
    now: Option<&Snapshot>,
    may_replace: impl FnOnce(&Record, Option<&Snapshot>) -> bool,
) -> Result<(), RecordError> {
    let Some(dir) = store.dir().filter(|_| Record::exists(store)) else {
        return Ok(());
    };
    let lock = Lock::take(&dir)?;
    let mut record = Record::load(store)?;
    let areas: Areas = record.areas_above(file).cloned().collect();
    let mut baseline = record.baseline_to_save(&areas)?;
    let file = OsText::from(file);
    if !baseline.knows(&file) || !may_replace(&record, baseline.files.get(&file)) {
        return Ok(());
    }
    match now {
        Some(now) => baseline.files.insert(file, now.clone()),
        None => baseline.files.remove(&file),
    };
    record.save(&areas, &baseline, &lock)
}
