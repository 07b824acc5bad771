//! Where the secrets are in a line of code or prose, in which most names are not keys.

use std::ops::Range;

use super::commands::{after_password_option, token_in_path};
use super::names::{ends_in_any, is_among, names_secret_variable, names_service_key};
use super::shapes::{
    MIN_RANDOM_RUN, is_assigned_name, is_in_token, is_secret_userinfo, is_token, looks_random,
    starts_with_literal, userinfo,
};
use super::values::{is_ordinary_value, is_placeholder};
use crate::base::text::prefix;

const QUOTES: [char; 2] = ['"', '\''];
const ENDS_BARE_VALUE: [char; 11] = [' ', '\t', '"', '\'', '`', ',', ';', '&', ')', '\r', '\n'];
/// The first word of an `Authorization` header's value.
const AUTH_SCHEMES: &[&str] = &["bearer", "basic", "token"];
const MAX_CHAR_BYTES: usize = 4;
const MIN_BARE_SECRET: usize = 8;
/// The search for the end of a value goes no further than this. A longer one takes its whole line.
const MAX_LOOK_AHEAD: usize = 1024;

/// The parts of `line` that are secrets, in order.
pub fn secrets_in(line: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(offset) = line[at..].find(is_in_token) {
        let start = at + offset;
        let length = line[start..].find(|character| !is_in_token(character));
        at = length.map_or(line.len(), |length| start + length);
        if let Some(span) = secret_at(line, start..at) {
            at = span.end;
            spans.push(span);
        }
    }
    spans
}

/// The secret that `word` is, or that it introduces.
fn secret_at(line: &str, word: Range<usize>) -> Option<Range<usize>> {
    let name = &line[word.clone()];
    if is_token(name) {
        return Some(word);
    }
    let after = prefix(&line[word.end..], MAX_LOOK_AHEAD);
    let end = word.end + after.len();
    let before = &line[..word.start];
    let secret = if let Some(authority) = after.strip_prefix("://") {
        // This search ends at the next slash, so it needs no limit.
        let authority = &line[end - authority.len()..];
        let login = userinfo(authority).filter(|login| is_secret_userinfo(login))?;
        &authority[..=login.len()]
    } else if name.eq_ignore_ascii_case("bearer") {
        let token = bare_value(after.strip_prefix(' ')?);
        (token.len() >= MIN_RANDOM_RUN && is_literal(token)).then_some(token)?
    } else if takes_login(name, after) {
        let login = bare_value(after.trim_start_matches([' ', '=', '"', '\'']));
        let login = login.rsplit_once('@').map_or(login, |(login, _host)| login);
        let (_, password) = login.split_once(':')?;
        (is_literal(password) && !password.starts_with('/')).then_some(password)?
    } else if let Some(rest) = after_password_option(before, &line[word.start..end]) {
        let password = if rest.starts_with(QUOTES) {
            quoted_value(rest, false)?
        } else {
            bare_value(rest)
        };
        (is_literal(password) && !password.starts_with('-')).then_some(password)?
    } else if let Some(token) = token_in_path(name, after) {
        token
    } else if before.ends_with("${") && after.starts_with([':', '=']) {
        default_secret(name, after)?
    } else {
        assigned_secret(before, name, after)?
    };
    let start = secret.as_ptr().addr() - line.as_ptr().addr();
    if start + secret.len() == end && end < line.len() {
        return Some(start..line.trim_end_matches(['\r', '\n']).len().max(end));
    }
    Some(start..start + secret.len())
}

/// Whether `name` is one of curl's settings whose value starts with `USER:PASSWORD`.
fn takes_login(name: &str, after: &str) -> bool {
    let value = || bare_value(after.trim_start_matches([' ', '=', '"', '\'']));
    match name {
        "-u" | "-U" | "--user" | "--proxy-user" | "proxy-user" => true,
        "user" => after.starts_with([' ', '=']),
        _ => name.ends_with("proxy") && value().contains('@'),
    }
}

/// The fallback in `${NAME:=fallback}`, if `name` is a secret's.
fn default_secret<'a>(name: &str, after: &'a str) -> Option<&'a str> {
    let rest = after.trim_start_matches(':').strip_prefix(['=', '-'])?;
    let fallback = rest.split_once('}')?.0.trim_matches(QUOTES);
    let is_secrets_name = is_assigned_name(name)
        || (!name.contains(char::is_lowercase) && names_secret_variable(name));
    (is_secrets_name && is_literal(fallback)).then_some(fallback)
}

