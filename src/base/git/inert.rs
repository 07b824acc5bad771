//! Which changes to a repository's configuration are inert: they make git run no program, and send
//! the user's work to no new place. Whatever is not listed here is not inert.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::document::{Document, Key, Value};
use crate::base::pattern::fits;

/// Preferences that are inert with any plain word for their value, and when they are removed.
const PREFERENCES: &[&str] = &[
    "advice.*",
    "branch.*.gh-merge-base",
    "branch.*.rebase",
    "branch.*.vscode-merge-base",
    "branch.autosetupmerge",
    "branch.autosetuprebase",
    "branch.sort",
    "color.*",
    "commit.verbose",
    "core.abbrev",
    "core.autocrlf",
    "core.commitgraph",
    "core.eol",
    "core.quotepath",
    "core.safecrlf",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.untrackedcache",
    "diff.algorithm",
    "diff.colormoved",
    "diff.renames",
    "fetch.prune",
    "index.sparse",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "log.date",
    "log.decorate",
    "merge.conflictstyle",
    "merge.ff",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "rebase.autosquash",
    "rebase.autostash",
    "rebase.updaterefs",
    "rerere.enabled",
    "submodule.*.active",
    "tag.sort",
];

/// Settings that git and editors only show or record.
const TEXTS: &[&str] = &[
    "branch.*.description",
    "branch.*.github-pr-base-branch",
    "branch.*.github-pr-owner-number",
    "user.email",
    "user.name",
];

/// What must be known of the rest of the repository.
#[derive(Default)]
pub struct Surroundings {
    /// The remotes that other files define, such as included ones.
    pub other_remotes: BTreeSet<OsString>,
    /// Remotes that a command may have added. One becomes the user's own once a branch tracks it.
    pub added_remotes: BTreeSet<OsString>,
    /// There is a `config.worktree`, and every one holds only inert settings.
    pub has_inert_worktree_configs: bool,
}

/// Judges the keys whose values differ between two versions of one file.
pub struct Judge<'j> {
    before: &'j Document,
    after: &'j Document,
    /// Every remote that there was before.
    remotes: BTreeSet<&'j OsStr>,
    own_remotes: BTreeSet<&'j OsStr>,
    may_enable_worktree_configs: bool,
}

impl<'j> Judge<'j> {
    pub fn new(before: &'j Document, after: &'j Document, surroundings: &'j Surroundings) -> Self {
        let mut tracked = BTreeSet::new();
        for key in before.keys().filter(|key| key.kind() == "branch.*.remote") {
            tracked.extend(before.values(key).iter().flatten().map(OsString::as_os_str));
        }
        let mut remotes = remotes_of(before);
        let mut own_remotes = remotes.clone();
        own_remotes
            .retain(|name| tracked.contains(name) || !surroundings.added_remotes.contains(*name));
        remotes.extend(surroundings.other_remotes.iter().map(OsString::as_os_str));
        Self {
            before,
            after,
            remotes,
            own_remotes,
            may_enable_worktree_configs: surroundings.has_inert_worktree_configs,
        }
    }

    pub fn is_inert(&self, key: &Key) -> bool {
        let values = self.after.values(key);
        match key.kind().as_str() {
            "branch.*.remote" => self.tracks_own_remote(key),
            "branch.*.merge" => {
                self.tracks_own_remote(&key.sibling("remote")) && each(values, is_reference)
            }
            "remote.*.url" => self.is_new_remote(key),
            "remote.*.fetch" => self.fetches_into_own_place(key),
            "remote.*.gh-resolved" => each(values, |value| value == b"base"),
            "submodule.*.url" => self.is_new_url(key),
            "extensions.worktreeconfig" => {
                self.may_enable_worktree_configs && matches!(values, [Some(on)] if on == "true")
            }
            kind if PREFERENCES.iter().any(|each| fits(each, kind)) => values
                .iter()
                .flatten()
                .all(|word| is_plain(word.as_bytes())),
            kind => TEXTS.contains(&kind) && each(values, is_text),
        }
    }

    /// `.` stands for the repository itself.
    fn tracks_own_remote(&self, key: &Key) -> bool {
        let values = self.after.values(key);
        let is_own =
            |name: &[u8]| name == b"." || self.own_remotes.contains(OsStr::from_bytes(name));
        values == self.before.values(key) || each(values, is_own)
    }

    /// Git looks any argument up as a remote's name first. So a name must not look like a URL or a
    /// path, which the user might type.
    fn is_new_remote(&self, url: &Key) -> bool {
        let name = url.section.subsection.as_deref().unwrap_or_default();
        is_name(name.as_bytes()) && !self.remotes.contains(name) && self.is_new_url(url)
    }

    fn is_new_url(&self, key: &Key) -> bool {
        self.before.values(key).is_empty()
            && matches!(self.after.values(key), [Some(url)] if is_https_or_ssh(url))
    }

    /// Any other destination would let a fetch overwrite the user's branches.
    fn fetches_into_own_place(&self, key: &Key) -> bool {
        let name = key.section.subsection.as_deref().unwrap_or_default();
        let place = [b"refs/remotes/", name.as_bytes(), b"/"].concat();
        let is_own_place = |refspec: &[u8]| {
            let refspec = refspec.strip_prefix(b"+").unwrap_or(refspec);
            let sides: Vec<_> = refspec.split(|&byte| byte == b':').collect();
            matches!(sides[..], [from, to] if is_reference(from) && is_reference(to) && to.starts_with(&place))
        };
        let values = self.after.values(key);
        (self.remotes.contains(name) || self.is_new_remote(&key.sibling("url")))
            && !values.is_empty()
            && each(values, is_own_place)
    }
}

