//! What a git directory is, and which of the things in it are mere data. The rest counts as code.

use std::ffi::OsStr;
use std::fs::FileType;
use std::path::Path;

use super::pointers::is_linked_git_dir;
use super::{config, index};
use crate::base::files::{self, SMALL_FILE};
use crate::base::pattern::fits_path;

/// The code that any git directory may have.
pub const RUN_BY_GIT: [&str; 4] = ["config", "config.worktree", "commondir", "hooks"];

/// Nothing at or beneath these makes git run a program.
const DATA: &[&str] = &[
    // History
    "objects",
    "refs",
    "reftable",
    "logs",
    "packed-refs",
    "shallow",
    "lfs",
    "lost-found",
    "rr-cache",
    "HEAD",
    "*_HEAD",
    // What is left out of the index
    "info/exclude",
    "info/refs",
    "info/sparse-checkout",
    // Work that is under way
    "*.lock",
    "*_EDITMSG",
    "AUTO_MERGE",
    "BISECT_*",
    "MERGE_*",
    "NOTES_MERGE_*",
    "SQUASH_MSG",
    "gc.log",
    "gc.pid",
    "sequencer/abort-safety",
    "sequencer/head",
    "sequencer/todo",
    // A linked worktree's own
    "gitdir",
    "locked",
    // Names and notes
    "description",
    "EDIT_DESCRIPTION",
    "opencode",
    // What lint-staged and the like set aside while a hook runs
    "*.patch",
];

const INDEX_FILES: [&str; 2] = ["index", "sharedindex.*"];
const MAX_INDEX_BYTES: u64 = 1 << 30;

/// The directories of a rebase, or of `git am`, that has paused.
const REBASE_DIRS: [&str; 2] = ["rebase-merge", "rebase-apply"];

/// The data in one of [`REBASE_DIRS`]. A strategy is a program's name, so it is not here.
const REBASE_DATA: &[&str] = &[
    "0???",
    "abort-safety",
    "allow_rerere_autoupdate",
    "amend",
    "applying",
    "author-script",
    "autostash",
    "current-fixups",
    "done",
    "end",
    "final-commit",
    "git-rebase-todo.backup",
    "head-name",
    "info",
    "interactive",
    "keep",
    "last",
    "message*",
    "msg",
    "msgnum",
    "next",
    "onto",
    "orig-head",
    "original-commit",
    "patch",
    "patch-merge-index",
    "quiet",
    "quoted-cr",
    "rebasing",
    "refs-to-delete",
    "rewritten*",
    "scissors",
    "sign",
    "signoff",
    "squash-onto",
    "stopped-sha",
    "threeway",
    "update-refs",
    "utf8",
    "verbose",
    "*_redundant_commits",
    "*reschedule-failed-exec",
];

/// The commands of a rebase that run no program, each with its one-letter form.
const HARMLESS_STEPS: &[&str] = &[
    "pick",
    "p",
    "reword",
    "r",
    "edit",
    "e",
    "squash",
    "s",
    "fixup",
    "f",
    "break",
    "b",
    "drop",
    "d",
    "label",
    "l",
    "reset",
    "t",
    "merge",
    "m",
    "update-ref",
    "u",
    "noop",
];

/// Directories that hold both data and code. So does every directory beneath `modules`.
const MIXED_DIRS: [&str; 6] = [
    "hooks",
    "info",
    "sequencer",
    "worktrees",
    "worktrees/*",
    "rebase-*",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    /// A directory, each of whose entries has a role of its own.
    Mixed,
    Code,
}

/// The role of what lies at `relative` in `git_dir`.
pub fn role(git_dir: &Path, relative: &Path, kind: FileType) -> Role {
    let fits_any = |patterns: &[&str]| patterns.iter().any(|each| fits_path(each, relative));
    if kind.is_dir() && (relative.starts_with("modules") || fits_any(&MIXED_DIRS)) {
        return Role::Mixed;
    }
    let path = git_dir.join(relative);
    let is_data = fits_any(DATA)
        || is_rebase_data(relative)
        || (kind.is_file() && is_sample_hook(&path))
        || (relative == "commondir" && kind.is_file() && is_linked_git_dir(git_dir))
        || (kind.is_file() && has_harmless_text(relative, &path))
        || (kind.is_file() && fits_any(&INDEX_FILES) && is_ordinary_index(git_dir, &path));
    if is_data { Role::Data } else { Role::Code }
}

