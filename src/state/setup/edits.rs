//! How a private copy differs from its original: what is left out, what the agent may add, and what
//! the agent may not change.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::Value;

use crate::base::digest::fingerprint;
use crate::base::key_paths::{self, Found};
use crate::base::resolve::existing;
use crate::base::settings::Format;
use crate::base::text::{replace_all, without_bom};

/// How many additions are carried over. More than this are no person's approvals.
const MAX_CARRIED: usize = 5000;

/// The keys are those of a policy's `[[copy]]`.
#[derive(Clone, Default)]
pub struct CopyEdits {
    pub unset: Vec<String>,
    pub carry: Vec<String>,
    pub carry_lines: Vec<String>,
    pub restore: Vec<String>,
    pub rebase: Vec<String>,
    /// Parts of real keys, each with what takes its place.
    pub replace: Vec<(String, String)>,
}

/// The fingerprint of each item that a version of the original had at the carried keys. An item of
/// the copy that is not among them was added inside.
pub type Inherited = BTreeSet<String>;

/// The edits of one file.
pub struct Editor<'a> {
    pub edits: &'a CopyEdits,
    pub from: &'a Path,
    pub to: &'a Path,
}

/// One value at a carried key, or one element of the list there.
struct Item<'v> {
    names: Vec<&'v str>,
    value: &'v Value,
    is_element: bool,
}

impl CopyEdits {
    /// Whether anything in the copy itself must be looked at.
    pub fn reads_copy(&self) -> bool {
        !self.carry.is_empty() || !self.carry_lines.is_empty() || !self.restore.is_empty()
    }
}

