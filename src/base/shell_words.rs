//! The words of a shell's command line: what each is for, and its value. Nothing is run, so a word
//! that only running could give has none.

use std::ffi::OsString;

use super::shell_script::{Script, is_in_name, unquoted};

/// Words after which a shell still expects a program.
const BEFORE_PROGRAM: [&str; 2] = ["exec", "command"];
/// How deeply the fallbacks of variables may be nested.
const MAX_DEPTH: usize = 8;

/// Gives the value of a variable. The home directory is asked for by the name `HOME`.
pub type LookUp<'a> = &'a dyn Fn(&str) -> Option<OsString>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Program,
    Argument,
    /// The file that output is redirected to.
    Output,
}

/// A word without its quotes, whose variables are yet to be expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShellWord {
    pub text: String,
    pub position: Position,
}

pub fn split(line: &str) -> Vec<ShellWord> {
    let mut words = Vec::new();
    for command in Script::parse(line).commands {
        let mut expected = Position::Program;
        let mut redirection = None;
        for word in command.0 {
            let (operator, written) = split_redirection(word.text);
            redirection = operator.or(redirection);
            if written.is_empty() {
                continue;
            }
            let position = match redirection.take() {
                Some(redirected) => redirected,
                None if BEFORE_PROGRAM.contains(&written) || is_assignment(written) => {
                    Position::Argument
                }
                None => std::mem::replace(&mut expected, Position::Argument),
            };
            let text = unquoted(written);
            words.push(ShellWord { text, position });
        }
    }
    words
}

/// Takes an operator such as `2>>` off the start of `word`, and says what its file is for.
fn split_redirection(word: &str) -> (Option<Position>, &str) {
    let from_operator = word.trim_start_matches(|each: char| each.is_ascii_digit());
    let file = from_operator.trim_start_matches(['<', '>', '&']);
    match from_operator.as_bytes() {
        [b'>', ..] => (Some(Position::Output), file),
        [b'<', ..] => (Some(Position::Argument), file),
        _ => (None, word),
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| name.chars().all(is_in_name))
}

/// The command line in the outermost `$(...)` of `word`.
pub fn substituted_line(word: &str) -> Option<&str> {
    let (_, rest) = word.split_once("$(")?;
    Some(rest.rsplit_once(')')?.0)
}

/// `word` with `~`, `$NAME`, `${NAME}` and `${NAME:-fallback}` replaced. `None` if a variable is
/// unset, or if a `$` starts anything else.
pub fn expand(word: &str, look_up: LookUp) -> Option<OsString> {
    expand_at(0, word, look_up)
}

fn expand_at(depth: usize, word: &str, look_up: LookUp) -> Option<OsString> {
    let mut expanded = OsString::new();
    let mut rest = word;
    if word == "~" || word.starts_with("~/") {
        expanded.push(look_up("HOME")?);
        rest = &word[1..];
    }
    while let Some((before, after)) = rest.split_once('$') {
        let (variable, after) = split_variable(after)?;
        expanded.push(before);
        expanded.push(match variable.split_once(":-") {
            Some((name, fallback)) if depth < MAX_DEPTH => {
                look_up(name).or_else(|| expand_at(depth + 1, fallback, look_up))?
            }
            _ => look_up(variable)?,
        });
        rest = after;
    }
    expanded.push(rest);
    Some(expanded)
}

/// Splits what follows a `$` into the variable, without its braces, and the rest.
fn split_variable(text: &str) -> Option<(&str, &str)> {
    let Some(inside) = text.strip_prefix('{') else {
        let end = text.find(|each| !is_in_name(each)).unwrap_or(text.len());
        return Some(text.split_at(end));
    };
    let mut depth = 1;
    for (at, byte) in inside.bytes().enumerate() {
        match byte {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some((&inside[..at], &inside[at + 1..])),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(position: Position, line: &str) -> Vec<String> {
        let mut words = split(line);
        words.retain(|word| word.position == position);
        words.into_iter().map(|word| word.text).collect()
    }

    #[test]
    fn each_command_of_a_line_has_a_program() {
        let line = "A=1 \"/a b\"/c x|d\\ e && if f; then exec g 2>&1; fi # h";
        assert_eq!(
            at(Position::Program, line),
            ["/a b/c", "d e", "f", "g", "fi"]
        );
    }

    #[test]
    fn redirected_output_is_told_from_an_argument() {
        let line = "<in a b >>'x y' c";
        assert_eq!(at(Position::Output, line), ["x y"]);
        assert_eq!(at(Position::Argument, line), ["in", "b", "c"]);
    }

    #[test]
    fn a_substitution_stays_in_its_word() {
        assert_eq!(at(Position::Program, "$(a b)/c d"), ["$(a b)/c"]);
        assert_eq!(substituted_line("$(a b)/c"), Some("a b"));
    }

    #[test]
    fn a_word_has_a_value_only_if_all_its_variables_do() {
        let look_up = |name: &str| (name == "HOME").then(|| OsString::from("/h"));
        for word in ["~/x", "$HOME/x", "${HOME}/x", "${A:-${B:-~}}/x"] {
            assert_eq!(expand(word, &look_up), Some("/h/x".into()), "{word}");
        }
        for word in ["$A/x", "$(pwd)/x", "${HOME/x"] {
            assert_eq!(expand(word, &look_up), None, "{word}");
        }
    }
}