fn is_ordinary_index(git_dir: &Path, file: &Path) -> bool {
    files::read_limited(file, MAX_INDEX_BYTES)
        .is_ok_and(|bytes| index::has_only_ordinary_paths(&bytes, hash_bytes(git_dir)))
}

/// The length of an object's name in the repository of `git_dir`.
pub fn hash_bytes(git_dir: &Path) -> usize {
    let repository = if is_linked_git_dir(git_dir) {
        "../.."
    } else {
        "."
    };
    let text = files::read_limited(&git_dir.join(repository).join("config"), SMALL_FILE);
    let settings = config::parse(&text.unwrap_or_default());
    let format = settings
        .iter()
        .rfind(|each| each.key == "extensions.objectformat");
    match format {
        Some(format) if format.value == "sha256" => index::SHA256_BYTES,
        _ => index::SHA1_BYTES,
    }
}

fn is_rebase_data(relative: &Path) -> bool {
    let mut names = REBASE_DIRS.iter();
    match names.find_map(|dir| relative.strip_prefix(dir).ok()) {
        Some(name) => REBASE_DATA.iter().any(|each| fits_path(each, name)),
        None => false,
    }
}

/// Some files of work that has paused are data or code, depending on what they say.
fn has_harmless_text(relative: &Path, file: &Path) -> bool {
    let is_harmless: fn(&[u8]) -> bool = match relative.to_str() {
        Some("rebase-merge/git-rebase-todo") => has_only_harmless_steps,
        // Options for `git apply`, one of which names a file to overwrite.
        Some("rebase-apply/apply-opt") => |text| text.trim_ascii().is_empty(),
        Some("sequencer/opts") => names_no_strategy,
        _ => return false,
    };
    files::read_limited(file, SMALL_FILE).is_ok_and(|text| is_harmless(&text))
}

fn names_no_strategy(options: &[u8]) -> bool {
    let settings = config::parse(options);
    settings.iter().all(|each| each.key != "options.strategy")
}

/// Whether each line of a rebase's list is blank, a comment or one of [`HARMLESS_STEPS`].
pub fn has_only_harmless_steps(todo: &[u8]) -> bool {
    String::from_utf8_lossy(todo).split('\n').all(|line| {
        let command = line.split_ascii_whitespace().next();
        command.is_none_or(|word| word.starts_with('#') || HARMLESS_STEPS.contains(&word))
    })
}

/// Whether `file` is one of the examples that `git init` leaves, which git never runs.
pub fn is_sample_hook(file: &Path) -> bool {
    if file.extension() != Some(OsStr::new("sample")) {
        return false;
    }
    let Some(hooks) = file.parent().filter(|dir| dir.ends_with("hooks")) else {
        return false;
    };
    let git_dir = hooks.parent().unwrap_or(hooks);
    git_dir.ends_with(".git") || is_git_dir(git_dir)
}

/// Whether git could take `dir` for a git directory, whatever it is called and wherever it lies.
pub fn is_git_dir(dir: &Path) -> bool {
    let has = |name: &str| dir.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_steps_is_harmless_only_if_every_line_is_known() {
        let usual = "pick 1a2b exec\r\n\n# exec make\n  f -C 3c4d\nupdate-ref refs/heads/a\n";
        assert!(has_only_harmless_steps(usual.as_bytes()));
        for step in ["exec make", "\tx make", "run make", "\u{a0}# make"] {
            let todo = format!("{usual}{step}");
            assert!(!has_only_harmless_steps(todo.as_bytes()), "{step}");
        }
    }
}
