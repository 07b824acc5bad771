//! Showing what has changed since a checkpoint. Names and contents are escaped, since the command may
//! have chosen them with the reader's terminal in mind.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::checkpoint::Chosen;
use super::report::Report;
use super::{diff, findings};
use crate::base::os_text::OsText;
use crate::base::text::count;
use crate::cli::output::{Output, show_with_tabs};
use crate::state::checkpoints::{
    Change, Comparison, Differences, Entry, Fate, LeftOut, Node, Reason,
};

/// A larger file is listed, but its lines are not compared.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// The same goes for every file once the diffs have this size together.
const MAX_TOTAL_BYTES: usize = 64 << 20;

/// Its JSON is a promise to scripts.
#[derive(Serialize)]
pub struct Changes<'a> {
    #[serde(skip)]
    chosen: &'a Chosen,
    number: u64,
    time: &'a str,
    workspace: OsText,
    dirs: &'a [OsText],
    changes: Vec<Shown<'a>>,
    left_out: &'a [LeftOut],
}

struct Shown<'a> {
    change: &'a Change,
    /// Where the command has found it, if it lies in a private view.
    inside: Option<PathBuf>,
    lines: Lines,
}

enum Lines {
    /// No file's contents differ, or they were not asked for.
    None,
    Diff(String),
    /// Why there is no diff.
    Omitted(String),
}

impl<'a> Changes<'a> {
    pub fn without_diffs(chosen: &'a Chosen, differences: &'a Differences) -> Self {
        let mut changes = Vec::new();
        for change in &differences.changes {
            changes.push(Shown {
                change,
                inside: chosen.as_seen_inside(change.path()),
                lines: Lines::None,
            });
        }
        // Git's own files come last, since there are many and few people read them.
        changes.sort_by_cached_key(Shown::is_gits_own);
        let header = &chosen.checkpoint.header;
        Self {
            chosen,
            number: chosen.checkpoint.number,
            time: &header.time,
            workspace: chosen.workspace.as_path().into(),
            dirs: &header.coverage.dirs,
            changes,
            left_out: &differences.left_out,
        }
    }

    pub fn with_diffs(chosen: &'a Chosen, comparison: &'a Comparison) -> Self {
        let mut all = Self::without_diffs(chosen, &comparison.differences);
        let mut total = 0;
        for shown in &mut all.changes {
            shown.lines = Lines::of(shown.change, comparison, total < MAX_TOTAL_BYTES);
            if let Lines::Diff(diff) = &shown.lines {
                total += diff.len();
            }
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The text of `--diff`. It ends with what the usual review, `report`, has found.
    pub fn describe_with(&self, report: &Report) -> Output {
        let mut output = Output::default();
        for shown in &self.changes {
            shown.describe(self.chosen, &mut output);
        }
        self.describe_left_out(&mut output);
        let checkpoint = self.chosen;
        let [added, changed, removed] = self.totals();
        output.line(match self.is_empty() {
            true if self.left_out.is_empty() => format!("nothing has changed since {checkpoint}"),
            true => format!("nothing that was saved has changed since {checkpoint}"),
            false => {
                format!("{added} added, {changed} changed and {removed} removed since {checkpoint}")
            }
        });
        let alarms = findings::headlines(report).len();
        if alarms > 0 {
            let alarms = count(alarms, "finding", "findings");
            output.line(format!("`inbounds review` has {alarms} too"));
        }
        if alarms > 0 || !self.is_empty() {
            output.answer_no();
        }
        output
    }

    /// One line for each path that an undo has changed, and one for all of git's objects.
    pub fn describe_as_undone(&self, output: &mut Output) {
        let (of_git, others): (Vec<_>, Vec<_>) =
            self.changes.iter().partition(|shown| shown.is_git_object());
        for shown in others {
            let verb = shown
                .change
                .before
                .as_ref()
                .map_or("removed", |_| "restored");
            output.line(format!("{verb}: {}", self.chosen.show(shown.path())));
        }
        if !of_git.is_empty() {
            let paths = count(of_git.len(), "path", "paths");
            output.line(format!("restored or removed: {paths} among git's objects"));
        }
        self.describe_left_out(output);
    }

    fn describe_left_out(&self, output: &mut Output) {
        for left_out in self.left_out {
            let fate = match &left_out.fate {
                Fate::Present => String::new(),
                Fate::New => "; it is new".to_owned(),
                Fate::Replaced => "; it has been replaced".to_owned(),
                Fate::Moved { to } => format!("; it has been moved to {}", self.chosen.show(to)),
                Fate::Gone => "; it is gone, and cannot be restored".to_owned(),
            };
            let path = self.chosen.show(&left_out.path);
            let reason = left_out.reason;
            output.line(format!("left out: {path} ({reason}{fate})"));
        }
    }

    fn totals(&self) -> [usize; 3] {
        let total = |verb| self.changes.iter().filter(|it| it.verb() == verb).count();
        ["added", "changed", "removed"].map(total)
    }
}

impl Shown<'_> {
    fn verb(&self) -> &'static str {
        match (&self.change.before, &self.change.now) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    fn path(&self) -> &Path {
        self.inside.as_deref().unwrap_or(self.change.path())
    }

    fn is_gits_own(&self) -> bool {
        self.path().iter().any(|name| name == ".git")
    }

    fn is_git_object(&self) -> bool {
        let mut above = self.path().ancestors().skip(1);
        above.any(|dir| dir.ends_with(".git/objects"))
    }

    fn describe(&self, chosen: &Chosen, output: &mut Output) {
        let Change { before, now } = self.change;
        let path = chosen.show(self.path());
        let mut states = Vec::from_iter(before.iter().chain(now).map(state_in_words));
        states.dedup();
        let mut remark = states.join(" -> ");
        if self.inside.is_some() {
            remark.push_str("; only inside");
        }
        if let Lines::Omitted(why) = &self.lines {
            remark = format!("{remark}; {why}");
        }
        output.line(format!("{}: {path} ({remark})", self.verb()));

        if let Lines::Diff(diff) = &self.lines {
            let name = |side: &str, entry: &Option<Entry>| match entry
                .as_ref()
                .and_then(Entry::contents)
            {
                Some(_) => format!("{side}/{}", path.trim_start_matches('/')),
                None => "/dev/null".to_owned(),
            };
            output.line(format!("--- {}", name("a", before)));
            output.line(format!("+++ {}", name("b", now)));
            output.line(diff.trim_end_matches('\n'));
        }
    }
}

fn state_in_words(entry: &Entry) -> String {
    let kind = kind_of(entry);
    match &entry.node {
        Node::Link(target) => format!("{kind} to {target}"),
        _ => format!("{kind}, mode {:03o}", entry.attributes.mode),
    }
}

fn kind_of(entry: &Entry) -> &'static str {
    match entry.node {
        Node::Dir => "directory",
        Node::File { .. } => "file",
        Node::Link(_) => "link",
        Node::Pipe => "pipe",
        Node::LeftOut {
            reason: Reason::Socket,
            ..
        } => "socket",
        Node::LeftOut { .. } => "left-out",
    }
}