/// The value in `after`, if `name` is a secret's and is given one.
fn assigned_secret<'a>(before: &str, name: &str, after: &'a str) -> Option<&'a str> {
    let rest = after.trim_start_matches(['"', '\'', ']']);
    let value = rest.trim_start_matches([' ', '\t', '=', ':', ',']);
    let separator = &rest[..rest.len() - value.len()];
    let is_variable = || {
        let last = name.rsplit('.').next().unwrap_or(name);
        last.len() > "KEY".len() && !last.contains(char::is_lowercase)
    };
    let is_quoted = value.starts_with(QUOTES);
    let is_assignment = match separator.trim() {
        // A bare colon also divides the directories of a search path, and a host from its port.
        ":" => is_quoted || separator.len() > 1,
        "=" | ":=" => true,
        "," => is_quoted && is_variable() && before.ends_with(QUOTES),
        "" if separator.is_empty() => false,
        "" => is_quoted || name.starts_with("--") || (is_variable() && sets_variable(before)),
        _ => false,
    };
    if !is_assignment || before.ends_with("alias ") || before.ends_with(['$', '{']) && !is_quoted {
        return None;
    }
    let is_secrets_name = is_assigned_name(name)
        || (is_variable() && !name.starts_with('-') && names_secret_variable(name))
        || (is_quoted && is_key_to_service(name, value))
        || (name == "auth" && is_quoted)
        || (before.ends_with(['?', '&']) && matches!(name, "key" | "sig"));
    if !is_secrets_name {
        return None;
    }
    if is_quoted {
        let is_cut_off = after.len() + MAX_CHAR_BYTES > MAX_LOOK_AHEAD;
        let text = without_auth_scheme(quoted_value(value, is_cut_off)?);
        let is_name_in_list = separator.contains(',') && !text.contains(char::is_lowercase);
        return (is_literal(text) && !is_name_in_list).then_some(text);
    }

    let credential = without_auth_scheme(value);
    let text = bare_value(credential);
    let is_alone = before.trim_matches([' ', '\t', '#', '-', '/']).is_empty()
        && credential[text.len()..].trim().is_empty();
    let is_random = text.len() >= MIN_BARE_SECRET && text.contains(|c: char| c.is_ascii_digit());
    let is_header = credential.len() < value.len();
    let is_plain_assignment = separator == "=" || separator.trim().is_empty();
    let is_meant = is_plain_assignment || is_alone || is_random || is_header;
    let is_code = text.contains(['(', '[']) || text.starts_with('-') || text == name;
    (is_meant && !is_code && is_literal(text)).then_some(text)
}

fn is_key_to_service(name: &str, quoted: &str) -> bool {
    ends_in_any(name, &["_key", "-key"])
        && !ends_in_any(
            name,
            &["public_key", "public-key", "signing_key", "signing-key"],
        )
        && (names_service_key(name) || looks_random(bare_value(&quoted[1..])))
}

/// Whether `before` ends with a command that takes a variable's name and then its value.
fn sets_variable(before: &str) -> bool {
    let mut words = before.split_whitespace().rev().take(4);
    let follows_option = words
        .clone()
        .next()
        .is_some_and(|word| word.starts_with('-'));
    match words.find(|word| !word.starts_with('-')) {
        // A sentence may have this word too.
        Some("set") => follows_option,
        command => matches!(command, Some("setenv" | "set-environment")),
    }
}

/// A quote before a space closes a text, as in `read -p "Password: " answer`.
fn quoted_value(text: &str, is_cut_off: bool) -> Option<&str> {
    let (quote, inside) = text.split_at(1);
    let mut ends = inside.match_indices(quote);
    let end = ends
        .find(|(at, _)| !inside[..*at].ends_with('\\'))
        .map(|(at, _)| at);
    let end = end.or(is_cut_off.then_some(inside.len()))?;
    (!inside.starts_with([' ', ')', ',', ';'])).then_some(&inside[..end])
}

fn bare_value(text: &str) -> &str {
    let value = text.split(ENDS_BARE_VALUE).next().unwrap_or_default();
    value.trim_end_matches('\\')
}

fn without_auth_scheme(text: &str) -> &str {
    match text.split_once(' ') {
        Some((scheme, credential)) if is_among(scheme, AUTH_SCHEMES) => credential,
        _ => text,
    }
}

fn is_literal(value: &str) -> bool {
    starts_with_literal(value) && !is_ordinary_value(value) && !is_placeholder(value)
}
