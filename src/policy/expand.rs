//! `~`, `${NAME}` and `${NAME:-fallback}` in a policy's strings.

use std::ffi::OsString;

/// How deeply fallbacks may be nested.
const MAX_DEPTH: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum ExpandError {
    Unset(String),
    Unclosed,
}

/// Gives the value of a variable. The home directory is asked for by the name `~`.
pub type LookUp<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Replaces each variable in `text` with its value.
///
/// Values are never expanded in turn. A fallback is, and may start with `~`. `$${` stands for a
/// literal `${`.
pub fn expand(text: &str, look_up: LookUp) -> Result<OsString, ExpandError> {
    let mut expanded = OsString::new();
    let mut rest = text;
    if text == "~" || text.starts_with("~/") {
        expanded.push(value_of("~", look_up)?);
        rest = &text[1..];
    }
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.push(before);
            expanded.push("${");
            rest = after;
            continue;
        }
        let end = closing_brace(after).ok_or(ExpandError::Unclosed)?;
        expanded.push(before);
        expanded.push(value_of(&after[..end], look_up)?);
        rest = &after[end + 1..];
    }
    expanded.push(rest);
    Ok(expanded)
}

/// The value of `NAME` or `NAME:-fallback`.
fn value_of(variable: &str, look_up: LookUp) -> Result<OsString, ExpandError> {
    let Some((name, fallback)) = variable.split_once(":-") else {
        return look_up(variable).ok_or_else(|| ExpandError::Unset(variable.to_owned()));
    };
    match look_up(name) {
        Some(value) => Ok(value),
        None => expand(fallback, look_up),
    }
}

/// Where the brace that was opened just before `text` is closed.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'{' if depth == MAX_DEPTH => return None,
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> Result<OsString, ExpandError> {
        expand(text, &|name| match name {
            "~" => Some("/home".into()),
            "A" => Some("${B}".into()),
            _ => None,
        })
    }

    #[test]
    fn fallbacks_are_expanded_and_values_are_not() {
        assert_eq!(expanded("${A}/x"), Ok("${B}/x".into()));
        assert_eq!(expanded("${B:-${C:-~/c}}/x"), Ok("/home/c/x".into()));
        assert_eq!(expanded("~x/$${A}"), Ok("~x/${A}".into()));
    }

    #[test]
    fn an_unset_or_unclosed_variable_is_an_error() {
        assert_eq!(expanded("${B}"), Err(ExpandError::Unset("B".into())));
        assert_eq!(expanded("${B:-${A}"), Err(ExpandError::Unclosed));
    }
}
