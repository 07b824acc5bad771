//! Reading an agent's own arguments by arity, so that a value is never mistaken for an option.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::previous::error::{Result, refuse};
use crate::previous::policy::agent::Options;
use crate::previous::text::show;

/// Part of a command line: word `word`, from byte `from` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub word: usize,
    pub from: usize,
}

impl Value {
    pub fn text(self, command: &[OsString]) -> &OsStr {
        OsStr::from_bytes(&command[self.word].as_bytes()[self.from..])
    }

    pub fn replace(self, command: &mut [OsString], text: &OsStr) {
        let mut word = OsStr::from_bytes(&command[self.word].as_bytes()[..self.from]).to_owned();
        word.push(text);
        command[self.word] = word;
    }
}

#[derive(Debug)]
pub struct Given {
    pub name: String,
    pub values: Vec<Value>,
}

#[derive(Debug, Default)]
pub struct Parsed {
    pub options: Vec<Given>,
    /// Those before any `--`.
    pub positionals: Vec<Value>,
    /// Where the options end: at `--`, or after the last word.
    pub end: usize,
    /// An unknown option that the first positional argument may really be the value of.
    pub doubt: Option<String>,
}

impl Parsed {
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Value> + 'a {
        self.options
            .iter()
            .filter(move |given| given.name == name)
            .flat_map(|given| given.values.iter().copied())
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|given| given.name == name)
    }
}

pub fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word
        .as_bytes()
        .splitn(2, |&byte| byte == b'=')
        .map(OsStr::from_bytes);
    (parts.next().unwrap_or(word), parts.next())
}

/// Parses `command`, whose first word is the program.
pub fn parse(command: &[OsString], table: &Options) -> Result<Parsed> {
    let listed = |list: &[String], name: &str| list.iter().any(|known| known == name);
    let grants = |name: &str| {
        [&table.dirs, &table.cwd, &table.files]
            .iter()
            .any(|list| listed(list, name))
    };
    let takes_value = |name: &str| {
        grants(name)
            || [&table.values, &table.optional, &table.lists]
                .iter()
                .any(|list| listed(list, name))
    };
    let is_option = |at: usize| command[at].len() > 1 && command[at].as_bytes().starts_with(b"-");
    let mut parsed = Parsed {
        end: command.len(),
        ..Parsed::default()
    };
    // The word before this one, if it is an option of unknown arity.
    let mut unknown: Option<String> = None;
    let mut at = 1;
    while at < command.len() {
        let (word, after_unknown) = (&command[at], unknown.take());
        if word == "--" {
            parsed.end = at;
            break;
        }
        if !is_option(at) {
            parsed.doubt = parsed
                .doubt
                .or(after_unknown.filter(|_| parsed.positionals.is_empty()));
            parsed.positionals.push(Value { word: at, from: 0 });
            at += 1;
            continue;
        }
        let (head, tail) = split_at_equals(word);
        let mut name = show(head);
        let mut attached = tail.map(|_| head.len() + 1);
        if !name.starts_with("--") && !takes_value(&name) && !listed(&table.switches, &name) {
            // Short options share one word, up to the first that takes the rest as its value.
            for (index, &letter) in word.as_bytes().iter().enumerate().skip(1) {
                name = format!("-{}", char::from(letter));
                let rest = index + 1 + usize::from(word.as_bytes().get(index + 1) == Some(&b'='));
                attached = (index + 1 < word.len()).then_some(rest);
                if !listed(&table.switches, &name) || attached.is_none() {
                    break;
                }
                parsed.options.push(Given {
                    name: name.clone(),
                    values: Vec::new(),
                });
            }
        }
        let mut values: Vec<_> = attached
            .map(|from| Value { word: at, from })
            .into_iter()
            .collect();
        at += 1;
        if attached.is_none() && takes_value(&name) {
            let insists = !listed(&table.optional, &name);
            let most = if listed(&table.lists, &name) {
                usize::MAX
            } else {
                1
            };
            while at < command.len()
                && values.len() < most
                && (!is_option(at) || (insists && values.is_empty()))
            {
                values.push(Value { word: at, from: 0 });
                at += 1;
            }
        } else if attached.is_none() && !listed(&table.switches, &name) {
            unknown = Some(name.clone());
        }
        if let Some(before) = after_unknown {
            if grants(&name) {
                return ambiguous(&before, &name);
            }
            // If `before` takes this word, then this word's value is an option, and may take the next.
            unknown = unknown.or(values
                .last()
                .filter(|value| value.from == 0 && is_option(value.word))
                .map(|_| before));
        }
        parsed.options.push(Given { name, values });
    }
    Ok(parsed)
}

pub fn ambiguous<T>(unknown: &str, next: &str) -> Result<T> {
    refuse!(
        "the arguments are ambiguous: `{next}` could be the value of `{unknown}`, which the agent's \
         policy does not list; put `{unknown}` last, or write `{unknown}=VALUE`"
    )
}
