//! The words in an agent's settings that may be paths, and what the agent does with each.

use std::path::Path;

use serde_json::Value;

use super::companions::ScriptText;
use crate::base::digest::fingerprint;
use crate::base::key_paths;
use crate::base::shell_script::is_in_name;
use crate::base::shell_words::{self, Position};
use crate::policy::schema::agent::Names;

/// How deeply one command line may lie within another, as in `sh -c '...'`.
const MAX_DEPTH: usize = 4;
/// The keys under which a table has its command line, and those under which it has more words.
const COMMAND_KEYS: [&str; 3] = ["command", "bash", "exec"];
const ARGUMENTS_KEY: &str = "args";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Program,
    /// It is granted only if it is a program too, such as an interpreter's script.
    Argument,
    /// A word of a script that the settings run. It is granted only if it is a program without a
    /// secret. A file that a command line sources is one too.
    InScript,
    Output,
    /// A file or directory that the agent loads.
    Loaded,
    WorkDir,
    /// It may be a secret, so it is never granted.
    Mentioned,
}

pub struct Word {
    /// Its variables are not expanded.
    pub text: String,
    pub usage: Use,
    pub key: String,
    pub is_for_guard: bool,
}

impl Word {
    /// Replaces the variables that `settings` set for their commands. Returns whether it had any.
    pub fn fill_in_variables_of(&mut self, settings: &Value) -> bool {
        let own = |name: &str| settings["env"][name].as_str();
        let mut names = self.text.split('$').skip(1).filter_map(|rest| {
            rest.trim_start_matches('{')
                .split(|each| !is_in_name(each))
                .next()
        });
        if !names.any(|name| own(name).is_some()) {
            return false;
        }
        let look_up =
            |name: &str| Some(own(name).map_or(format!("${{{name}}}"), Into::into).into());
        if let Some(text) = shell_words::expand(&self.text, &look_up) {
            self.text = text.to_string_lossy().into_owned();
        }
        true
    }

    /// Settings may hold keys, so a word is never recorded as it is.
    pub fn fingerprint(&self) -> String {
        fingerprint(format!("{:?} {}", self.usage, self.text).as_bytes())
    }
}

/// The words of guards come first. `is_project` says which names `{project}` stands for in a key.
pub fn in_settings(settings: &Value, keys: &Names, is_project: impl Fn(&str) -> bool) -> Vec<Word> {
    let fits = |part: &str, name: &str| part == name || (part == "{project}" && is_project(name));
    let mut collector = Collector::default();
    for (list, usage, is_for_guard) in [
        (&keys.guards, Use::Program, true),
        (&keys.commands, Use::Program, false),
        (&keys.loads, Use::Loaded, false),
        (&keys.dirs, Use::WorkDir, false),
        (&keys.mentions, Use::Mentioned, false),
    ] {
        for key in list {
            for found in key_paths::find_by(settings, key, fits) {
                collector.key = found.names.join(".");
                collector.is_for_guard = is_for_guard;
                match usage {
                    Use::Program => collector.add_command(found.value),
                    _ => collector.add_paths(found.value, usage),
                }
            }
        }
    }
    if let Some((opening, closing)) = &keys.inline {
        collector.is_for_guard = false;
        collector.key = format!("{opening}...{closing}");
        collector.add_inline_files(settings, opening, closing);
    }
    for word in &mut collector.words {
        word.fill_in_variables_of(settings);
    }
    collector.words
}

/// The words of a `script` in `dir`, which is run for the word `named`.
pub fn in_script(script: &ScriptText, dir: &Path, named: &Word) -> Vec<Word> {
    let mut collector = Collector {
        words: Vec::new(),
        key: named.key.clone(),
        is_for_guard: named.is_for_guard,
    };
    if script.is_shell {
        collector.add_line(&script.text, 0);
    } else {
        let strings = script.text.split(['"', '\'', '`', '\n']);
        for path in strings.filter(|text| text.starts_with('/') || text.starts_with("~/")) {
            collector.add(path, Use::InScript);
        }
    }
    // A script may stop at a log that it cannot write, which matters if it is a guard.
    let (outputs, others): (Vec<_>, Vec<_>) = std::mem::take(&mut collector.words)
        .into_iter()
        .partition(|word| word.usage == Use::Output);
    for word in others.iter().filter(|word| word.text.contains('/')) {
        collector.add(&word.text, Use::InScript);
        if let Some((dir, rest)) = dir.to_str().zip(after_computed_dir(&word.text)) {
            collector.add(&format!("{dir}/{rest}"), Use::InScript);
        }
    }
    collector
        .words
        .extend(outputs.into_iter().filter(|word| word.is_for_guard));
    collector.words
}

