//! A git configuration file that is compared and edited, key by key.
//!
//! [`super::config`] finds what a file names, and passes over the rest. This module reads every
//! setting or none, since a setting that it missed would go unjudged.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::rc::Rc;

use super::config::Reader;
use crate::base::text::{show, without_bom};

/// The longest header that is read. Each key of a section is compared by its header.
const MAX_HEADER_BYTES: usize = 4096;

/// What a header such as `[remote "origin"]` says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Section {
    /// In lower case.
    pub name: String,
    pub subsection: Option<OsString>,
}

#[derive(Clone, Debug)]
pub struct Key {
    pub section: Rc<Section>,
    /// In lower case.
    pub name: String,
    /// The name as it is written. It has no part in comparisons.
    spelling: String,
}

/// `None` stands for a name without `=`, which means true.
pub type Value = Option<OsString>;

/// The new values of some keys. A key without values is removed.
pub type Edits = BTreeMap<Key, Vec<Value>>;

pub struct Document {
    text: Vec<u8>,
    blocks: Vec<Block>,
    values: BTreeMap<Key, Vec<Value>>,
}

/// A header and the settings that follow it.
struct Block {
    section: Rc<Section>,
    header: Range<usize>,
    entries: Vec<Entry>,
}

struct Entry {
    key: Key,
    value: Value,
    /// From the indentation to the end of the line.
    span: Range<usize>,
}

impl Key {
    /// `section.name` in lower case, with `*` in the place of any subsection.
    pub fn kind(&self) -> String {
        match self.section.subsection {
            Some(_) => format!("{}.*.{}", self.section.name, self.name),
            None => format!("{}.{}", self.section.name, self.name),
        }
    }

    /// The key called `name` in the same section.
    pub fn sibling(&self, name: &str) -> Self {
        Self {
            section: Rc::clone(&self.section),
            name: name.to_ascii_lowercase(),
            spelling: name.to_owned(),
        }
    }

    /// Whether `git config` would take `text` for this key.
    pub fn is_called(&self, text: &OsStr) -> bool {
        let text = text.as_bytes();
        let first_dot = text.iter().position(|&byte| byte == b'.');
        let last_dot = text.iter().rposition(|&byte| byte == b'.');
        let (Some(first), Some(last)) = (first_dot, last_dot) else {
            return false;
        };
        let subsection = (first < last).then(|| OsStr::from_bytes(&text[first + 1..last]));
        text[..first].eq_ignore_ascii_case(self.section.name.as_bytes())
            && subsection == self.section.subsection.as_deref()
            && text[last + 1..].eq_ignore_ascii_case(self.name.as_bytes())
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (&self.section, &self.name).cmp(&(&other.section, &other.name))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.", self.section.name)?;
        if let Some(subsection) = &self.section.subsection {
            write!(f, "{}.", show(subsection))?;
        }
        f.write_str(&self.spelling)
    }
}

impl Document {
    /// `None` if any line of `text` cannot be read.
    pub fn parse(text: &[u8]) -> Option<Self> {
        // Git would cut a name or a value short at a NUL.
        if text.contains(&0) {
            return None;
        }
        let blocks = read_blocks(text)?;
        let mut values: BTreeMap<Key, Vec<Value>> = BTreeMap::new();
        for entry in blocks.iter().flat_map(|block| &block.entries) {
            let of_key = values.entry(entry.key.clone()).or_default();
            of_key.push(entry.value.clone());
        }
        Some(Self {
            text: text.to_vec(),
            blocks,
            values,
        })
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.values.keys()
    }

    /// The values of `key`, in order. There are none if it is not set.
    pub fn values(&self, key: &Key) -> &[Value] {
        self.values.get(key).map_or(&[], Vec::as_slice)
    }

    /// The edits that give this document the values of `later`.
    pub fn edits_towards(&self, later: &Self) -> Edits {
        let mut edits = Edits::new();
        for key in later.keys().chain(self.keys()) {
            if self.values(key) != later.values(key) {
                let values = later.values(key);
                edits.entry(key.clone()).or_insert_with(|| values.to_vec());
            }
        }
        edits
    }

    /// Whether the settings that `edits` leaves alone stand in the same order in `other`. The order
    /// decides between a setting and an included file.
    pub fn has_order_of(&self, other: &Self, edits: &Edits) -> bool {
        self.keys_in_order(edits).eq(other.keys_in_order(edits))
    }

    fn keys_in_order<'d>(&'d self, except: &'d Edits) -> impl Iterator<Item = &'d Key> {
        let entries = self.blocks.iter().flat_map(|block| &block.entries);
        let keys = entries.map(|entry| &entry.key);
        keys.filter(|key| !except.contains_key(key))
    }

    /// This document with `edits` made, and with its comments and layout kept. `None` if the result
    /// would not be read back as that.
    pub fn edited(&self, edits: &Edits) -> Option<Self> {
        let edited = Self::parse(&self.edited_text(edits))?;
        for key in self.keys().chain(edited.keys()).chain(edits.keys()) {
            let meant = edits.get(key).map_or(self.values(key), Vec::as_slice);
            if edited.values(key) != meant {
                return None;
            }
        }
        Some(edited)
    }

