//! Taking whole elements out of XML.

use super::entries::Keys;
use super::script;
use crate::base::secrets::{holds_secret, is_ordinary_value};
use crate::base::text::prefix;

/// A comment is searched no further than this for the end of an element.
const MAX_COMMENTED_BYTES: usize = 4096;

pub fn is_xml(text: &str) -> bool {
    let content = text.trim_start_matches('\u{feff}').trim_start();
    content.starts_with('<')
}

/// A user's name goes only from a file that holds a secret too.
pub fn without_secret_elements(text: &str) -> String {
    let kept = without_elements(text, Keys::Secrets);
    if kept.len() == text.len() {
        return kept;
    }
    without_elements(text, Keys::SecretsAndLogins)
}

fn without_elements(text: &str, keys: Keys) -> String {
    let mut kept = String::new();
    let mut rest = text;
    // How much of the text follows the comment that was opened last.
    let mut after_comment = usize::MAX;
    while let Some((before, after)) = rest.split_once('<') {
        kept.push_str(without_secret_content(before));
        if after.starts_with("!--") && after.len() <= after_comment {
            after_comment = after.split_once("-->").map_or(0, |(_, rest)| rest.len());
        }
        let left_of_comment = after.len().checked_sub(after_comment);
        rest = match after_secret_element(after, left_of_comment, keys) {
            Some(rest) => rest,
            None => push_tag(&mut kept, after, keys),
        };
    }
    kept.push_str(rest);
    kept
}

/// `text` runs from inside one tag to the start of the next. The end of the first tag is kept.
fn without_secret_content(text: &str) -> &str {
    match text.find('>') {
        Some(end) if holds_secret(&text[end + 1..]) => &text[..=end],
        _ => text,
    }
}

/// What is inside the tag that the text after a `<` starts with.
fn tag_of(text: &str) -> &str {
    text.split(['>', '<']).next().unwrap_or_default()
}

/// What follows the element that the text after a `<` opens, if that element holds a credential.
fn after_secret_element(text: &str, left_of_comment: Option<usize>, keys: Keys) -> Option<&str> {
    let tag = tag_of(text);
    let name = tag.split_whitespace().next()?;
    let is_secret = keys.include(name) || name.eq_ignore_ascii_case("apikeys");
    if !is_secret || name.starts_with('/') || tag.ends_with('/') {
        return None;
    }
    let closing = format!("</{name}");
    let content = text[tag.len()..].strip_prefix('>').unwrap_or_default();
    if let Some((value, next)) = content.find('<').map(|at| content.split_at(at))
        && next.starts_with(&closing)
        && is_ordinary_value(value.trim())
    {
        return None;
    }
    let searched = left_of_comment.map_or(text.len(), |left| left.min(MAX_COMMENTED_BYTES));
    let scope = prefix(text, searched);
    match scope.find(&closing) {
        Some(at) => Some(text[at..].split_once('>').map_or("", |(_, rest)| rest)),
        // A comment may just mention an element.
        None if left_of_comment.is_some() => None,
        // An element that is never closed takes the rest of the text with it.
        None => Some(""),
    }
}

/// Starts the tag that `text` is in, without its attributes if they hold a secret. Returns the rest.
fn push_tag<'a>(kept: &mut String, text: &'a str, keys: Keys) -> &'a str {
    kept.push('<');
    let tag = tag_of(text).trim_end_matches(['/', '-']);
    let Some((name, attributes)) = tag.split_once(char::is_whitespace) else {
        return text;
    };
    let is_secret = if name == "!--" {
        script::without_secrets(attributes) != attributes
    } else {
        holds_secret(attributes) || names_secret_value(attributes, keys)
    };
    if !is_secret {
        return text;
    }
    kept.push_str(name);
    &text[tag.len()..]
}

/// As in NuGet's `<add key="ClearTextPassword" value="..."/>`.
fn names_secret_value(attributes: &str, keys: Keys) -> bool {
    let mut quoted = attributes.split(['"', '\'']).skip(1).step_by(2);
    attributes.contains("value=") && quoted.any(|value| keys.include(value))
}
