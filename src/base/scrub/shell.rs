//! Taking the secrets out of a shell's start-up file, so that what is left still runs.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{has_login, script};
use crate::base::secrets::{
    describes_secret, is_key_id, is_ordinary_value, is_placeholder, line_may_hold_secret,
    variable_is_secret,
};
use crate::base::shell_script::{Assignment, Command, Script, is_in_name, unquoted};

/// A command that does nothing, in every shell. A block may not be empty.
const NOTHING: &str = "true";
/// Scripts use these names for other things than secrets.
const ORDINARY_NAMES: &[&str] = &["key", "pwd", "pass", "auth"];
/// What is put before the name of a variable that the launcher has set.
pub const RENAMED: &str = "OUTSIDE_";

/// What a launch does with a variable of the environment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Kept,
    /// A built-in policy drops it, which may be for another reason than a secret.
    Dropped,
    /// The user or the system has asked for it to be dropped.
    Withheld,
    /// It leads to a private directory.
    Redirected,
    /// It is set in a file of secrets, so any value that is written out is one.
    Suspect,
}

pub struct Scrubbed {
    pub text: String,
    pub had_secret: bool,
    /// The redirected variables that the original sets.
    pub overridden: BTreeSet<String>,
    /// The dropped variables that the original sets, other than secrets.
    pub restored: BTreeSet<String>,
}

/// A start-up file must not bring back a variable that the launch has dropped or redirected.
pub fn scrub(text: &str, treatment_of: &dyn Fn(&str, &str) -> Treatment) -> Scrubbed {
    let parsed = Script::parse(text);
    let mut had_secret = false;
    let mut overridden = BTreeSet::new();
    let mut restored = BTreeSet::new();
    let mut edits = Vec::new();
    for command in &parsed.commands {
        let assignments = command.assignments();
        let mut removed = Vec::new();
        for assignment in &assignments {
            let treatment = treatment_of(assignment.name, &value_of(assignment));
            let is_secret = assigns_secret(assignment, treatment);
            had_secret |= is_secret;
            if is_secret {
                removed.push(assignment);
            } else if is_unwanted(command, assignment, treatment) {
                removed.push(assignment);
                if !is_called_like_secret(assignment.name) {
                    restored.insert(assignment.name.to_owned());
                }
            } else if treatment == Treatment::Redirected && !keeps_present_value(assignment) {
                overridden.insert(assignment.name.to_owned());
            }
        }
        if removed.len() == assignments.len() && removed.iter().any(|one| one.is_whole_command) {
            edits.push((command.span(), NOTHING));
        } else {
            edits.extend(removed.iter().map(|one| (one.span.clone(), "")));
        }
    }
    for comment in &parsed.comments {
        if is_secret_assignment(comment.text, treatment_of) {
            had_secret = true;
            edits.push((comment.span(), ""));
        }
    }

    let edited = apply(text, edits);
    let mut text = script::without_secrets(&edited);
    had_secret |= text.len() != edited.len();
    for name in &overridden {
        text = renamed(&text, name);
    }
    Scrubbed {
        text,
        had_secret,
        overridden,
        restored,
    }
}

fn value_of(assignment: &Assignment) -> String {
    unquoted(&assignment.values.join(" "))
}

/// Whether `comment` is an assignment of a secret that has been commented out.
fn is_secret_assignment(comment: &str, treatment_of: &dyn Fn(&str, &str) -> Treatment) -> bool {
    for command in Script::parse(comment.trim_start_matches('#')).commands {
        for assignment in command.assignments() {
            let treatment = treatment_of(assignment.name, &value_of(&assignment));
            // A sentence may start with "set".
            let is_code =
                assignment.values.len() == 1 && assignment.name.contains(char::is_uppercase);
            if is_code && assigns_secret(&assignment, treatment) {
                return true;
            }
        }
    }
    false
}

fn assigns_secret(assignment: &Assignment, treatment: Treatment) -> bool {
    let Some(value) = literal_in(assignment) else {
        return false;
    };
    let name = assignment.name;
    match treatment {
        Treatment::Withheld => true,
        _ if name.contains("GPG") && is_key_id(&value) => false,
        Treatment::Suspect => true,
        Treatment::Dropped if is_called_like_secret(name) => !value.starts_with("unix:"),
        _ if ORDINARY_NAMES.contains(&name) => false,
        _ => variable_is_secret(name, "value") || is_secret_as_a_whole(name, &value),
    }
}

fn is_called_like_secret(name: &str) -> bool {
    line_may_hold_secret(name) && !describes_secret(name)
}

/// Whether the environment would lose this variable for its value. A secret that can be told from
/// the rest of the value is taken out where it stands instead.
fn is_secret_as_a_whole(name: &str, value: &str) -> bool {
    !name.contains(char::is_lowercase)
        && (variable_is_secret(name, value) || has_login(value))
        && script::without_secrets(value) == value
}

