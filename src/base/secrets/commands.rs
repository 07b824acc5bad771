//! Secrets that only their place gives away: after a program's short option, or in a registry's URL.

/// An option that gives a program its password.
struct PasswordOption {
    programs: &'static [&'static str],
    option: &'static str,
    /// The password may be the next word. MySQL takes that for a database.
    may_follow: bool,
}

const PASSWORD_OPTIONS: &[PasswordOption] = &[
    PasswordOption {
        programs: &[
            "mysql",
            "mysqldump",
            "mysqladmin",
            "mariadb",
            "mariadb-dump",
        ],
        option: "-p",
        may_follow: false,
    },
    PasswordOption {
        programs: &["sshpass", "login", "mongo", "mongosh"],
        option: "-p",
        may_follow: true,
    },
    PasswordOption {
        programs: &["redis-cli", "valkey-cli"],
        option: "-a",
        may_follow: true,
    },
];
/// How far before an option its program is looked for.
const MAX_LOOK_BACK: usize = 256;

/// What follows the option that `text` starts with, if a password comes first in that.
pub fn after_password_option<'a>(before: &str, text: &'a str) -> Option<&'a str> {
    for known in PASSWORD_OPTIONS {
        let Some(rest) = text.strip_prefix(known.option) else {
            continue;
        };
        if is_option_of(known.programs, before) && (known.may_follow || !rest.starts_with(' ')) {
            return Some(rest.trim_start_matches(' '));
        }
    }
    None
}

/// Whether the command that `before` ends in runs one of `programs`, and has not gone on to ssh,
/// whose `-p` is a port.
fn is_option_of(programs: &[&str], before: &str) -> bool {
    let bytes = &before.as_bytes()[before.len().saturating_sub(MAX_LOOK_BACK)..];
    let command = bytes.rsplit(|byte| b";|&".contains(byte)).next();
    let words = command
        .unwrap_or_default()
        .rsplit(|byte| b" \t'\"=/(`".contains(byte));
    words
        .take_while(|word| !matches!(*word, b"ssh" | b"scp"))
        .any(|word| programs.iter().any(|name| name.as_bytes() == word))
}

/// The token with its slash, if the registry at `host` has one at the start of `path`.
pub fn token_in_path<'a>(host: &str, path: &'a str) -> Option<&'a str> {
    if !host.ends_with(".fury.io") && host != "dl.cloudsmith.io" {
        return None;
    }
    let path = path.strip_prefix('/')?;
    let (first, rest) = path.split_once('/')?;
    let has_account = rest.starts_with(|first: char| first.is_ascii_alphanumeric());
    let is_token = !matches!(first, "public" | "basic") && !first.contains([' ', '$', '"', '\'']);
    (has_account && is_token).then_some(&path[..=first.len()])
}