impl Lines {
    fn of(change: &Change, comparison: &Comparison, has_room: bool) -> Self {
        let [before, now] =
            [&change.before, &change.now].map(|entry| entry.as_ref().and_then(Entry::contents));
        let [size_before, size_now] = [before, now].map(|it| it.map_or(0, |it| it.size));
        if before == now || size_before.max(size_now) == 0 {
            return Self::None;
        }
        let omitted =
            |why: &str| Self::Omitted(format!("{why}, {size_before} -> {size_now} bytes"));
        if size_before.max(size_now) > MAX_FILE_BYTES {
            return omitted("too large to show");
        }
        if !has_room {
            return omitted("the diff is too long to show more");
        }
        match read_both(change, comparison) {
            Ok(both) if both.iter().any(|bytes| is_binary(bytes)) => omitted("binary"),
            Ok([before, now]) => match diff::unified(&escaped(&before), &escaped(&now)) {
                // For example, a backslash and an `r` have replaced a carriage return.
                diff if diff.is_empty() => omitted("it differs only in how it is escaped"),
                diff => Self::Diff(diff),
            },
            Err(cause) => omitted(&format!("it cannot be read: {cause}")),
        }
    }
}

fn read_both(change: &Change, comparison: &Comparison) -> io::Result<[Vec<u8>; 2]> {
    let before = change.before.as_ref().map(|it| comparison.read_before(it));
    let now = change.now.as_ref().map(|it| comparison.read_now(it));
    Ok([
        before.transpose()?.unwrap_or_default(),
        now.transpose()?.unwrap_or_default(),
    ])
}

/// Text in an older encoding than UTF-8 has no control characters either.
fn is_binary(bytes: &[u8]) -> bool {
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    bytes.contains(&0) || (str::from_utf8(bytes).is_err() && bytes.iter().any(is_control))
}

fn escaped(text: &[u8]) -> String {
    let lines = text.split(|&byte| byte == b'\n').map(show_with_tabs);
    Vec::from_iter(lines).join("\n")
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    change: &'static str,
    path: OsText,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    only_inside: bool,
    before: Option<StateJson<'a>>,
    now: Option<StateJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    omitted: Option<&'a str>,
}

#[derive(Serialize)]
struct StateJson<'a> {
    kind: &'static str,
    mode: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a OsText>,
}

impl<'a> StateJson<'a> {
    fn of(entry: &'a Entry) -> Self {
        Self {
            kind: kind_of(entry),
            mode: format!("{:03o}", entry.attributes.mode),
            size: entry.contents().map(|contents| contents.size),
            target: match &entry.node {
                Node::Link(target) => Some(target),
                _ => None,
            },
        }
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (diff, omitted) = match &self.lines {
            Lines::None => (None, None),
            Lines::Diff(diff) => (Some(&**diff), None),
            Lines::Omitted(why) => (None, Some(&**why)),
        };
        let json = ChangeJson {
            change: self.verb(),
            path: self.path().into(),
            only_inside: self.inside.is_some(),
            before: self.change.before.as_ref().map(StateJson::of),
            now: self.change.now.as_ref().map(StateJson::of),
            diff,
            omitted,
        };
        json.serialize(serializer)
    }
}
