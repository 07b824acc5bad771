//! Following a shell's start-up file: what it sources, and the directories that it searches.

use super::finder::Finder;
use super::guards::commands_inside;
use super::named::{MAX_NAMED, Naming, path_of};
use super::words::Value;
use crate::base::scrub::shell::RENAMED;
use crate::base::shell_script::{Command, is_in_name, unquoted};

impl Finder<'_, '_> {
    pub fn follow_shell(&mut self, text: &str, naming: &mut Naming) {
        // What a command may have set must not choose what another file opens.
        let believed_variables = (!self.believes(naming)).then(|| self.shell_variables.clone());
        let commands = commands_inside(text);
        for (at, command) in commands.iter().enumerate() {
            if command.name() == "for" {
                self.note_loop(command, commands.get(at + 1), naming);
            }
            self.note_variables(command, text, naming);
            self.follow_source(command, naming);
        }
        if let Some(variables) = believed_variables {
            self.shell_variables = variables;
        }
    }

    fn follow_source(&mut self, command: &Command, naming: &mut Naming) {
        let is_key = self.keys(naming.lead).is_include(command.name()).is_some();
        let Some(word) = command.operands().next().filter(|_| is_key) else {
            return;
        };
        let values = self.expand(&unquoted(word.text), naming);
        // A loop's variable cannot be replaced with one path.
        let is_single = values.len() == 1 && !is_variable(word.text);
        // A relative path is from wherever the shell starts.
        for path in values
            .into_iter()
            .map(path_of)
            .filter(|path| path.is_absolute())
        {
            self.visit_named(command.name(), path, is_single.then(|| word.span()), naming);
        }
    }

    /// In zsh's `for NAME (WORDS)`, the words look like the `next` command.
    fn note_loop(&mut self, command: &Command, next: Option<&Command>, naming: &Naming) {
        let words = match (&command.0[..], next) {
            ([_, _], Some(next)) => &next.0[..],
            ([_, _, _in, words @ ..], _) => words,
            _ => return,
        };
        let values = self.expand_all(words.iter().map(|word| word.text), naming);
        self.shell_variables
            .insert(command.0[1].text.into(), values);
    }

    /// Keeps track of the variables that `command` sets, and grants the directories that it has the
    /// shell search.
    fn note_variables(&mut self, command: &Command, text: &str, naming: &mut Naming) {
        if command.name() == "fish_add_path" {
            self.add_to_path(command.operands().map(|word| word.text), naming);
        }
        for assignment in command.assignments() {
            let is_array = text[assignment.span].contains("=(");
            let words = assignment.values.into_iter();
            match assignment.name {
                "PATH" => self.add_to_path(words, naming),
                "path" if is_array => self.add_to_path(words, naming),
                "fpath" if is_array => self.add_functions(words, naming),
                name => self.set_variable(name, self.expand_all(words, naming)),
            }
        }
    }

    fn set_variable(&mut self, name: &str, values: Vec<Value>) {
        // What only a program could tell is likely to be what the caller's shell found.
        if values.is_empty() {
            return;
        }
        if let Some(own_name) = name.strip_prefix(RENAMED) {
            self.shell_variables.insert(own_name.into(), values.clone());
        }
        self.shell_variables.insert(name.into(), values);
    }

    fn add_to_path<'w>(&mut self, words: impl Iterator<Item = &'w str>, naming: &Naming) {
        if !self.believes(naming) {
            return;
        }
        for word in words.map(unquoted) {
            for part in word
                .split(':')
                .filter(|part| !part.contains("PATH}") && *part != "$PATH")
            {
                for dirs in self.expand(part, naming) {
                    self.builder.grant_dir_on_path(&path_of(dirs));
                }
            }
        }
    }

    fn add_functions<'w>(&mut self, words: impl Iterator<Item = &'w str>, naming: &mut Naming) {
        let dirs = self.expand_all(words, naming).into_iter().map(path_of);
        for dir in dirs.filter(|dir| dir.is_absolute()) {
            self.visit_named("fpath", dir, None, naming);
        }
    }

    fn expand_all<'w>(&self, words: impl Iterator<Item = &'w str>, naming: &Naming) -> Vec<Value> {
        let values = words.flat_map(|word| self.expand(&unquoted(word), naming));
        values.take(MAX_NAMED).collect()
    }
}

/// Whether `word` is just one variable, as in a loop over files.
fn is_variable(word: &str) -> bool {
    let name = word.trim_matches(['"', '$', '{', '}']);
    name.chars().all(is_in_name)
}
