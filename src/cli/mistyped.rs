//! A mistyped subcommand looks like a command that is not installed.

use std::ffi::OsStr;
use std::fmt::Display;

/// The most letters that may be added, dropped, changed or swapped.
const MAX_SLIPS: usize = 1;

/// `error` as a message. If it is about a command that was `not_found`, and whose name is close to
/// a subcommand's, the message suggests that subcommand.
pub fn with_hint(error: &impl Display, not_found: Option<&OsStr>) -> String {
    match not_found.and_then(similar_word) {
        Some(word) => format!("{error} (or try `inbounds {word}`)"),
        None => error.to_string(),
    }
}

fn similar_word(typed: &OsStr) -> Option<String> {
    let typed = typed.to_string_lossy();
    for subcommand in super::command().get_subcommands() {
        if is_close(subcommand.get_name(), &typed) {
            return Some(subcommand.get_name().to_owned());
        }
    }
    for option in ["help", "version"] {
        if is_close(option, &typed) {
            return Some(format!("--{option}"));
        }
    }
    None
}

fn is_close(known: &str, typed: &str) -> bool {
    strsim::osa_distance(known, typed) <= MAX_SLIPS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slip_gets_a_hint_and_two_do_not() {
        for (typed, hint) in [
            ("paln", Some("plan")),
            ("help", Some("--help")),
            ("pnla", None),
        ] {
            assert_eq!(similar_word(OsStr::new(typed)).as_deref(), hint);
        }
    }
}