/// What the file itself says of the value, as opposed to what a variable or a command gives.
fn literal_in(assignment: &Assignment) -> Option<String> {
    let mut value = value_of(assignment);
    let is_expanded = !assignment.values[0].starts_with('\'');
    if is_expanded
        && value.starts_with("${")
        && let Some((_, fallback)) = value.split_once(['-', '='])
    {
        value = fallback.trim_end_matches('}').to_owned();
    }
    let is_escaped_text = assignment.values[0].starts_with("$'");
    let is_computed = is_expanded && !is_escaped_text && value.starts_with(['$', '`']);
    (!is_computed && !is_ordinary_value(&value) && !is_placeholder(&value)).then_some(value)
}

/// A dropped variable stays dropped. A value that is worked out may have words outside its span.
fn is_unwanted(command: &Command, assignment: &Assignment, treatment: Treatment) -> bool {
    // A function may call its own variable `TOKEN`.
    let is_scripts_own = || is_called_like_secret(assignment.name) && !command.exports();
    match treatment {
        Treatment::Kept | Treatment::Redirected | Treatment::Suspect => false,
        Treatment::Dropped if is_scripts_own() => false,
        Treatment::Dropped | Treatment::Withheld => !assignment.values[0].is_empty(),
    }
}

/// As `NAME=${NAME:-fallback}` does.
pub fn keeps_present_value(assignment: &Assignment) -> bool {
    value_of(assignment).contains(assignment.name)
}

fn apply(text: &str, mut edits: Vec<(Range<usize>, &str)>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let mut edited = String::with_capacity(text.len());
    let mut start = 0;
    for (span, replacement) in edits {
        // A command that is continued over lines may have a comment in it.
        if let Some(before) = text.get(start..span.start) {
            edited.push_str(before);
            edited.push_str(replacement);
            start = span.end;
        }
    }
    edited + &text[start..]
}

/// Later lines still get the user's own value, as `PATH=$GOPATH/bin:$PATH` must.
pub fn renamed(text: &str, name: &str) -> String {
    let mut edits = Vec::new();
    for (at, _) in text.match_indices(name) {
        if !text[..at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name) {
            edits.push((at..at, RENAMED));
        }
    }
    apply(text, edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(text: &str) -> Scrubbed {
        scrub(text, &|name, _| match name {
            "DISPLAY" | "SECRET_FOR_CI" | "SSH_AUTH_SOCK" | "TOKEN" => Treatment::Dropped,
            "GPG_KEY" | "GCM_CREDENTIAL_STORE" | "PASSWORD_STORE_CLIP_TIME" => Treatment::Dropped,
            "MINE" => Treatment::Withheld,
            "GOPATH" => Treatment::Redirected,
            _ => Treatment::Kept,
        })
    }

    #[test]
    fn a_secret_goes_and_the_syntax_stays_whole() {
        for (text, expected) in [
            (
                "if a; then\n export GH_TOKEN=x\nfi",
                "if a; then\n true\nfi",
            ),
            ("a) DB_PASS='$x\ny' ;;", "a) true ;;"),
            ("export A=1 SECRET_FOR_CI=x B=2", "export A=1  B=2"),
            ("MINE=x command", " command"),
            ("export API_KEY=\"${API_KEY:-x}\"\r\n", "true\r\n"),
            ("set -gx NPM_TOKEN x; setenv MINE x", "true; true"),
            ("a # export SECRET_FOR_CI=x\nb", "a #\nb"),
            ("HEADER='Bearer x'", "true"),
            ("URL=https://me:x@h/", "URL=https://h/"),
        ] {
            let outcome = scrubbed(text);
            assert_eq!(outcome.text, expected);
            assert!(outcome.had_secret, "{text}");
        }
    }

    #[test]
    fn a_file_cannot_undo_what_the_launch_did_to_a_variable() {
        let outcome = scrubbed("DISPLAY=:0\nSSH_AUTH_SOCK=$A/s\nGOPATH=~/go\nPATH=$GOPATH/bin");
        let expected = "true\ntrue\nOUTSIDE_GOPATH=~/go\nPATH=$OUTSIDE_GOPATH/bin";
        assert_eq!(outcome.text, expected);
        assert!(!outcome.had_secret);
    }

    #[test]
    fn a_setting_about_secrets_is_none() {
        for text in [
            "export SSH_AUTH_SOCK=\"/run/user/$UID/gnupg/S.gpg-agent.ssh\"",
            "export GCM_CREDENTIAL_STORE=gpg PASSWORD_STORE_CLIP_TIME=45",
            "export GPG_KEY=0xDEADBEEF12345678; export GPG_KEY=DEADBEEF",
            "# export TOKEN=<your token here>",
        ] {
            assert!(!scrubbed(text).had_secret, "{text}");
        }
        let function = "f() { local TOKEN=\"$3\"; TOKEN=$(pass x); }";
        assert_eq!(scrubbed(function).text, function);
    }

    #[test]
    fn ordinary_assignments_stay() {
        let text = "local key=up\nKEYTIMEOUT=1\nexport API_KEY=$(pass x) SSH_KEY=~/.ssh/a\n\
                    GOPATH=${GOPATH:-~/go}\n# set token to whatever you like\nset -o vi\n";
        assert_eq!(scrubbed(text).text, text);
    }
}
