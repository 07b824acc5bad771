//! `inbounds review`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::previous::caller::Caller;
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs;
use crate::previous::grant::directory;
use crate::previous::policy::file::{MAX_BYTES, PROJECT_FILE};
use crate::previous::policy::{File, Policy, Scope};
use crate::previous::review::{Change, Content, Lock, RECORD, Record, Snapshot};
use crate::previous::store::Store;
use crate::previous::text::show;

pub fn run(cwd: Option<&Path>, accept: bool) -> Result<(String, u8)> {
    let caller = Caller::find()?;
    if caller.outer.is_some() {
        refuse!("the review record is out of the command's reach; run `inbounds review` outside");
    }
    // A workspace that is gone may have had other directories, which are not.
    let given = caller.absolute("--cwd", cwd.unwrap_or(".".as_ref()))?;
    let workspace = fs::resolve(&given).context(|| show(&given))?.path;
    let store = Store::find(&caller, Some(&workspace));
    let Some(dir) = store.dir().filter(|dir| dir.join(RECORD).exists()) else {
        directory("--cwd", &given)?;
        return Ok((
            format!(
                "nothing to review: no launch has made {} writable\n",
                show(&workspace)
            ),
            0,
        ));
    };
    let base = File::chosen("base".as_ref(), &caller)?;
    let base = Policy::of(
        [&base],
        &Scope {
            caller: &caller,
            store: &store,
            workspace: None,
        },
    )?;
    let patterns: Vec<_> = base
        .protect
        .iter()
        .map(|pattern| pattern.pattern.as_path())
        .collect();

    let lock = accept.then(|| Lock::take(&dir)).transpose()?;
    let mut record = match Record::load(&dir) {
        Err(_) if accept => Record::default(),
        record => record?,
    };
    let watched = record.everything(&patterns);
    let mut changes = record.changes(&watched);
    let project = workspace.join(PROJECT_FILE);
    let project_now = fs::read_small(&project, MAX_BYTES).ok();
    for change in lost_restrictions(&record, &project, project_now.as_deref()) {
        changes.extend(Some(change).filter(|change| !changes.contains(change)));
    }
    let links = record
        .new_links()
        .into_iter()
        .map(|(link, target)| format!("{} -> {}", show(link), show(target)));
    if let Some(lock) = lock {
        record.accept(&watched, project_now.as_deref(), &lock)?;
        let accepted = changes
            .iter()
            .map(|change| show(&*change.path))
            .chain(links);
        return Ok((
            accepted.map(|what| format!("accepted {what}\n")).collect(),
            0,
        ));
    }
    let mut text: String = links.map(|link| format!("  {link}\n")).collect();
    if !text.is_empty() {
        text = format!(
            "New links that lead outside, which a grant will follow once you accept:\n{text}\n"
        );
    }
    if changes.is_empty() {
        return Ok((text + "no changes\n", 0));
    }
    text.extend(changes.iter().map(describe));
    let advice = "These can run outside the sandbox. Undo what you did not expect, then run\n`inbounds review --accept`.\n";
    Ok((text + advice, 1))
}

/// The project's policy may have come and gone since the baseline.
fn lost_restrictions(record: &Record, path: &Path, now: Option<&[u8]>) -> Vec<Change> {
    let snapshot = |text: &[u8]| Snapshot {
        executable: false,
        content: Content::Text(OsStr::from_bytes(text).into()),
    };
    let earlier = record
        .project
        .iter()
        .map(String::as_bytes)
        .filter(|text| Some(*text) != now);
    earlier
        .map(|text| Change {
            path: path.into(),
            before: Some(snapshot(text)),
            after: now.map(snapshot),
        })
        .collect()
}

fn describe(change: &Change) -> String {
    let verb = match (&change.before, &change.after) {
        (None, _) => "appeared",
        (_, None) => "removed",
        _ => "changed",
    };
    let [before, after] = [&change.before, &change.after]
        .map(|snapshot| snapshot.as_ref().map(lines).unwrap_or_default());
    let mut diff = similar::TextDiff::configure();
    let diff = diff
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&before, &after);
    format!("{verb}: {}\n{}\n", show(&*change.path), diff.unified_diff())
}

/// Escaped, since the command may have written it for the reader's terminal.
fn lines(snapshot: &Snapshot) -> String {
    let body = match &snapshot.content {
        Content::Text(text) => {
            let text = text.0.as_bytes();
            let line = |line: &[u8]| {
                line.split(|&byte| byte == b'\t')
                    .map(|part| show(OsStr::from_bytes(part)))
                    .collect::<Vec<_>>()
                    .join("\t")
                    + "\n"
            };
            text.strip_suffix(b"\n")
                .unwrap_or(text)
                .split(|&byte| byte == b'\n')
                .map(line)
                .collect()
        }
        Content::Link(target) => format!("(a link to {})\n", show(&target.0)),
        Content::Stamp(stamp) => format!("(not shown: {stamp})\n"),
    };
    if snapshot.executable {
        format!("(executable)\n{body}")
    } else {
        body
    }
}