/// The names of the remotes of which `document` says anything.
pub fn remotes_of(document: &Document) -> BTreeSet<&OsStr> {
    let keys = document.keys().filter(|key| key.section.name == "remote");
    keys.filter_map(|key| key.section.subsection.as_deref())
        .collect()
}

/// Whether each of `values` is there, and passes `test`.
fn each(values: &[Value], test: impl Fn(&[u8]) -> bool) -> bool {
    let passes = |value: &Value| value.as_ref().is_some_and(|value| test(value.as_bytes()));
    values.iter().all(passes)
}

fn consists_of(text: &[u8], punctuation: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || punctuation.contains(byte);
    text.iter().all(is_allowed)
}

fn is_plain(value: &[u8]) -> bool {
    consists_of(value, b" +,-./:_")
}

fn is_text(value: &[u8]) -> bool {
    !value
        .iter()
        .any(|&byte| byte.is_ascii_control() && byte != b'\n')
}

/// The name of a remote, a host or a user, which no program takes for an option.
fn is_name(name: &[u8]) -> bool {
    name.first().is_some_and(u8::is_ascii_alphanumeric) && consists_of(name, b"-._")
}

fn is_reference(name: &[u8]) -> bool {
    name.starts_with(b"refs/")
        && !name.windows(2).any(|pair| pair == b"..")
        && !name
            .iter()
            .any(|&byte| byte.is_ascii_control() || byte == b' ')
}

/// `https://HOST/PATH`, `ssh://[USER@]HOST[:PORT]/PATH` or `[USER@]HOST:PATH`, with nothing in it
/// that a shell or ssh could take for more than a name.
fn is_https_or_ssh(url: &OsStr) -> bool {
    let url = url.to_str().unwrap_or_default();
    let parts = match url.split_once("://") {
        Some(("https" | "ssh", rest)) => rest.split_once('/'),
        Some(_) => None,
        None => url.split_once(':'),
    };
    let Some((authority, path)) = parts else {
        return false;
    };
    let mut names = authority.split(['@', ':']);
    names.all(|name| is_name(name.as_bytes()))
        && !path.starts_with('-')
        && consists_of(path.as_bytes(), b"+-./_~")
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "[remote \"origin\"]\nurl = https://example.com/a\n\
                          [remote \"added\"]\nurl = https://example.com/b\n";

    /// The keys that are not inert when `added` is appended to [`BEFORE`].
    fn not_inert(added: &str) -> Vec<String> {
        let before = Document::parse(BEFORE.as_bytes()).unwrap();
        let after = Document::parse(format!("{BEFORE}{added}").as_bytes()).unwrap();
        let surroundings = Surroundings {
            other_remotes: ["included".into()].into(),
            added_remotes: ["added".into()].into(),
            has_inert_worktree_configs: false,
        };
        let judge = Judge::new(&before, &after, &surroundings);
        let edits = before.edits_towards(&after);
        let keys = edits.keys().filter(|key| !judge.is_inert(key));
        keys.map(Key::to_string).collect()
    }

    #[test]
    fn tracking_is_inert_only_with_a_remote_of_the_users_own() {
        let track = |remote| format!("[branch \"f\"]\nremote = {remote}\nmerge = refs/heads/f\n");
        assert!(not_inert(&track("origin")).is_empty());
        for remote in ["added", "unknown", "../repo", "https://example.com/c"] {
            let keys = not_inert(&track(remote));
            assert_eq!(keys, ["branch.f.merge", "branch.f.remote"], "{remote}");
        }
    }

    #[test]
    fn a_new_remote_is_inert_only_with_an_https_or_ssh_url() {
        let add = |url| {
            format!("[remote \"new\"]\nurl = {url}\nfetch = +refs/heads/*:refs/remotes/new/*\n")
        };
        for url in [
            "https://example.com/a/b.git",
            "ssh://git@example.com:2222/~a/b",
            "git@example.com:a/b.git",
        ] {
            assert!(not_inert(&add(url)).is_empty(), "{url}");
        }
        for url in [
            "/srv/a",
            "../a",
            "./a:b",
            "a",
            "file:///srv/a",
            "http://example.com/a",
            "ext::sh",
            "helper://example.com/a",
            "ssh://-oProxyCommand=a/b",
            "ssh://`a`.example.com/b",
            "example.com:-a",
        ] {
            assert_eq!(not_inert(&add(url)).len(), 2, "{url}");
        }
    }

    #[test]
    fn nothing_that_runs_a_program_or_redirects_a_remote_is_inert() {
        for added in [
            "[remote \"origin\"]\nurl = https://example.com/c",
            "[remote \"included\"]\nurl = https://example.com/c",
            "[remote \"https://example.com/a\"]\nurl = https://example.com/c",
            "[remote \"origin\"]\npushurl = https://example.com/c",
            "[remote \"origin\"]\nfetch = +refs/heads/*:refs/heads/*",
            "[remote \"origin\"]\nfetch = refs/heads/a:refs/remotes/origin/../../heads/a",
            "[branch \"f\"]\npushRemote = origin",
            "[url \"https://example.com/c\"]\ninsteadOf = https://example.com/a",
            "[core]\nfsmonitor = a",
            "[core]\nbare",
            "[submodule \"a\"]\nupdate = !a",
            "[extensions]\nworktreeConfig = true",
            "[pull]\nrebase = $(a)",
        ] {
            assert_eq!(not_inert(added).len(), 1, "{added}");
        }
    }
}
