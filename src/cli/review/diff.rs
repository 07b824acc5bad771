//! One change, as a unified diff. It is escaped, since the command may have written the file with
//! the reader's terminal in mind.

use std::collections::BTreeSet;
use std::time::Duration;

use similar::TextDiff;

use crate::cli::output::show_with_tabs;
use crate::state::review::{Change, Content, Finding, KeptLine, Snapshot};

/// After this long, a diff is finished in a quicker way that may make it longer.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub fn verb(change: &Change) -> &'static str {
    if change.before.is_none() {
        "appeared"
    } else if change.after.is_none() {
        "removed"
    } else {
        "changed"
    }
}

pub fn describe(Finding { change, meaning }: &Finding) -> String {
    let verb = verb(change);
    let diff = between(change.before.as_ref(), change.after.as_ref());
    let mut text = format!("{verb}: {}\n{diff}", change.path);
    if let Some(keys) = meaning.key_list() {
        text.push_str(&format!("keys: {keys}\n"));
    }
    text
}

pub fn between(before: Option<&Snapshot>, after: Option<&Snapshot>) -> String {
    let secrets = before.map(secret_lines).unwrap_or_default();
    let [before, after] = [before, after]
        .map(|snapshot| snapshot.map_or_else(String::new, |each| as_text(each, &secrets)));
    unified(&before, &after)
}

/// Both texts are escaped already.
pub fn unified(before: &str, after: &str) -> String {
    let diff = TextDiff::configure()
        .timeout(TIME_LIMIT)
        .diff_lines(before, after);
    diff.unified_diff().to_string()
}

/// The lines of which only a fingerprint was kept.
fn secret_lines(snapshot: &Snapshot) -> BTreeSet<KeptLine> {
    let lines = snapshot.content.lines().into_iter();
    lines
        .filter(|line| matches!(line, KeptLine::Fingerprint(_)))
        .collect()
}

/// Those of the `secrets` that are still in the file are not shown. Every new line is.
fn as_text(snapshot: &Snapshot, secrets: &BTreeSet<KeptLine>) -> String {
    let mut text = String::new();
    if snapshot.executable {
        text.push_str("(executable)\n");
    }
    match &snapshot.content {
        Content::Link(target) => text.push_str(&format!("(a link to {target})\n")),
        Content::Stamp(stamp) => text.push_str(&format!("(not shown: {stamp})\n")),
        Content::Concealed { lines, .. } if lines.is_empty() => text.push_str("(not kept)\n"),
        content => {
            for line in content.lines() {
                let concealed = (!secrets.is_empty()).then(|| line.concealed());
                let secret = concealed.filter(|line| secrets.contains(line));
                text.push_str(&show_line(&secret.unwrap_or(line)));
                text.push('\n');
            }
        }
    }
    text
}

fn show_line(line: &KeptLine) -> String {
    match line {
        KeptLine::Text(text) => show_with_tabs(text.as_bytes()),
        KeptLine::Fingerprint(hex) => format!("(a line that may hold a secret, {hex:.16})"),
    }
}
