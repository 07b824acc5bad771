//! Whether a change to a watched file can run code, and through which keys.
//!
//! A change is inert only if both versions can be read in full, and every key that differs is on a
//! list of what is safe.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde_json::Value;

use super::compare::Change;
use super::content::Content;
use super::inert_settings::{self, KeyChange};
use super::record::Record;
use super::snapshot::Snapshot;
use crate::base::files::open_exact;
use crate::base::git::contents::is_git_dir;
use crate::base::git::document::{Document, Key};
use crate::base::git::inert::Judge;
use crate::base::git::pointers::{GITDIR_PREFIX, pointer};
use crate::base::git::surroundings::{CONFIG, WORKTREE_CONFIG, superproject_of};
use crate::base::paths::within;
use crate::base::settings::Format;
use crate::base::text::show;
use crate::host::Caller;
use crate::state::{Store, git_views};

/// How many keys a line names.
const MAX_NAMED: usize = 6;
/// These are named last, so that they crowd out no other key of a new repository.
const IN_EVERY_CLONE: [&str; 6] = [
    "branch.*.merge",
    "branch.*.remote",
    "core.bare",
    "core.filemode",
    "core.logallrefupdates",
    "core.repositoryformatversion",
];

#[derive(Debug, Default, PartialEq)]
pub struct Meaning {
    pub is_inert: bool,
    /// The keys that are not inert. If the change is inert, all that have changed.
    pub keys: Vec<String>,
}

/// The two texts of a changed file. One that is missing is `None`.
pub struct Texts {
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// Where a change is judged.
#[derive(Clone, Copy)]
pub(super) struct Context<'s> {
    pub store: &'s Store,
    pub caller: &'s Caller,
    /// The record against whose baseline the change was found.
    pub record: &'s Record,
}

impl Meaning {
    pub(super) fn of(change: &Change, context: Context) -> Self {
        let meaning = Texts::of(change).and_then(|texts| {
            if is_git_config(&change.path) {
                of_git_config(&change.path, &texts, context)
            } else if change.path.ends_with(".git") {
                of_pointer(&change.path, &texts)
            } else {
                of_settings(&change.path, &texts)
            }
        });
        meaning.unwrap_or_default()
    }

    fn new(changed: Vec<String>, not_inert: Vec<String>) -> Self {
        let is_inert = not_inert.is_empty();
        let keys = if is_inert { changed } else { not_inert };
        Self { is_inert, keys }
    }

    /// Some of the keys, for a message. It is `None` if no key is known.
    pub fn key_list(&self) -> Option<String> {
        let named = &self.keys[..self.keys.len().min(MAX_NAMED)];
        let mut list = show(named.join(", "));
        if self.keys.len() > named.len() {
            list.push_str(&format!(" and {} more", self.keys.len() - named.len()));
        }
        (!named.is_empty()).then_some(list)
    }
}

impl Texts {
    /// `None` if more than the text has changed, or if a text is not known.
    pub fn of(change: &Change) -> Option<Self> {
        let is_executable = |file: &Option<Snapshot>| file.as_ref().map(|file| file.executable);
        if is_executable(&change.after) == Some(true) && is_executable(&change.before) != Some(true)
        {
            return None;
        }
        let after = match change.after.as_ref().map(|file| &file.content) {
            Some(Content::Text(text)) => Some(text.as_bytes().to_vec()),
            Some(_) => return None,
            None => None,
        };
        let before = match &change.before {
            Some(file) => Some(file.content.recover(after.as_deref().unwrap_or_default())?),
            None => None,
        };
        Some(Self { before, after })
    }