    fn edited_text(&self, edits: &Edits) -> Vec<u8> {
        let mut new_keys: BTreeMap<&Section, Vec<u8>> = BTreeMap::new();
        for (key, values) in edits {
            if !self.values.contains_key(key) {
                write_lines(new_keys.entry(&key.section).or_default(), key, values);
            }
        }

        let mut text = Vec::new();
        let mut copied_up_to = 0;
        let mut replaced = BTreeSet::new();
        for block in &self.blocks {
            text.extend(&self.text[copied_up_to..block.header.start]);
            copied_up_to = block.header.end;
            let mut body = Vec::new();
            for entry in &block.entries {
                body.extend(&self.text[copied_up_to..entry.span.start]);
                copied_up_to = entry.span.end;
                match edits.get(&entry.key) {
                    None => body.extend(&self.text[entry.span.clone()]),
                    Some(values) if replaced.insert(&entry.key) => {
                        write_lines(&mut body, &entry.key, values);
                    }
                    Some(_) => {}
                }
            }
            if let Some(lines) = new_keys.remove(&*block.section) {
                end_line(&mut body);
                body.extend(lines);
            }
            // As in git, a section goes with its last setting.
            if block.entries.is_empty() || !body.trim_ascii().is_empty() {
                text.extend(&self.text[block.header.clone()]);
                text.extend(body);
            }
        }
        text.extend(&self.text[copied_up_to..]);

        for (section, lines) in new_keys {
            if !text.is_empty() {
                end_line(&mut text);
            }
            write_header(&mut text, section);
            text.extend(lines);
        }
        text
    }
}

fn read_blocks(text: &[u8]) -> Option<Vec<Block>> {
    let mut reader = Reader::new(without_bom(text));
    let offset = |reader: &Reader| text.len() - reader.bytes_left();
    let mut blocks: Vec<Block> = Vec::new();
    loop {
        let start = offset(&reader);
        reader.skip_blanks();
        match reader.peek() {
            None => return Some(blocks),
            Some(b'\n' | b'#' | b';') => reader.skip_line(),
            Some(b'[') => blocks.push(Block {
                section: Rc::new(read_header(&mut reader)?),
                header: start..offset(&reader),
                entries: Vec::new(),
            }),
            Some(first) if first.is_ascii_alphabetic() => {
                let block = blocks.last_mut()?;
                let spelling = reader.word();
                block.entries.push(Entry {
                    key: Key {
                        section: Rc::clone(&block.section),
                        name: spelling.to_ascii_lowercase(),
                        spelling,
                    },
                    value: read_value(&mut reader)?,
                    span: start..offset(&reader),
                });
            }
            Some(_) => return None,
        }
    }
}

/// Reads `[name]`, `[name "subsection"]`, or the older `[name.subsection]`.
fn read_header(reader: &mut Reader) -> Option<Section> {
    reader.skip_byte();
    let name = reader.word().to_ascii_lowercase();
    let subsection = match reader.next_byte()? {
        b']' => None,
        b'.' => Some(read_dotted_subsection(reader)?),
        b' ' | b'\t' => Some(read_quoted_subsection(reader)?),
        _ => return None,
    };
    let length = name.len() + subsection.as_ref().map_or(0, Vec::len);
    (!name.is_empty() && length <= MAX_HEADER_BYTES).then(|| Section {
        name,
        subsection: subsection.map(OsString::from_vec),
    })
}

fn read_dotted_subsection(reader: &mut Reader) -> Option<Vec<u8>> {
    let mut subsection = Vec::new();
    loop {
        subsection.extend(reader.word().to_ascii_lowercase().bytes());
        match reader.next_byte()? {
            b']' => return Some(subsection),
            b'.' => subsection.push(b'.'),
            _ => return None,
        }
    }
}

fn read_quoted_subsection(reader: &mut Reader) -> Option<Vec<u8>> {
    reader.skip_blanks();
    if reader.next_byte()? != b'"' {
        return None;
    }
    let mut subsection = Vec::new();
    loop {
        let byte = match reader.next_byte()? {
            b'"' => return (reader.next_byte()? == b']').then_some(subsection),
            b'\\' => reader.next_byte()?,
            byte => byte,
        };
        if byte == b'\n' {
            return None;
        }
        subsection.push(byte);
    }
}

/// Reads what follows a setting's name, to the end of its line.
fn read_value(reader: &mut Reader) -> Option<Value> {
    reader.skip_blanks();
    match reader.next_byte() {
        None | Some(b'\n') => Some(None),
        Some(b'=') => Some(Some(reader.value())),
        Some(_) => None,
    }
}

fn end_line(text: &mut Vec<u8>) {
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
}

fn write_header(text: &mut Vec<u8>, section: &Section) {
    text.push(b'[');
    text.extend(section.name.bytes());
    if let Some(subsection) = &section.subsection {
        text.extend(b" \"");
        for &byte in subsection.as_bytes() {
            if matches!(byte, b'"' | b'\\') {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'"');
    }
    text.extend(b"]\n");
}

fn write_lines(text: &mut Vec<u8>, key: &Key, values: &[Value]) {
    for value in values {
        text.push(b'\t');
        text.extend(key.spelling.bytes());
        if let Some(value) = value {
            text.extend(b" = ");
            write_value(text, value.as_bytes());
        }
        text.push(b'\n');
    }
}

fn write_value(text: &mut Vec<u8>, value: &[u8]) {
    let needs_quotes =
        value.trim_ascii() != value || value.iter().any(|byte| b"#;\r".contains(byte));
    let quote: &[u8] = if needs_quotes { b"\"" } else { b"" };
    text.extend(quote);
    for &byte in value {
        match byte {
            b'\n' => text.extend(b"\\n"),
            b'\t' => text.extend(b"\\t"),
            b'"' | b'\\' => text.extend([b'\\', byte]),
            _ => text.push(byte),
        }
    }
    text.extend(quote);
}

#[cfg(test)]
mod tests;
