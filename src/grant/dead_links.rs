//! Telling the user of links whose targets the command cannot read. An agent would skip such a
//! skill or setting in silence.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Rules;
use super::builder::Builder;
use crate::base::examine::{self, Unexamined};
use crate::base::resolve::{Resolved, existing};
use crate::base::text::show;
use crate::model::{Access, Source};
use crate::policy::Method;

/// How many entries of a directory are looked at for links.
const MAX_ENTRIES: usize = 256;

impl Builder<'_> {
    /// Looks in the agent's writable state, and at the originals of links and copies.
    pub fn point_out_dead_links(&mut self) {
        let mut paths = BTreeSet::new();
        for rule in self.rules.iter() {
            if matches!(rule.granted().source, Source::Agent(_)) && rule.access() == Access::Write {
                paths.insert(rule.path());
            }
        }
        for placement in &self.policy.placements {
            if matches!(placement.method, Method::Link | Method::Copy { .. }) {
                paths.insert(&placement.from);
            }
        }
        let mut notices = BTreeSet::new();
        for path in paths {
            let dead = self.rules.dead_links(path);
            // What is blocked, as a real login is, must not be suggested as a grant.
            let is_blocked = |found: Resolved| self.blocked.is_listed(&found.path);
            if !dead.is_empty() && !existing(path).is_some_and(is_blocked) {
                notices.extend(dead);
            }
        }
        self.notices.extend(notices);
    }
}

impl Rules {
    /// A notice for each link, at `path` or directly in it, whose target the command cannot read.
    pub fn dead_links(&self, path: &Path) -> Vec<String> {
        let Some(found) = existing(path) else {
            return Vec::new();
        };
        if !found.is_dir() || !self.can_read(&found.path) {
            return Vec::from_iter(self.dead_link(path, &found));
        }
        let links = match links_in(path) {
            Ok(links) => links,
            Err(unexamined) => return vec![unexamined.to_string()],
        };
        let mut notices = Vec::new();
        for link in links {
            if let Some(target) = existing(&link) {
                notices.extend(self.dead_link(&link, &target));
            }
        }
        notices
    }

    fn dead_link(&self, link: &Path, found: &Resolved) -> Option<String> {
        if found.links.is_empty() || !found.is_file_or_dir() || self.can_read(&found.path) {
            return None;
        }
        let target = show(&found.path);
        Some(format!(
            "{} links to {target}, which is not granted; add --read {target} if it is yours",
            show(link)
        ))
    }
}

/// The links among the first entries of `dir`. One that is missed costs only a notice.
fn links_in(dir: &Path) -> Result<Vec<PathBuf>, Unexamined> {
    let mut links = Vec::new();
    let listing = examine::outcome(dir, fs::read_dir(dir))?;
    for entry in listing.into_iter().flatten().take(MAX_ENTRIES) {
        let entry = entry.map_err(|cause| Unexamined::because(dir, cause))?;
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            links.push(entry.path());
        }
    }
    Ok(links)
}