/// The `lib/a.sh` of `$(dirname $0)/lib/a.sh` or `$DIR/lib/a.sh`. Such a directory is usually the
/// script's own.
fn after_computed_dir(word: &str) -> Option<&str> {
    let computed = word
        .strip_prefix('$')
        .filter(|rest| !rest.contains("HOME"))?;
    let end = computed.rfind([')', '}']).unwrap_or(0);
    Some(computed[end..].split_once('/')?.1)
}

#[derive(Default)]
struct Collector {
    words: Vec<Word>,
    /// These two are given to each word that is added.
    key: String,
    is_for_guard: bool,
}

impl Collector {
    /// `command` is a shell's line, a list of words, or a table that has one of those.
    fn add_command(&mut self, command: &Value) {
        match command {
            Value::String(line) => self.add_line(line, 0),
            Value::Array(words) => {
                self.add_paths(words.first().unwrap_or(&Value::Null), Use::Program);
                self.add_arguments(strings(command).skip(1), 0);
            }
            Value::Object(_) if command["enabled"] == false || command["disabled"] == true => {}
            Value::Object(_) => {
                for key in COMMAND_KEYS {
                    self.add_command(&command[key]);
                }
                self.add_arguments(strings(&command[ARGUMENTS_KEY]), 0);
                self.add_paths(&command["cwd"], Use::Mentioned);
                for key in ["env", "environment"] {
                    for (_, value) in command[key].as_object().into_iter().flatten() {
                        self.add_paths(value, Use::Mentioned);
                    }
                }
            }
            _ => {}
        }
    }

    fn add_line(&mut self, line: &str, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }
        let words = shell_words::split(line);
        // Where no shell reads the line, it is one path that may have spaces.
        if words.len() > 1 && line.starts_with(['/', '~', '$']) && !line[1..].contains('$') {
            self.add(line, Use::Program);
        }
        let mut arguments = Vec::new();
        let mut is_sourced = false;
        for word in &words {
            match word.position {
                Position::Argument if is_sourced => self.add(&word.text, Use::InScript),
                Position::Program => self.add(&word.text, Use::Program),
                Position::Output => self.add(&word.text, Use::Output),
                Position::Argument => arguments.push(word.text.as_str()),
            }
            is_sourced =
                word.position == Position::Program && matches!(&*word.text, "." | "source");
            if let Some(inner) = shell_words::substituted_line(&word.text) {
                self.add_line(inner, depth + 1);
            }
        }
        self.add_arguments(arguments.into_iter(), depth);
    }

    fn add_arguments<'t>(&mut self, arguments: impl Iterator<Item = &'t str>, depth: usize) {
        let mut is_line = false;
        for argument in arguments {
            if is_line {
                self.add_line(argument, depth + 1);
            }
            is_line = matches!(argument, "-c" | "-lc" | "-ic" | "-ec");
            match argument.split_once('=') {
                Some((name, value)) if !name.contains('/') => self.add(value, Use::Argument),
                _ => self.add(argument, Use::Argument),
            }
        }
    }

    /// `paths` is one, a list of them, or a table whose keys are patterns such as `DIR/**`.
    fn add_paths(&mut self, paths: &Value, usage: Use) {
        for text in strings(paths) {
            self.add(text, usage);
        }
        for (pattern, rule) in paths.as_object().into_iter().flatten() {
            if rule == "allow" {
                self.add(pattern.trim_end_matches('*'), usage);
            }
        }
    }

    fn add_inline_files(&mut self, value: &Value, opening: &str, closing: &str) {
        match value {
            Value::String(text) => {
                for rest in text.split(opening).skip(1) {
                    if let Some((path, _)) = rest.split_once(closing) {
                        self.add(path, Use::Loaded);
                    }
                }
            }
            _ => {
                let in_table = value
                    .as_object()
                    .into_iter()
                    .flat_map(|table| table.values());
                for inner in in_table.chain(value.as_array().into_iter().flatten()) {
                    self.add_inline_files(inner, opening, closing);
                }
            }
        }
    }

    fn add(&mut self, text: &str, usage: Use) {
        let text = text.strip_prefix("file://").unwrap_or(text);
        let needs_no_slash = matches!(usage, Use::Program | Use::Loaded | Use::WorkDir);
        if !text.is_empty() && (needs_no_slash || text.contains(['/', '$'])) {
            self.words.push(Word {
                text: text.to_owned(),
                usage,
                key: self.key.clone(),
                is_for_guard: self.is_for_guard,
            });
        }
    }
}

/// `value` if it is a string, or else the strings of the list that it is.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let list = value.as_array().into_iter().flatten();
    value
        .as_str()
        .into_iter()
        .chain(list.filter_map(Value::as_str))
}
