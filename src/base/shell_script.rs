//! Dividing a start-up file of sh, bash, zsh, fish or csh into simple commands, without running it.
//!
//! It knows quotes, comments and here-documents, and nothing of the grammar above them.

use std::ops::Range;

/// These may stand before a command.
const KEYWORDS: &[&str] = &[
    "if", "then", "elif", "else", "while", "do", "{", "!", "and", "or", "not", "begin", "builtin",
];
/// These are followed by any number of `NAME=VALUE`.
const DECLARATIONS: &[&str] = &["export", "declare", "typeset", "local", "readonly", "env"];
/// These are followed by one name, and then by its value.
const SETTERS: &[&str] = &["set", "setenv"];
const MAX_NESTING: usize = 32;

#[derive(Clone, Copy)]
pub struct Word<'a> {
    /// The word as it is written, with its quotes.
    pub text: &'a str,
    pub start: usize,
}

impl Word<'_> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// The words of a simple command, without the keywords before it.
pub struct Command<'a>(pub Vec<Word<'a>>);

pub struct Assignment<'a> {
    pub name: &'a str,
    /// The words of the value, as they are written.
    pub values: Vec<&'a str>,
    /// All that must go for the variable to be left alone.
    pub span: Range<usize>,
    /// The command has nothing else to do.
    pub is_whole_command: bool,
}

#[derive(Default)]
pub struct Script<'a> {
    pub commands: Vec<Command<'a>>,
    /// Each comment, from after its `#`.
    pub comments: Vec<Word<'a>>,
}

impl<'a> Script<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut script = Self::default();
        let mut words = Vec::new();
        let mut here_document = None;
        let mut at = text.len() - text.trim_start_matches('\u{feff}').len();
        while at < text.len() {
            let rest = &text[at..];
            at += match rest.as_bytes() {
                [b' ' | b'\t' | b'\r', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'#', ..] => {
                    let text = &rest[1..rest.find('\n').unwrap_or(rest.len())];
                    let start = at + 1;
                    script.comments.push(Word { text, start });
                    1 + text.len()
                }
                [separator @ (b'\n' | b';' | b'&' | b'|' | b'(' | b')'), ..] => {
                    here_document = here_document.or(end_of_here_document(&words));
                    if !words.is_empty() {
                        script.commands.push(Command(std::mem::take(&mut words)));
                    }
                    let end = here_document.take_if(|_| *separator == b'\n');
                    end.map_or(1, |end| length_through_line(rest, end))
                }
                bytes => {
                    let text = &rest[..word_length(bytes)];
                    if !words.is_empty() || !KEYWORDS.contains(&text) {
                        words.push(Word { text, start: at });
                    }
                    text.len()
                }
            };
        }
        if !words.is_empty() {
            script.commands.push(Command(words));
        }
        script
    }
}

/// The line that ends the here-document of a command, if it has one.
fn end_of_here_document<'a>(words: &[Word<'a>]) -> Option<&'a str> {
    let is_operator = |word: &Word| word.text.starts_with("<<") && !word.text.starts_with("<<<");
    let at = words.iter().position(is_operator)?;
    let mut ends = words[at..].iter().map(|word| word.text);
    let end = ends.find(|text| !matches!(*text, "<<" | "<<-"))?;
    let end = end.trim_matches(['<', '-', '\\', '"', '\'']);
    // `(( 1 << 2 ))` has none.
    end.starts_with(char::is_alphabetic).then_some(end)
}

fn length_through_line(text: &str, last: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if line.trim() == last {
            break;
        }
    }
    length
}

fn word_length(bytes: &[u8]) -> usize {
    // What closes each quote or substitution that is open.
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let previous = at.checked_sub(1).map(|before| bytes[before]);
        let innermost = open.last().copied();
        match byte {
            _ if innermost == Some(byte) => drop(open.pop()),
            _ if innermost == Some(b'\'') => {}
            b'\\' => at += 1,
            _ if open.len() == MAX_NESTING => {}
            b'#' if innermost == Some(b')') && matches!(previous, Some(b' ' | b'\t' | b'\n')) => {
                at += bytes[at..]
                    .iter()
                    .take_while(|&&byte| byte != b'\n')
                    .count();
            }
            b'(' if previous == Some(b'=') && innermost.is_none() => open.push(b')'),
            b'(' if previous == Some(b'$') || innermost == Some(b')') => open.push(b')'),
            b'{' if previous == Some(b'$') => open.push(b'}'),
            b'"' | b'`' => open.push(byte),
            b'\'' if !open.contains(&b'"') || innermost == Some(b')') => open.push(byte),
            _ if innermost.is_some() => {}
            b'&' if matches!(previous, Some(b'<' | b'>')) => {}
            b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' => break,
            _ => {}
        }
        at += 1;
    }
    at.min(bytes.len())
}

