//! One change, as a unified diff. It is escaped, since the command may have written the file with
//! the reader's terminal in mind.

use std::time::Duration;

use similar::TextDiff;

use crate::cli::output::show_with_tabs;
use crate::state::review::{Change, Content, Snapshot};

/// After this long, a diff is finished in a quicker way that may make it longer.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub fn describe(change: &Change) -> String {
    let verb = if change.before.is_none() {
        "appeared"
    } else if change.after.is_none() {
        "removed"
    } else {
        "changed"
    };
    let before = change.before.as_ref().map(as_text).unwrap_or_default();
    let after = change.after.as_ref().map(as_text).unwrap_or_default();
    let diff = TextDiff::configure()
        .timeout(TIME_LIMIT)
        .diff_lines(&before, &after);
    format!("{verb}: {}\n{}", change.path, diff.unified_diff())
}

fn as_text(snapshot: &Snapshot) -> String {
    let content = match &snapshot.content {
        Content::Text(text) => show_file(text.as_bytes()),
        Content::Link(target) => format!("(a link to {target})\n"),
        Content::Stamp(stamp) => format!("(not shown: {stamp})\n"),
    };
    if snapshot.executable {
        return format!("(executable)\n{content}");
    }
    content
}

fn show_file(bytes: &[u8]) -> String {
    let lines = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    let mut text = String::new();
    for line in lines.split(|&byte| byte == b'\n') {
        text.push_str(&show_with_tabs(line));
        text.push('\n');
    }
    text
}