    fn both_exist(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    pub fn as_git_configs(&self) -> Option<(Document, Document)> {
        let parse = |text: &Option<Vec<u8>>| Document::parse(text.as_deref().unwrap_or_default());
        parse(&self.before).zip(parse(&self.after))
    }
}

pub fn is_git_config(file: &Path) -> bool {
    file.ends_with(WORKTREE_CONFIG)
        || (file.ends_with(CONFIG) && file.parent().is_some_and(is_git_dir))
}

fn of_git_config(file: &Path, texts: &Texts, context: Context) -> Option<Meaning> {
    let (before, after) = texts.as_git_configs()?;
    let edits = before.edits_towards(&after);
    let mut surroundings = git_views::surroundings(context.store, context.caller, file, &edits)?;
    surroundings.is_users_change = context.record.landmarks.was_git_guarded();
    let judge = Judge::new(&before, &after, &surroundings);
    let mut not_inert = Vec::from_iter(edits.keys().filter(|key| !judge.is_inert(key)));
    not_inert.sort_by_key(|key| IN_EVERY_CLONE.contains(&key.kind().as_str()));
    let meaning = Meaning::new(
        edits.keys().map(Key::to_string).collect(),
        not_inert.into_iter().map(Key::to_string).collect(),
    );
    // A repository that comes or goes is news in itself.
    let is_same_file = texts.both_exist() || (file.ends_with(WORKTREE_CONFIG) && !edits.is_empty());
    let holds = is_same_file && before.has_order_of(&after, &edits);
    (holds || !meaning.is_inert).then_some(meaning)
}

/// A submodule's `.git` comes and goes with its checkout. What it leads to is reviewed by itself.
fn of_pointer(file: &Path, texts: &Texts) -> Option<Meaning> {
    let tree = file.parent()?;
    let text = texts.before.as_ref().xor(texts.after.as_ref())?;
    // The work tree may be gone, so the way out of it is taken as it is written.
    let mut git_dir = tree.to_owned();
    for part in pointer(text, GITDIR_PREFIX)?.components() {
        match part {
            Component::ParentDir if within(tree, &git_dir) => drop(git_dir.pop()),
            Component::Normal(name) => git_dir.push(name),
            _ => return None,
        }
    }
    let is_direct = open_exact(&git_dir).is_ok() || texts.after.is_none();
    let superproject = superproject_of(&git_dir).filter(|top| *top != tree && within(tree, top));
    (is_direct && superproject.is_some()).then(|| Meaning::new(Vec::new(), Vec::new()))
}

fn of_settings(file: &Path, texts: &Texts) -> Option<Meaning> {
    let format = match file.extension()?.to_str()? {
        "json" | "jsonc" | "code-workspace" => Format::Json,
        "toml" => Format::Toml,
        _ => return None,
    };
    let before = leaves(format, texts.before.as_deref())?;
    let after = leaves(format, texts.after.as_deref())?;
    let inert_keys = inert_settings::for_file(file);

    let mut changed = Vec::new();
    let mut not_inert = Vec::new();
    let removed = before.keys().filter(|path| !after.contains_key(*path));
    for path in after.keys().chain(removed) {
        let change = KeyChange {
            path,
            before: before.get(path),
            after: after.get(path),
        };
        if change.before != change.after {
            changed.push(path.join("."));
            if !inert_keys.is_some_and(|keys| keys.allow(&change)) {
                not_inert.push(path.join("."));
            }
        }
    }
    // Only in a file whose readers are known can a comment, or a file without keys, do nothing.
    let is_understood = !changed.is_empty() || (inert_keys.is_some() && texts.both_exist());
    is_understood.then(|| Meaning::new(changed, not_inert))
}

/// Each value that is no table with entries, by the names that lead to it.
fn leaves(format: Format, text: Option<&[u8]>) -> Option<BTreeMap<Vec<String>, Value>> {
    let mut leaves = BTreeMap::new();
    let Some(text) = text else {
        return Some(leaves);
    };
    if has_unusual_line_break(str::from_utf8(text).ok()?) {
        return None;
    }
    let top = format.parse(text).ok().filter(Value::is_object)?;
    let mut pending = vec![(Vec::new(), top)];
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(table) if !table.is_empty() || path.is_empty() => {
                for (name, inner) in table {
                    pending.push(([&path[..], &[name]].concat(), inner));
                }
            }
            leaf => drop(leaves.insert(path, leaf)),
        }
    }
    Some(leaves)
}

/// Parsers disagree on whether these end a comment, and so on what the file sets.
fn has_unusual_line_break(text: &str) -> bool {
    let mut lines = text.lines();
    lines.any(|line| line.contains(['\r', '\u{85}', '\u{2028}', '\u{2029}']))
}
