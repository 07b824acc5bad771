//! `${NAME}` and `${NAME:-fallback}` in a policy's strings.

use std::ffi::OsString;

pub enum Failure {
    Unset(String),
    Unclosed,
}

/// Replaces each variable by what `lookup` gives. Values are never expanded in turn; a fallback is,
/// and may start with `~`. `$${` stands for a literal `${`.
pub fn expand(text: &str, lookup: &dyn Fn(&str) -> Option<OsString>) -> Result<OsString, Failure> {
    let value = |name: &str| lookup(name).ok_or_else(|| Failure::Unset(name.to_owned()));
    let (mut out, mut rest) = match text.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => (value("~")?, rest),
        _ => (OsString::new(), text),
    };
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            out.extend([before, "${"].map(OsString::from));
            rest = after;
            continue;
        }
        let (inside, after) = after.split_at(closing_brace(after).ok_or(Failure::Unclosed)?);
        out.push(before);
        out.push(match inside.split_once(":-") {
            Some((name, fallback)) => value(name).or_else(|_| expand(fallback, lookup))?,
            None => value(inside)?,
        });
        rest = &after[1..];
    }
    out.push(rest);
    Ok(out)
}

fn closing_brace(text: &str) -> Option<usize> {
    const MAX_DEPTH: i32 = 8;
    let mut depth = 1;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0 || depth > MAX_DEPTH
    });
    end.filter(|_| depth == 0)
}
