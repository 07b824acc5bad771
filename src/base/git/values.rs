//! The forms that the value of an inert setting may have. Git stops at a value that it cannot read,
//! so each form is one that it always can.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::document::Value;
use crate::base::pattern::fits;

const BOOLEANS: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "1", "0"];

enum Form {
    /// True, false, or one of these words.
    SwitchOr(&'static [&'static str]),
    Word(&'static [&'static str]),
    /// A number in this range.
    Number(u32, u32),
    /// Any text that is not blank. Git and editors only show or record it.
    Text,
}

const SWITCH: Form = Form::SwitchOr(&[]);
const REBASE: Form = Form::SwitchOr(&["interactive", "merges"]);

/// Settings that are inert with a value of their form, and when they are removed.
const PREFERENCES: &[(&str, Form)] = &[
    ("advice.*", SWITCH),
    ("branch.*.description", Form::Text),
    ("branch.*.gh-merge-base", Form::Text),
    ("branch.*.github-pr-base-branch", Form::Text),
    ("branch.*.github-pr-owner-number", Form::Text),
    ("branch.*.rebase", REBASE),
    ("branch.*.vscode-merge-base", Form::Text),
    (
        "branch.autosetupmerge",
        Form::SwitchOr(&["always", "inherit", "simple"]),
    ),
    (
        "branch.autosetuprebase",
        Form::Word(&["always", "local", "never", "remote"]),
    ),
    ("color.ui", Form::SwitchOr(&["always", "auto", "never"])),
    ("commit.verbose", SWITCH),
    ("core.abbrev", Form::Number(4, 40)),
    ("core.autocrlf", Form::SwitchOr(&["input"])),
    ("core.commitgraph", SWITCH),
    ("core.eol", Form::Word(&["crlf", "lf", "native"])),
    ("core.quotepath", SWITCH),
    ("core.safecrlf", Form::SwitchOr(&["warn"])),
    ("core.sparsecheckout", SWITCH),
    ("core.sparsecheckoutcone", SWITCH),
    ("core.untrackedcache", Form::SwitchOr(&["keep"])),
    (
        "diff.algorithm",
        Form::Word(&["histogram", "minimal", "myers", "patience"]),
    ),
    ("diff.renames", Form::SwitchOr(&["copies"])),
    ("fetch.prune", SWITCH),
    ("index.sparse", SWITCH),
    (
        "init.defaultbranch",
        Form::Word(&["main", "master", "trunk"]),
    ),
    ("lfs.repositoryformatversion", Form::Number(0, 0)),
    (
        "merge.conflictstyle",
        Form::Word(&["diff3", "merge", "zdiff3"]),
    ),
    ("merge.ff", Form::SwitchOr(&["only"])),
    ("pull.ff", Form::SwitchOr(&["only"])),
    ("pull.rebase", REBASE),
    ("rebase.autosquash", SWITCH),
    ("rebase.autostash", SWITCH),
    ("rebase.updaterefs", SWITCH),
    ("rerere.enabled", SWITCH),
    ("submodule.*.active", SWITCH),
    ("user.email", Form::Text),
    ("user.name", Form::Text),
];

/// Whether the key of this `kind` is a preference, and each of `values` has its form.
pub fn is_preference(kind: &str, values: &[Value]) -> bool {
    let found = PREFERENCES.iter().find(|(pattern, _)| fits(pattern, kind));
    found.is_some_and(|(_, form)| values.iter().all(|value| form.allows(value)))
}

impl Form {
    fn allows(&self, value: &Value) -> bool {
        let Some(value) = value else {
            return matches!(self, Self::SwitchOr(_));
        };
        let text = value.to_str().unwrap_or_default();
        match self {
            Self::SwitchOr(words) => BOOLEANS.contains(&text) || words.contains(&text),
            Self::Word(words) => words.contains(&text),
            // Git reads a number with a leading zero as octal.
            Self::Number(least, most) => (*least..=*most).any(|number| number.to_string() == text),
            Self::Text => {
                text.contains(char::is_alphanumeric)
                    && !text.contains(|character: char| character.is_control() && character != '\n')
            }
        }
    }
}

/// Whether each of `values` is there, and passes `test`.
pub fn each(values: &[Value], test: impl Fn(&[u8]) -> bool) -> bool {
    let passes = |value: &Value| value.as_ref().is_some_and(|value| test(value.as_bytes()));
    values.iter().all(passes)
}

/// Whether there is exactly one value, and it is one of `words`.
pub fn is_one_of(values: &[Value], words: &[&str]) -> bool {
    matches!(values, [Some(value)] if words.iter().any(|word| value == word))
}

/// The name of a remote, a host or a user, which no program takes for an option.
pub fn is_name(name: &[u8]) -> bool {
    name.first().is_some_and(u8::is_ascii_alphanumeric) && consists_of(name, b"-._")
}

/// The full name of a branch or the like, by the rules of `git check-ref-format`.
pub fn is_reference(name: &[u8]) -> bool {
    let is_part =
        |part: &[u8]| !part.is_empty() && !part.starts_with(b".") && !part.ends_with(b".lock");
    let is_forbidden = |byte: &u8| byte.is_ascii_control() || b" *:?[\\^~".contains(byte);
    name.starts_with(b"refs/")
        && !name.ends_with(b".")
        && name.split(|&byte| byte == b'/').all(is_part)
        && !name.iter().any(is_forbidden)
        && !name.windows(2).any(|pair| pair == b".." || pair == b"@{")
}

/// Where a refspec such as `+refs/heads/*:refs/remotes/origin/*` fetches to.
pub fn destination_of(refspec: &[u8]) -> Option<&[u8]> {
    let refspec = refspec.strip_prefix(b"+").unwrap_or(refspec);
    let (from, to) = refspec.split_at(refspec.iter().position(|&byte| byte == b':')?);
    let to = &to[1..];
    let names = match (from.strip_suffix(b"*"), to.strip_suffix(b"*")) {
        (Some(from), Some(to)) => [from, to].map(|start| [start, b"any"].concat()),
        _ => [from, to].map(<[u8]>::to_vec),
    };
    names.iter().all(|name| is_reference(name)).then_some(to)
}

/// The `[USER@]HOST[:PORT]` of `https://HOST/PATH`, `ssh://HOST/PATH` or `HOST:PATH`. `None` for any
/// other URL, and for one with something that a shell or ssh could take for more than a name.
pub fn host_of(url: &OsStr) -> Option<&str> {
    let url = url.to_str()?;
    let (host, path) = match url.split_once("://") {
        Some(("https" | "ssh", rest)) => rest.split_once('/')?,
        Some(_) => return None,
        None => url.split_once(':')?,
    };
    let is_plain = host.split(['@', ':']).all(|name| is_name(name.as_bytes()))
        && !path.starts_with('-')
        && consists_of(path.as_bytes(), b"+-./_~");
    is_plain.then_some(host)
}

fn consists_of(text: &[u8], punctuation: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || punctuation.contains(byte);
    text.iter().all(is_allowed)
}