impl<'a> Command<'a> {
    /// The command's name. `\.` is a way to write `.` that no alias replaces.
    pub fn name(&self) -> &'a str {
        self.0[0].text.trim_start_matches('\\')
    }

    /// The words after the name, other than options.
    pub fn operands(&self) -> impl Iterator<Item = &Word<'a>> {
        self.0[1..]
            .iter()
            .filter(|word| !word.text.starts_with('-'))
    }

    pub fn span(&self) -> Range<usize> {
        self.0[0].start..self.0[self.0.len() - 1].span().end
    }

    /// Whether it hands the variables that it sets to other programs.
    pub fn exports(&self) -> bool {
        let is_option = |word: &Word| word.text.starts_with('-') && word.text.contains('x');
        matches!(self.name(), "export" | "setenv" | "SETUVAR") || self.0.iter().any(is_option)
    }

    pub fn assignments(&self) -> Vec<Assignment<'a>> {
        if SETTERS.contains(&self.name()) || self.name() == "SETUVAR" {
            return Vec::from_iter(self.setting());
        }
        let words: Vec<_> = if DECLARATIONS.contains(&self.name()) {
            self.operands().collect()
        } else {
            let leading = self.0.iter();
            leading.take_while(|word| split(word).is_some()).collect()
        };
        let mut assignments = Vec::new();
        for word in &words {
            if let Some((name, value)) = split(word) {
                assignments.push(Assignment {
                    name,
                    values: elements(value),
                    span: word.span(),
                    is_whole_command: false,
                });
            }
        }
        let is_all = assignments.len() == words.len()
            && (DECLARATIONS.contains(&self.name()) || words.len() == self.0.len());
        for assignment in &mut assignments {
            assignment.is_whole_command = is_all;
        }
        assignments
    }

    /// fish's `set -gx NAME VALUE`, its stored `SETUVAR NAME:VALUE`, and csh's `setenv NAME VALUE`.
    fn setting(&self) -> Option<Assignment<'a>> {
        let mut words = self.0[1..].iter().map(|word| word.text);
        let first = words.find(|word| !word.starts_with('-'))?;
        let (name, joined) = first.split_once([':', '=']).unzip();
        let values = joined.into_iter().chain(words.filter(|word| *word != "="));
        let assignment = Assignment {
            name: name.unwrap_or(first),
            values: values.collect(),
            span: self.span(),
            is_whole_command: true,
        };
        (is_name(assignment.name) && !assignment.values.is_empty()).then_some(assignment)
    }
}

fn split<'a>(word: &Word<'a>) -> Option<(&'a str, &'a str)> {
    let (name, value) = word.text.split_once('=')?;
    // `export "NAME=VALUE"` is an assignment too.
    let name = name.trim_start_matches(['"', '\'']).trim_end_matches('+');
    is_name(name).then_some((name, value))
}

/// The words of an array, as in `path=(a b)`, or else just `value`.
fn elements(value: &str) -> Vec<&str> {
    let mut words = Vec::new();
    if value.starts_with('(') {
        for command in Script::parse(value).commands {
            words.extend(command.0.iter().map(|word| word.text));
        }
    }
    if words.is_empty() {
        words.push(value);
    }
    words
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_in_name)
}

pub fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// `word` without its quotes and backslashes.
pub fn unquoted(word: &str) -> String {
    let mut text = String::with_capacity(word.len());
    let mut quote = None;
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(character),
            '\\' if quote.is_none() => text.extend(characters.next()),
            _ => text.push(character),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_comments_and_here_documents_hide_what_is_in_them() {
        let text = "\u{feff}a 'b;c' \"$(d \")\")\" 2>&1 # it's\nif e; then \\. f\\ g; fi\n\
                    cat <<-'END' | h\n\tdon't\n\tEND\ni \\\n é";
        let mut found = Vec::new();
        for command in Script::parse(text).commands {
            found.push(format!("{}:{}", command.name(), command.0.len()));
        }
        let expected = ["a:4", "e:1", ".:2", "fi:1", "cat:2", "h:1", "i:2"];
        assert_eq!(found, expected);
    }
}
