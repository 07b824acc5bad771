//! Saying what the author of a policy file probably meant.

use std::fmt;

use serde::de::value::Error as Ignored;
use serde::de::{Error as _, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use toml::de::{DeTable, DeValue};

use super::Problem;
use super::schema::{self, agent, credentials, orchestrator};

/// The tables in which a misplaced key is looked for.
const TABLES: [&str; 10] = [
    "files",
    "env",
    "network",
    "guarantees",
    "broker",
    "audit",
    "run",
    "checkpoint",
    "ceiling",
    "credentials",
];
/// Only this many characters of a misspelt word are compared.
const MAX_COMPARED: usize = 64;

type Keys = &'static [&'static str];

/// The known word that is most like a misspelt one.
#[derive(Debug)]
pub struct Nearest(Option<&'static str>);

impl Nearest {
    pub fn to(word: &str, known: impl IntoIterator<Item = &'static str>) -> Self {
        let word: String = word.to_lowercase().chars().take(MAX_COMPARED).collect();
        let likeness = |other: &&str| (strsim::jaro_winkler(&word, other) * 1000.0) as u32;
        Self(known.into_iter().max_by_key(likeness))
    }
}

impl fmt::Display for Nearest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(word) => write!(f, " (the nearest is `{word}`)"),
            None => Ok(()),
        }
    }
}

/// What to do about an unknown key.
#[derive(Debug)]
pub enum Suggestion {
    MoveToTable(&'static str),
    MoveToTop,
    Respell(Nearest),
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MoveToTable(table) => write!(f, " here; it belongs under [{table}]"),
            Self::MoveToTop => f.write_str(" here; it belongs above the first [table]"),
            Self::Respell(nearest) => nearest.fmt(f),
        }
    }
}

/// What copying from a web page or a chat has left in a line, which is hard to see there.
#[derive(Debug)]
pub enum PastedText {
    Nothing,
    MarkdownFence,
    CurlyQuotes,
    InvisibleSpace,
}

impl PastedText {
    fn in_line(line: &str) -> Self {
        if line.starts_with("```") {
            Self::MarkdownFence
        } else if line.contains(['“', '”', '‘', '’']) {
            Self::CurlyQuotes
        } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
            Self::InvisibleSpace
        } else {
            Self::Nothing
        }
    }
}

impl fmt::Display for PastedText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Nothing => "",
            Self::MarkdownFence => "; remove the Markdown fence",
            Self::CurlyQuotes => "; replace the line's curly quotes with straight ones",
            Self::InvisibleSpace => {
                "; the line has a non-breaking or invisible space, so retype it"
            }
        })
    }
}

/// Explains why `text` is no policy. The parser's error is at `offset`, which is in `line`.
pub fn explain(text: &str, offset: usize, line: &str, cause: toml::de::Error) -> Problem {
    let pasted = PastedText::in_line(line);
    if let Ok(root) = DeTable::parse(text)
        && let Some(path) = key_at(root.get_ref(), offset)
        && let Some((key, table)) = path.split_last()
        && let Some(known) = keys_of_table(table)
        && !known.contains(key)
    {
        return Problem::UnknownKey {
            key: (*key).to_owned(),
            suggestion: suggest(key, known),
            pasted,
        };
    }
    Problem::Malformed {
        cause: Box::new(cause),
        pasted,
    }
}

fn suggest(key: &str, known_here: Keys) -> Suggestion {
    for table in TABLES {
        if keys_of_table(&[table]).is_some_and(|known| known.contains(&key)) {
            return Suggestion::MoveToTable(table);
        }
    }
    if keys_of::<schema::Section>().contains(&key) {
        return Suggestion::MoveToTop;
    }
    Suggestion::Respell(Nearest::to(key, known_here.iter().copied()))
}

/// The key that starts at `offset`, preceded by the names of the tables that it lies in.
fn key_at<'a>(table: &'a DeTable, offset: usize) -> Option<Vec<&'a str>> {
    for (key, value) in table {
        let name: &str = key.get_ref();
        if key.span().start == offset {
            return Some(vec![name]);
        }
        for inner in tables_in(value.get_ref()) {
            if let Some(mut path) = key_at(inner, offset) {
                path.insert(0, name);
                return Some(path);
            }
        }
    }
    None
}

/// The table that `value` is, or the tables in the list that it is.
fn tables_in<'a, 't>(value: &'a DeValue<'t>) -> Vec<&'a DeTable<'t>> {
    match value.as_array() {
        Some(list) => list
            .iter()
            .filter_map(|item| item.get_ref().as_table())
            .collect(),
        None => Vec::from_iter(value.as_table()),
    }
}

