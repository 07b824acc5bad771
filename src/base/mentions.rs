//! Finding the values of some keys in a text of nearly any syntax, because they name files.
//!
//! It reads `key = value`, `key: value`, `key value`, `"key": ["a", "b"]`, `<key>value</key>`,
//! `key("value")` and `--key=value`. What it takes for a value by mistake names no file.

use std::ops::Range;

use super::secrets::ends_in_any;
use super::text::prefix;

const COMMENTS: [&str; 5] = ["#", ";", "// ", "-- ", "\" "];
const QUOTES: [char; 2] = ['"', '\''];
/// No path is longer, and no list of them is read further.
const MAX_VALUE_BYTES: usize = 4096;
/// How many times the keys of one text are followed.
const MAX_KEYS: usize = 256;

pub struct Mention {
    pub key: String,
    /// Where the value is, with its quotes.
    pub span: Range<usize>,
    pub value: String,
    /// Whether the key was among the `includes`.
    pub is_include: bool,
}

/// The keys whose values name files.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub names: &'a [String],
    pub includes: &'a [String],
}

impl Keys<'_> {
    pub fn are_none(&self) -> bool {
        self.names.is_empty() && self.includes.is_empty()
    }

    /// Whether `word` is one of the `includes`, or `None` if it is no key at all.
    pub fn is_include(&self, word: &str) -> Option<bool> {
        if self.includes.iter().any(|key| is_key(word, key)) {
            return Some(true);
        }
        self.names
            .iter()
            .any(|key| is_key(word, key))
            .then_some(false)
    }
}

/// The names of tables may stand before a key, as in `http.cainfo`.
fn is_key(word: &str, key: &str) -> bool {
    ends_in_any(word, &[key])
        && matches!(word.as_bytes()[..word.len() - key.len()], [] | [.., b'.'])
}

fn is_in_key(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.' | '%' | '$')
}

pub fn find(text: &str, keys: Keys) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let mut keys_found = 0;
    for line in text.lines() {
        let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
        if COMMENTS.iter().any(|start| line.starts_with(start)) {
            continue;
        }
        for word in line.split(|character| !is_in_key(character)) {
            let Some(is_include) = keys.is_include(word) else {
                continue;
            };
            keys_found += 1;
            if keys_found > MAX_KEYS {
                return mentions;
            }
            let is_entry = word.as_ptr() == line.as_ptr() && !word.starts_with('-');
            for written in values_after(&text[span_in(text, word).end..], is_entry) {
                mentions.push(Mention {
                    key: word.to_owned(),
                    span: span_in(text, written),
                    value: written.trim_matches(QUOTES).to_owned(),
                    is_include,
                });
            }
        }
    }
    mentions
}

fn span_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The values that follow a key. An entry is a key at the start of its line.
fn values_after(text: &str, is_entry: bool) -> Vec<&str> {
    let text = prefix(text, MAX_VALUE_BYTES);
    let after_key = text.strip_prefix(QUOTES).unwrap_or(text);
    let rest = after_key.trim_start_matches([' ', '\t', '=', ':', '>', '(']);
    let separator = &after_key[..after_key.len() - rest.len()];
    let line = rest.lines().next().unwrap_or_default();
    if separator.is_empty() {
        Vec::new()
    } else if let Some(list) = rest.strip_prefix('[') {
        words(list.split(']').next().unwrap_or_default()).collect()
    } else if is_entry && separator.trim().is_empty() {
        words(line)
            .take_while(|word| !word.starts_with('#'))
            .collect()
    } else if is_entry && !line.starts_with(QUOTES) {
        // A value that fills the line may have spaces in it.
        let value = line.split(" #").next().unwrap_or_default();
        vec![value.split(" ;").next().unwrap_or_default().trim_end()]
    } else {
        words(line).take(1).collect()
    }
}

fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| c.is_whitespace() || matches!(c, ',' | '<' | ')' | '"' | '\'');
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c| ends_word(c) && !QUOTES.contains(&c));
        let first = text.chars().next()?;
        let length = if QUOTES.contains(&first) {
            text[1..].find(first)? + 2
        } else {
            text.find(ends_word).unwrap_or(text.len())
        };
        let word;
        (word, text) = text.split_at(length);
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_in_every_syntax() {
        let names = ["cafile".to_owned(), "--require".to_owned()];
        let keys = Keys {
            names: &names,
            includes: &[],
        };
        for (text, expected) in [
            ("\u{feff}cafile = /a b ; note\r\n", "/a b"),
            ("//host/:cafile=/a\n# cafile=/b\nnocafile=/c", "/a"),
            ("http.CAfile = '/a b' # note", "/a b"),
            ("{\"cafile\":\"/a\",\"other\":\"/b\"}", "/a"),
            ("cafile = [\n  \"/a\",\n  \"/b\",\n]\nx = '/c'", "/a|/b"),
            ("cafile /a \"/b c\" # note", "/a|/b c"),
            ("<cafile>/a</cafile>", "/a"),
            ("x = cafile('/a')", "/a"),
            ("--require /a --title /b --require=\"/c d\"", "/a|/c d"),
        ] {
            let found = find(text, keys).into_iter().map(|mention| mention.value);
            let values: Vec<_> = found.filter(|value| !value.is_empty()).collect();
            assert_eq!(values.join("|"), expected, "{text}");
        }
    }
}
