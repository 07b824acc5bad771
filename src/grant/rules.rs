//! The rules of a grant. Questions about them are decided by [`Permissions`].

use std::path::{Path, PathBuf};

use super::Rule;
use crate::model::{Access, Permissions};
use crate::state::Trust;

pub struct Rules {
    permissions: Permissions<Rule>,
    /// Every symlink on the way to a granted path.
    links: Vec<PathBuf>,
}

impl Rules {
    pub(super) fn none() -> Self {
        Self {
            permissions: Permissions::none(),
            links: Vec::new(),
        }
    }

    /// Adds `rules`, and tells `trust` of whatever they make writable.
    pub(super) fn insert(&mut self, rules: Vec<Rule>, trust: &mut Trust) {
        for rule in rules {
            if rule.access() == Access::Write {
                trust.add_writable(rule.path());
            }
            self.add_links(&rule.target().links);
            self.permissions.add(rule);
        }
    }

    /// Notes links that lead to something granted, so that a private /tmp can have them too.
    pub(super) fn add_links(&mut self, links: &[PathBuf]) {
        self.links.extend_from_slice(links);
    }

    pub fn links(&self) -> &[PathBuf] {
        &self.links
    }

    /// Every rule. Those on a directory come before those on anything beneath it.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.permissions.grants()
    }

    /// The rules on exactly this path.
    pub fn on(&self, path: &Path) -> &[Rule] {
        self.permissions.grants_on(path)
    }

    /// Whether the rules give what `access` to resolved `path` would, protected or not.
    pub fn gives(&self, access: Access, path: &Path) -> bool {
        self.permissions.allows(access.defining_operation(), path)
    }

    pub fn can_read(&self, path: &Path) -> bool {
        self.gives(Access::Read, path)
    }

    pub fn can_write(&self, path: &Path) -> bool {
        self.gives(Access::Write, path)
    }
}
