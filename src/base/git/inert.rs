//! Which changes to a repository's configuration are inert: they make git run no program, and send
//! the user's work to no new place. Whatever is not listed here is not inert.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::document::{Document, Key};
use super::surroundings::Surroundings;
use super::values::{
    destination_of, each, host_of, is_name, is_one_of, is_preference, is_reference,
};

/// The remote that git uses if nothing names another.
const DEFAULT_REMOTE: &str = "origin";
/// The settings whose value is the name of a remote.
pub const NAME_A_REMOTE: [&str; 3] = [
    "branch.*.remote",
    "branch.*.pushremote",
    "remote.pushdefault",
];

/// Judges the keys whose values differ between two versions of one file.
pub struct Judge<'j> {
    before: &'j Document,
    after: &'j Document,
    surroundings: &'j Surroundings,
    /// Every remote that there was before.
    remotes: BTreeSet<&'j OsStr>,
    own_remotes: BTreeSet<&'j OsStr>,
    /// A new remote with one of these names would be used without the user's naming it.
    names_in_use: BTreeSet<&'j OsStr>,
}

impl<'j> Judge<'j> {
    pub fn new(before: &'j Document, after: &'j Document, surroundings: &'j Surroundings) -> Self {
        let mut names_in_use = BTreeSet::new();
        for key in before.keys() {
            if NAME_A_REMOTE.contains(&key.kind().as_str()) {
                names_in_use.extend(before.values(key).iter().flatten().map(OsString::as_os_str));
            }
        }
        let mut remotes = remotes_of(before);
        let mut own_remotes = remotes.clone();
        if surroundings.is_users_change {
            own_remotes.extend(remotes_of(after));
        }
        own_remotes.retain(|name| {
            names_in_use.contains(name) || !surroundings.added_remotes.contains(*name)
        });

        remotes.extend(surroundings.other_remotes.iter().map(OsString::as_os_str));
        names_in_use.extend(surroundings.names_in_use.iter().map(OsString::as_os_str));
        if !remotes.is_empty() {
            names_in_use.insert(OsStr::new(DEFAULT_REMOTE));
        }
        Self {
            before,
            after,
            surroundings,
            remotes,
            own_remotes,
            names_in_use,
        }
    }

    pub fn is_inert(&self, key: &Key) -> bool {
        let values = self.after.values(key);
        let subsection = key.section.subsection.as_deref().unwrap_or_default();
        let is_of_own_remote = self.own_remotes.contains(subsection);
        match key.kind().as_str() {
            "branch.*.remote" => self.tracks_own_remote(key),
            "branch.*.merge" => {
                self.tracks_own_remote(&key.sibling("remote")) && each(values, is_reference)
            }
            "remote.*.url" => self.is_new_remote(key),
            "remote.*.fetch" => self.fetches_into_own_place(key),
            "remote.*.gh-resolved" => is_of_own_remote && is_one_of(values, &["base"]),
            // A partial clone cannot be read without these three.
            "remote.*.promisor" => is_of_own_remote && is_one_of(values, &["true"]),
            "remote.*.partialclonefilter" => {
                is_of_own_remote && is_one_of(values, &["blob:none", "tree:0"])
            }
            "core.repositoryformatversion" => is_one_of(values, &["1"]),
            "submodule.*.url" => self
                .new_url(key)
                .is_some_and(|url| self.surroundings.is_declared_url(subsection, url)),
            "core.worktree" => self.surroundings.is_submodules_own_tree(values),
            "extensions.worktreeconfig" => {
                self.surroundings.has_inert_worktree_configs && is_one_of(values, &["true"])
            }
            kind => is_preference(kind, values),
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
        let is_free = !self.remotes.contains(name)
            && (self.own_remotes.contains(name) || !self.names_in_use.contains(name));
        is_name(name.as_bytes()) && is_free && self.new_url(url).is_some()
    }

    /// The URL at `key`, if there was none before and it is an https or ssh one.
    fn new_url(&self, key: &Key) -> Option<&OsStr> {
        match (self.before.values(key), self.after.values(key)) {
            ([], [Some(url)]) if host_of(url).is_some() => Some(url),
            _ => None,
        }
    }

    /// Any other destination would let a fetch overwrite the user's branches.
    fn fetches_into_own_place(&self, key: &Key) -> bool {
        let name = key.section.subsection.as_deref().unwrap_or_default();
        let place = [b"refs/remotes/", name.as_bytes(), b"/"].concat();
        let is_own_place =
            |refspec: &[u8]| destination_of(refspec).is_some_and(|to| to.starts_with(&place));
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
            names_in_use: ["pushed-to".into()].into(),
            ..Surroundings::default()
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
            "[remote \"pushed-to\"]\nurl = https://example.com/c",
            "[remote \"added\"]\ngh-resolved = base",
            "[submodule \"a\"]\nurl = https://example.com/c",
            "[core]\nworktree = ../a",
            "[push]\nautoSetupRemote = true",
        ] {
            assert_eq!(not_inert(added).len(), 1, "{added}");
        }
    }

    #[test]
    fn a_value_that_git_would_stop_at_is_not_inert() {
        assert!(not_inert("[core]\nautocrlf = input\nabbrev = 12\n[pull]\nrebase").is_empty());
        for added in [
            "[core]\nautocrlf = inptu",
            "[core]\nabbrev = 2",
            "[core]\neol",
            "[user]\nname =",
            "[remote \"origin\"]\nfetch = refs/heads/*:refs/remotes/origin/a",
            "[remote \"origin\"]\nfetch = refs/heads/a~:refs/remotes/origin/a",
        ] {
            assert_eq!(not_inert(added).len(), 1, "{added}");
        }
    }

    #[test]
    fn the_default_remote_is_new_only_where_there_is_no_other() {
        let origin = "[remote \"origin\"]\nurl = https://example.com/a\n";
        for (other, expected) in [("", true), ("[remote \"hub\"]\nurl = a\n", false)] {
            let before = Document::parse(other.as_bytes()).unwrap();
            let after = Document::parse(format!("{other}{origin}").as_bytes()).unwrap();
            let surroundings = Surroundings::default();
            let judge = Judge::new(&before, &after, &surroundings);
            let edits = before.edits_towards(&after);
            assert_eq!(edits.keys().all(|key| judge.is_inert(key)), expected);
        }
    }
}
