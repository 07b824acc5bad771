//! The files and directories that git's settings name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::User;

use super::config::Setting;
use crate::base::pattern::fits;

/// Settings whose value is a command that git runs in the course of its usual work.
const COMMANDS: &[&str] = &[
    "core.alternaterefscommand",
    "core.askpass",
    "core.editor",
    "core.fsmonitor",
    "core.gitproxy",
    "core.pager",
    "core.sshcommand",
    "credential.helper",
    "diff.external",
    "diff.textconv",
    "filter.clean",
    "filter.process",
    "filter.smudge",
    "gpg.program",
    "interactive.difffilter",
    "merge.driver",
    "pager.*",
    "remote.receivepack",
    "remote.uploadpack",
    "sequence.editor",
    "submodule.update",
    "*.cmd",
    "*.command",
];
const BETWEEN_WORDS: &[u8] = b" \t\n!\"';&|()<>=`";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Named {
    /// More configuration, from the directory of the file that names it.
    Include(PathBuf),
    /// From the git directory.
    WorkTree(PathBuf),
    /// From the work tree.
    Hooks(PathBuf),
    /// A word of a command, which may be a program or a script. It is from the work tree.
    Word(PathBuf),
}

impl Named {
    pub fn path(&self) -> &Path {
        let (Self::Include(path) | Self::WorkTree(path) | Self::Hooks(path) | Self::Word(path)) =
            self;
        path
    }

    pub fn path_mut(&mut self) -> &mut PathBuf {
        let (Self::Include(path) | Self::WorkTree(path) | Self::Hooks(path) | Self::Word(path)) =
            self;
        path
    }
}

/// Any `~` in these paths is still to be expanded.
pub fn named_by(setting: &Setting) -> Vec<Named> {
    let path = || PathBuf::from(&setting.value);
    match setting.key.as_str() {
        _ if setting.value.is_empty() => Vec::new(),
        "include.path" | "includeif.path" => vec![Named::Include(path())],
        "core.worktree" => vec![Named::WorkTree(path())],
        "core.hookspath" => vec![Named::Hooks(path())],
        key if COMMANDS.iter().any(|command| fits(command, key)) => {
            words_of(setting.value.as_bytes())
        }
        _ => Vec::new(),
    }
}

fn words_of(command: &[u8]) -> Vec<Named> {
    let mut words: Vec<&[u8]> = command.split(|byte| BETWEEN_WORDS.contains(byte)).collect();
    words.retain(|word| !matches!(word, [] | [b'-' | b'%' | b'$', ..]));
    // Without a slash, the first word is looked for on PATH.
    if words.first().is_some_and(|word| !word.contains(&b'/')) {
        words.remove(0);
    }
    let words = words.into_iter().map(OsStr::from_bytes);
    words.map(|word| Named::Word(word.into())).collect()
}

/// Expands `~` and `~user` as git does.
pub fn expand(value: &OsStr, home: Option<&Path>) -> PathBuf {
    let value = value.as_bytes();
    let value = value.strip_prefix(b":(optional)").unwrap_or(value);
    let path = Path::new(OsStr::from_bytes(value));
    let mut parts = path.iter();
    let first = parts.next().and_then(OsStr::to_str).unwrap_or_default();
    let start = match first.strip_prefix('~') {
        None => None,
        Some("") => home.map(Path::to_owned),
        Some(name) => User::from_name(name).ok().flatten().map(|user| user.dir),
    };
    match start {
        Some(start) => start.join(parts),
        None => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::git::config::parse;

    #[test]
    fn a_command_names_its_scripts_but_not_its_options_or_a_program_on_path() {
        let settings = parse(b"[filter \"a\"]\nclean = sh -e 'tools/a.sh' %f | ~/bin/b");
        let expected = ["tools/a.sh", "~/bin/b"].map(|word| Named::Word(word.into()));
        assert_eq!(named_by(&settings[0]), expected);
    }
}