impl Editor<'_> {
    /// A first copy of `original`. Text that cannot be parsed stays as it is.
    pub fn fresh(&self, mut original: Vec<u8>) -> Vec<u8> {
        for (old, new) in &self.edits.replace {
            let text = OsStr::from_bytes(&original);
            original = replace_all(text, old.as_ref(), new.as_ref()).into_encoded_bytes();
        }
        if self.edits.unset.is_empty() && self.edits.rebase.is_empty() {
            return original;
        }
        self.change(without_bom(&original), |settings| {
            for pointer in &self.edits.unset {
                remove_pointer(settings, pointer);
            }
            self.rebase(settings);
        })
    }

    /// Repeats each entry that is named after a file beside the original, under the name that the
    /// file has beside the copy.
    fn rebase(&self, settings: &mut Value) {
        for key in &self.edits.rebase {
            let before = settings.clone();
            for Found { mut names, value } in key_paths::find(&before, key) {
                if let Some(name) = names.pop().and_then(|name| self.beside_copy(name))
                    && let Some(Value::Object(table)) = key_paths::place(settings, &names)
                {
                    table.insert(name, value.clone());
                }
            }
        }
    }

    fn beside_copy(&self, name: &str) -> Option<String> {
        let name = Path::new(name);
        let dir = existing(name.parent().filter(|dir| dir.is_absolute())?)?;
        if dir.path != existing(self.from.parent()?)?.path {
            return None;
        }
        let moved = self.to.with_file_name(name.file_name()?);
        moved.into_os_string().into_string().ok()
    }

    pub fn inherited(&self, fresh: &[u8]) -> Inherited {
        let mut inherited: Inherited = self.carried_lines(fresh).map(fingerprint).collect();
        if !self.edits.carry.is_empty()
            && let Some(settings) = self.parse(fresh)
        {
            inherited.extend(self.items(&settings).iter().map(Item::fingerprint));
        }
        inherited
    }

    /// `fresh`, with what was added to `copy` since it was made from a version with `inherited`.
    pub fn with_additions(&self, fresh: &[u8], copy: &[u8], inherited: &Inherited) -> Vec<u8> {
        if !self.edits.carry_lines.is_empty() {
            return self.with_added_lines(fresh, copy, inherited);
        }
        match self.parse(copy) {
            Some(copy) => self.change(fresh, |settings| self.add(settings, &copy, inherited)),
            None => fresh.to_vec(),
        }
    }

    /// What takes the place of `copy` while the original has not changed. An agent has many keys
    /// that weaken a deny rule or a hook, so beside one of those only the carried keys are kept.
    pub fn restored(&self, fresh: &[u8], copy: &[u8], inherited: &Inherited) -> Vec<u8> {
        if copy != fresh && (self.is_restored(fresh) || self.is_restored(copy)) {
            return self.with_additions(fresh, copy, inherited);
        }
        copy.to_vec()
    }

    fn is_restored(&self, text: &[u8]) -> bool {
        let settings = self.parse(text).unwrap_or_default();
        let is_in_use = |found: &Found| found.value.as_array().is_none_or(|list| !list.is_empty());
        let keys = &self.edits.restore;
        keys.iter()
            .any(|key| key == "*" || key_paths::find(&settings, key).iter().any(is_in_use))
    }

    /// Adds the items that are new in `copy`. A value that `settings` has already stays.
    fn add(&self, settings: &mut Value, copy: &Value, inherited: &Inherited) {
        let mut items = self.items(copy);
        items.retain(|item| !inherited.contains(&item.fingerprint()));
        for item in items.into_iter().take(MAX_CARRIED) {
            let Some(place) = key_paths::place(settings, &item.names) else {
                continue;
            };
            match place {
                Value::Array(list) if item.is_element => {
                    if !list.contains(item.value) {
                        list.push(item.value.clone());
                    }
                }
                _ if is_set(place) => {}
                _ if item.is_element => *place = Value::Array(vec![item.value.clone()]),
                _ => *place = item.value.clone(),
            }
        }
    }

    fn items<'v>(&self, settings: &'v Value) -> Vec<Item<'v>> {
        let mut items = Vec::new();
        for key in &self.edits.carry {
            for Found { names, value } in key_paths::find(settings, key) {
                // Only tables have places that a value can be carried to.
                if key_paths::get(settings, &names) != Some(value) || !is_set(value) {
                    continue;
                }
                let is_element = value.is_array();
                let values = value
                    .as_array()
                    .map_or(std::slice::from_ref(value), |list| list);
                items.extend(values.iter().map(|value| Item {
                    names: names.clone(),
                    value,
                    is_element,
                }));
            }
        }
        items
    }

    fn with_added_lines(&self, fresh: &[u8], copy: &[u8], inherited: &Inherited) -> Vec<u8> {
        let mut known = inherited.clone();
        known.extend(self.inherited(fresh));
        let mut text = fresh.to_vec();
        let lines = self.carried_lines(copy);
        let added = lines.filter(|line| known.insert(fingerprint(line)));
        for line in added.take(MAX_CARRIED) {
            if text.last().is_some_and(|&last| last != b'\n') {
                text.push(b'\n');
            }
            text.extend_from_slice(line);
            text.push(b'\n');
        }
        text
    }

    fn carried_lines<'t>(&self, text: &'t [u8]) -> impl Iterator<Item = &'t [u8]> {
        let patterns = &self.edits.carry_lines;
        let text = if patterns.is_empty() { &[] } else { text };
        let lines = without_bom(text).split(|&byte| byte == b'\n');
        lines.map(<[u8]>::trim_ascii_end).filter(move |line| {
            let line = String::from_utf8_lossy(line);
            patterns.iter().any(|pattern| has_form(pattern, &line))
        })
    }

    /// `text` after `change`. Unless that changes a value, the comments and the layout stay.
    fn change(&self, text: &[u8], change: impl FnOnce(&mut Value)) -> Vec<u8> {
        let changed = self.parse(text).and_then(|before| {
            let mut settings = before.clone();
            change(&mut settings);
            (settings != before).then(|| self.format().write(&settings))?
        });
        changed.unwrap_or_else(|| text.to_vec())
    }

    fn parse(&self, text: &[u8]) -> Option<Value> {
        self.format().parse(text).ok()
    }

    fn format(&self) -> Format {
        Format::by_name(self.to).unwrap_or(Format::Json)
    }
}

impl Item<'_> {
    /// A value is known by its place, and an element of a list by its place and itself.
    fn fingerprint(&self) -> String {
        let element = self.is_element.then_some(self.value);
        fingerprint(
            serde_json::json!([self.names, element])
                .to_string()
                .as_bytes(),
        )
    }
}

/// Whether `line` is `form` with a list of strings in place of its `*`. One line that the agent
/// cannot parse would make it drop the user's own lines too.
fn has_form(form: &str, line: &str) -> bool {
    let list = form
        .split_once('*')
        .and_then(|(start, end)| line.strip_prefix(start)?.strip_suffix(end));
    let Some(list) = list.filter(|list| !list.contains("\\u") && !list.contains("\\/")) else {
        return false;
    };
    let words: Vec<String> = serde_json::from_str(list).unwrap_or_default();
    !words.is_empty() && words.iter().all(|word| !word.trim().is_empty())
}

/// Agents write `false` for a question that has not been asked yet.
fn is_set(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

fn remove_pointer(json: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, escaped_key) = pointer.rsplit_once('/')?;
    let key = escaped_key.replace("~1", "/").replace("~0", "~");
    json.pointer_mut(parent)?.as_object_mut()?.remove(&key)
}
