//! A set of granted paths, and what it allows.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::previous::fs::{self, Resolved};
use crate::previous::policy::Source;
use crate::previous::review::Record;
use crate::previous::store::Store;
use crate::previous::text::show;

/// How many entries of a directory are looked at for links.
const MAX_ENTRIES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Write,
    /// Read and execute.
    Read,
    /// Read, write and control device files.
    Device,
    Socket,
    /// See the names in a directory.
    List,
}

impl Access {
    /// Whether holding `self` includes `wanted`.
    pub fn includes(self, wanted: Self) -> bool {
        self == wanted
            || matches!(
                (self, wanted),
                (Self::Write, Self::Read | Self::List) | (Self::Read, Self::List)
            )
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub target: Resolved,
    pub access: Access,
    pub source: Source,
    /// A directory that the user chose to work in, not an agent's or the launcher's own. Sockets in
    /// it can be reached, and the files in it that run later are protected.
    pub chosen: bool,
}

impl Rule {
    /// A place of the launcher's own, which may not exist yet.
    pub fn private(path: impl Into<PathBuf>, access: Access) -> Self {
        Self {
            target: Resolved::planned(path),
            access,
            source: Source::Launcher,
            chosen: false,
        }
    }
}

#[derive(Default)]
pub struct Rules {
    by_path: BTreeMap<OsString, Vec<Rule>>,
    /// Every symlink on the way to a granted path.
    pub links: Vec<PathBuf>,
    /// What an earlier command could write, although this one may not.
    pub once_writable: BTreeSet<OsString>,
    /// Where other workspaces' records are.
    pub store: Option<Store>,
}

impl Rules {
    pub fn add(&mut self, mut rule: Rule) {
        self.links.append(&mut rule.target.links);
        let here = self
            .by_path
            .entry(rule.target.path.clone().into())
            .or_default();
        if !here
            .iter()
            .any(|old| old.access == rule.access && (old.chosen || !rule.chosen))
        {
            here.push(rule);
        }
    }

    pub fn extend(&mut self, rules: impl IntoIterator<Item = Rule>) {
        rules.into_iter().for_each(|rule| self.add(rule));
    }

    /// A directory's rules come before those of anything beneath it.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.by_path.values().flatten()
    }

    pub fn at(&self, path: &Path) -> impl Iterator<Item = &Rule> + use<'_> {
        self.by_path.get(path.as_os_str()).into_iter().flatten()
    }

    /// The nearest rule that gives `access` to resolved `path`.
    pub fn giving(&self, access: Access, path: &Path) -> Option<&Rule> {
        fs::upwards(path)
            .flat_map(|dir| self.at(dir))
            .find(|rule| rule.access.includes(access))
    }

    pub fn can_write(&self, path: &Path) -> bool {
        self.giving(Access::Write, path).is_some()
    }

    pub fn can_read(&self, path: &Path) -> bool {
        self.giving(Access::Read, path).is_some()
    }

    /// Whether a command, this one or an earlier one in any workspace, could have put something at `path`.
    pub fn is_tainted(&self, path: &Path) -> bool {
        self.was_writable(path) || self.planter(path).is_some()
    }

    fn was_writable(&self, path: &Path) -> bool {
        self.can_write(path)
            || fs::upwards(path).any(|dir| self.once_writable.contains(dir.as_os_str()))
    }

    /// The workspace whose command could have changed `path` since the user last accepted there.
    pub fn planter(&self, path: &Path) -> Option<PathBuf> {
        let fresh =
            |other: &Store| Record::of(other, false).map_or(true, |record| record.is_fresh(path));
        self.store
            .as_ref()?
            .writers_of(path)
            .find(fresh)
            .map(|other| other.workspace())
    }

    /// The end of a remedy for a tainted `path`, if accepting would make it trusted.
    pub fn or_accept(&self, path: &Path) -> String {
        let workspace = self.planter(path).filter(|_| !self.was_writable(path));
        workspace
            .map(|dir| format!(", or run `inbounds review --accept` in {}", show(dir)))
            .unwrap_or_default()
    }

    /// The symlink on the way to `found` that a command could have put there, if any.
    pub fn planted<'a>(&self, found: &'a Resolved) -> Option<&'a PathBuf> {
        found.links.iter().find(|link| self.is_tainted(link))
    }

    /// A line for each link, at `path` or directly in it, whose target the command cannot read.
    pub fn dead_ends(&self, path: &Path) -> Vec<String> {
        let line = |link: &Path, found: Resolved| {
            let closed = !found.links.is_empty()
                && (found.is_file() || found.is_dir())
                && !self.can_read(&found.path);
            closed.then(|| {
                let (link, target) = (show(link), show(&found.path));
                format!("{link} links to {target}, which is not granted; add --read {target} if it is yours")
            })
        };
        match fs::existing(path) {
            Some(dir) if dir.is_dir() && self.can_read(&dir.path) => {
                fs::links_in(path, MAX_ENTRIES)
                    .iter()
                    .filter_map(|link| line(link, fs::existing(link)?))
                    .collect()
            }
            found => found
                .and_then(|found| line(path, found))
                .into_iter()
                .collect(),
        }
    }

    /// Whether a command could have chosen what `found` is, or what it holds.
    pub fn controls(&self, found: &Resolved) -> bool {
        self.is_tainted(&found.path) || self.planted(found).is_some()
    }
}
