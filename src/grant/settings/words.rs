//! Working out which paths a word in a settings file stands for.

use std::collections::BTreeMap;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::variables::Variables;
use crate::base::shell_script::is_in_name;

/// How many values one word may have, how long each may be, and how many steps they may take.
const MAX_VALUES: usize = 64;
const MAX_BYTES: usize = 4096;
const MAX_STEPS: usize = 64;

pub type Value = Vec<u8>;
/// A variable of a loop has several values.
pub type ShellVariables = BTreeMap<Vec<u8>, Vec<Value>>;

/// What a word is read against.
pub struct Context<'a> {
    pub variables: Variables<'a>,
    pub shell_variables: &'a ShellVariables,
    /// The file that the word is in, as the tool names it and as it is resolved.
    pub file: &'a Path,
    pub resolved_file: &'a Path,
}

impl Context<'_> {
    /// The values of `word`, which has no quotes. There are none if only running a program would tell.
    pub fn expand(&self, word: &[u8]) -> Vec<Value> {
        self.expand_within(word, MAX_STEPS)
    }

    fn expand_within(&self, word: &[u8], steps: usize) -> Vec<Value> {
        if steps == 0 || word.len() > MAX_BYTES {
            return Vec::new();
        }
        let (mut values, mut rest) = match word {
            [b'~'] | [b'~', b'/', ..] => (self.values_of(b"~"), &word[1..]),
            _ => (vec![Value::new()], word),
        };
        while !rest.is_empty() && !values.is_empty() {
            let (endings, length) = self.first_part(rest, steps / 2);
            values = joined(&values, &endings);
            rest = &rest[length..];
        }
        values
    }

    /// The values of the part that `text` starts with, and the length of that part.
    fn first_part(&self, text: &[u8], steps: usize) -> (Vec<Value>, usize) {
        match text {
            [b'$', b'{' | b'(', ..] | [b'{', ..] => {
                let opening = usize::from(text[0] == b'$');
                let Some(end) = closing(text, opening) else {
                    return (Vec::new(), text.len());
                };
                let inside = &text[opening + 1..end];
                let values = match text[..2] {
                    [b'$', b'{'] => self.parameter(inside, steps),
                    [b'$', _] => self.own_dir(inside),
                    _ => self.alternatives(inside, steps),
                };
                (values, end + 1)
            }
            [b'$', rest @ ..] => {
                let name = leading_name(rest);
                (self.values_of(name), 1 + name.len())
            }
            _ => {
                let plain = text.iter().take_while(|byte| !b"${".contains(byte));
                let length = plain.count();
                (vec![text[..length].to_vec()], length)
            }
        }
    }

    /// What stands between the braces of `${NAME}` or `${NAME:-fallback}`.
    fn parameter(&self, inside: &[u8], steps: usize) -> Vec<Value> {
        let name = leading_name(inside);
        let values = self.values_of(name);
        match &inside[name.len()..] {
            [] => values,
            [b':', b'-' | b'=', fallback @ ..] | [b'-' | b'=', fallback @ ..] => {
                if values.is_empty() {
                    return self.expand_within(fallback, steps);
                }
                values
            }
            _ => self.own_dir(inside),
        }
    }

    /// What stands between the braces of `{a,b}`.
    fn alternatives(&self, inside: &[u8], steps: usize) -> Vec<Value> {
        let words = inside.split(|&byte| byte == b',').take(MAX_VALUES);
        words
            .flat_map(|word| self.expand_within(word, steps))
            .collect()
    }

    /// The script's own directory, if `code` is one of the usual ways to ask for that.
    fn own_dir(&self, code: &[u8]) -> Vec<Value> {
        let code = String::from_utf8_lossy(code);
        let has_any = |words: &[&str]| words.iter().any(|word| code.contains(word));
        let is_about_itself = has_any(&["BASH_SOURCE", "$0", "%x", "%N"]) || code.starts_with("0:");
        if !is_about_itself || !has_any(&["dirname", ":h", "%/*"]) {
            return Vec::new();
        }
        let is_resolved = has_any(&["readlink", "realpath", ":A", ":P"]);
        let file = if is_resolved {
            self.resolved_file
        } else {
            self.file
        };
        Vec::from_iter(file.parent().map(|dir| dir.as_os_str().as_bytes().to_vec()))
    }

    fn values_of(&self, name: &[u8]) -> Vec<Value> {
        if let Some(values) = self.shell_variables.get(name) {
            return values.clone();
        }
        let name = str::from_utf8(name).unwrap_or_default();
        Vec::from_iter(self.variables.get(name).map(|value| value.into_vec()))
    }
}

fn leading_name(text: &[u8]) -> &[u8] {
    let length = text.iter().take_while(|&&byte| is_in_name(byte.into()));
    &text[..length.count()]
}

/// Where the bracket at `opening` is closed.
fn closing(text: &[u8], opening: usize) -> Option<usize> {
    let mut depth = 0;
    for (at, byte) in text.iter().enumerate().skip(opening) {
        match byte {
            b'{' | b'(' => depth += 1,
            b'}' | b')' if depth == 1 => return Some(at),
            b'}' | b')' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Each start with each ending.
fn joined(starts: &[Value], endings: &[Value]) -> Vec<Value> {
    let mut values = Vec::new();
    for start in starts {
        for ending in endings {
            if values.len() < MAX_VALUES && start.len() + ending.len() <= MAX_BYTES {
                values.push([&start[..], ending].concat());
            }
        }
    }
    values
}
