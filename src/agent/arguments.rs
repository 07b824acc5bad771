//! Reading an agent's own arguments by the arity of each option, so that a value is never mistaken
//! for an option. A prompt that reads `--add-dir /` must grant nothing.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::base::text::{show, split_at_equals};
use crate::policy::schema::agent::OptionTable;

/// The agent's policy does not list an option, so the meaning of what follows it is not known.
#[derive(Debug, thiserror::Error)]
#[error(
    "the arguments are ambiguous: `{next}` could be the value of `{unknown}`, which the agent's \
     policy does not list; put `{unknown}` last, or write `{unknown}=VALUE`"
)]
pub struct Ambiguous {
    pub unknown: String,
    pub next: String,
}

/// A word of the command line, or the end of one, as in `--option=value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub index: usize,
    /// How many bytes of the word come before the part that is meant.
    pub start: usize,
}

impl Word {
    fn whole(index: usize) -> Self {
        Self { index, start: 0 }
    }

    pub fn text(self, command: &[OsString]) -> &OsStr {
        OsStr::from_bytes(&command[self.index].as_bytes()[self.start..])
    }

    pub fn replace(self, command: &mut [OsString], text: &OsStr) {
        let kept = &command[self.index].as_bytes()[..self.start];
        let mut word = OsStr::from_bytes(kept).to_owned();
        word.push(text);
        command[self.index] = word;
    }
}

#[derive(Debug)]
pub struct GivenOption {
    pub name: String,
    pub values: Vec<Word>,
}

#[derive(Debug, Default)]
pub struct Arguments {
    pub options: Vec<GivenOption>,
    /// The positional arguments before any `--`.
    pub positionals: Vec<Word>,
    /// Where the options end: the index of `--`, or else the number of words.
    pub end: usize,
    /// An unknown option that the first positional argument may really be the value of.
    pub unknown_before_positional: Option<String>,
}

impl Arguments {
    /// Parses `command`, whose first word is the program.
    pub fn parse(command: &[OsString], table: &OptionTable) -> Result<Self, Ambiguous> {
        let mut parser = Parser {
            command,
            table,
            next: 1,
            pending_unknown: None,
            parsed: Self::default(),
        };
        while parser.next < command.len() && command[parser.next] != "--" {
            if parser.is_option(parser.next) {
                parser.read_option()?;
            } else {
                parser.read_positional();
            }
        }
        parser.parsed.end = parser.next.min(command.len());
        Ok(parser.parsed)
    }

    /// The values of every use of the option `name`.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Word> + 'a {
        let uses = self.options.iter().filter(move |given| given.name == name);
        uses.flat_map(|given| given.values.iter().copied())
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|given| given.name == name)
    }
}

impl OptionTable {
    /// Whether the values of this option are granted.
    fn grants(&self, name: &str) -> bool {
        self.dirs.has(name) || self.cwd.has(name) || self.files.has(name)
    }

    fn takes_value(&self, name: &str) -> bool {
        self.grants(name)
            || self.values.has(name)
            || self.optional.has(name)
            || self.lists.has(name)
    }

    fn lists_option(&self, name: &str) -> bool {
        self.takes_value(name) || self.switches.has(name)
    }
}

struct Parser<'a> {
    command: &'a [OsString],
    table: &'a OptionTable,
    /// The index of the word to read next.
    next: usize,
    /// An option of unknown arity, whose value the next word may be.
    pending_unknown: Option<String>,
    parsed: Arguments,
}

impl Parser<'_> {
    fn is_option(&self, index: usize) -> bool {
        matches!(self.command[index].as_bytes(), [b'-', _, ..])
    }

    fn read_positional(&mut self) {
        let unknown = self.pending_unknown.take();
        if self.parsed.positionals.is_empty() {
            self.parsed.unknown_before_positional = unknown;
        }
        self.parsed.positionals.push(Word::whole(self.next));
        self.next += 1;
    }

    fn read_option(&mut self) -> Result<(), Ambiguous> {
        let unknown_before = self.pending_unknown.take();
        let mut option = self.read_option_word();
        if option.values.is_empty() {
            if self.table.takes_value(&option.name) {
                option.values = self.read_values(&option.name);
            } else if !self.table.switches.has(&option.name) {
                self.pending_unknown = Some(option.name.clone());
            }
        }

        if let Some(unknown) = unknown_before {
            if self.table.grants(&option.name) {
                let next = option.name;
                return Err(Ambiguous { unknown, next });
            }
            // If the unknown option takes this word, then this word's value is an option itself,
            // and may take the word after it.
            if let Some(last) = option.values.last()
                && last.start == 0
                && self.is_option(last.index)
            {
                self.pending_unknown = Some(unknown);
            }
        }
        self.parsed.options.push(option);
        Ok(())
    }

    /// Reads one word as an option, with its value if that is in the same word.
    fn read_option_word(&mut self) -> GivenOption {
        let index = self.next;
        self.next += 1;
        let (name, value) = split_at_equals(&self.command[index]);
        let start = name.len() + 1;
        let name = show(name);
        if !name.starts_with("--") && !self.table.lists_option(&name) {
            return self.read_short_options(index);
        }
        let values = match value {
            Some(_) => vec![Word { index, start }],
            None => Vec::new(),
        };
        GivenOption { name, values }
    }

    /// Short options share one word, up to the first that is no switch. That one is returned, and
    /// has the rest of the word as its value.
    fn read_short_options(&mut self, index: usize) -> GivenOption {
        let word = self.command[index].as_bytes();
        let mut at = 1;
        loop {
            let mut option = GivenOption {
                name: format!("-{}", char::from(word[at])),
                values: Vec::new(),
            };
            at += 1;
            if at == word.len() {
                return option;
            }
            if !self.table.switches.has(&option.name) {
                let start = if word[at] == b'=' { at + 1 } else { at };
                option.values.push(Word { index, start });
                return option;
            }
            self.parsed.options.push(option);
        }
    }

    /// Reads the words after the option `name` that are its values.
    fn read_values(&mut self, name: &str) -> Vec<Word> {
        let mut values = Vec::new();
        while self.next < self.command.len() {
            let is_required = values.is_empty() && !self.table.optional.has(name);
            if self.is_option(self.next) && !is_required {
                break;
            }
            values.push(Word::whole(self.next));
            self.next += 1;
            if !self.table.lists.has(name) {
                break;
            }
        }
        values
    }
}