/// The keys that the table at `path` may have. `None` if its keys are the author's to choose.
fn keys_of_table(path: &[&str]) -> Option<Keys> {
    Some(match path {
        [] => keys_of::<schema::Section>(),
        ["workspace", _, rest @ ..] | ["when", rest @ ..] => return keys_of_table(rest),
        ["files"] => keys_of::<schema::Files>(),
        ["saved"] => keys_of::<schema::Saved>(),
        ["copy"] => keys_of::<schema::CopiedFile>(),
        ["link"] => keys_of::<schema::LinkedFile>(),
        ["home"] => keys_of::<schema::AgentHome>(),
        ["settings"] => keys_of::<schema::settings::ToolFiles>(),
        ["redirect"] => keys_of::<schema::settings::RedirectedDir>(),
        ["env"] => keys_of::<schema::Env>(),
        ["network"] => keys_of::<schema::Network>(),
        ["credentials"] => keys_of::<credentials::Credentials>(),
        ["credentials", "unsupported"] => keys_of::<credentials::Unsupported>(),
        ["credential"] => keys_of::<credentials::Credential>(),
        ["credential", "stand_in"] => keys_of::<credentials::StandIn>(),
        ["credential", "refresh"] => keys_of::<credentials::Refresh>(),
        ["guarantees"] => keys_of::<schema::Guarantees>(),
        ["broker"] => keys_of::<schema::Broker>(),
        ["audit"] => keys_of::<schema::Audit>(),
        ["run"] => keys_of::<schema::Run>(),
        ["checkpoint"] => keys_of::<schema::Checkpoint>(),
        ["ceiling"] => keys_of::<schema::Ceiling>(),
        ["agent"] => keys_of::<agent::Agent>(),
        ["agent", "options"] => keys_of::<agent::OptionTable>(),
        ["agent", "dirs"] => keys_of::<agent::Dirs>(),
        ["agent", "add"] => keys_of::<agent::Addition>(),
        ["agent", "api"] => keys_of::<agent::Api>(),
        ["agent", "api", "cloud"] => keys_of::<agent::Cloud>(),
        ["agent", "home"] => keys_of::<agent::Home>(),
        ["agent", "names"] => keys_of::<agent::Names>(),
        ["agent", "note"] => keys_of::<agent::NoteWay>(),
        ["agent", "api", _] => keys_of::<agent::Choice>(),
        ["agent", "merge"] => keys_of::<agent::Merge>(),
        ["agent", "settings"] => keys_of::<agent::Settings>(),
        ["agent", "settings", _] => keys_of::<agent::Level>(),
        ["orchestrator"] => keys_of::<orchestrator::Orchestrator>(),
        ["orchestrator", "clients"] => keys_of::<orchestrator::Clients>(),
        _ => return None,
    })
}

/// The names of a struct's fields, which serde passes to whatever is to supply their values.
fn keys_of<'de, T: Deserialize<'de>>() -> Keys {
    let mut keys: Keys = &[];
    let _ = T::deserialize(KeyCollector(&mut keys));
    keys
}

struct KeyCollector<'a>(&'a mut Keys);

impl<'de> Deserializer<'de> for KeyCollector<'_> {
    type Error = Ignored;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: Keys,
        visitor: V,
    ) -> Result<V::Value, Ignored> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Ignored> {
        Err(Ignored::custom("there are no values"))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use crate::model::Layer;
    use crate::policy::PolicyFile;

    fn complaint(body: &str) -> String {
        let text = format!("version = 1\n{body}");
        let parsed = PolicyFile::parse(Layer::User, PathBuf::from("/p.toml"), text);
        parsed.err().expect("a mistake").to_string()
    }

    #[test]
    fn an_unknown_key_is_explained_in_every_kind_of_table() {
        for (body, expected) in [
            (
                "[files]\nraed = []",
                "3: unknown key `raed` (the nearest is `read`)",
            ),
            (
                "read = []",
                "2: unknown key `read` here; it belongs under [files]",
            ),
            ("[env]\ninclude = []", "it belongs above the first [table]"),
            ("[[when]]\nfiles.hid = []", "(the nearest is `hide`)"),
            (
                "[workspace.'/a'.network]\nmod = 1",
                "(the nearest is `mode`)",
            ),
            (
                "copy = [{ form = 'a', to = 'b' }]",
                "(the nearest is `from`)",
            ),
            (
                "[agent.settings.all]\nmereg = []",
                "(the nearest is `merge`)",
            ),
        ] {
            let said = complaint(body);
            assert!(said.ends_with(expected), "{body}: {said}");
        }
    }

    #[test]
    fn a_value_of_the_wrong_type_is_described_in_plain_words() {
        assert!(complaint("files.read = '/a'").ends_with("expected a list in [ ]"));
    }
}
