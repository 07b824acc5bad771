//! The user's settings that this launch makes writable, as one in a repository of dotfiles does.
//!
//! After `review --accept` such a file opens what it names, so `review` must show its changes.

use std::path::Path;

use super::UserSettings;
use super::finder::Finder;
use super::lead::{Lead, Role};
use crate::base::os_text::OsText;
use crate::base::pattern::has_wildcard;
use crate::base::resolve::Resolved;
use crate::state::review::{WatchedSet, Watchlist};

impl UserSettings {
    pub fn add_to_watchlist(&mut self, watchlist: &mut Watchlist) {
        watchlist.paths.append(&mut self.watched);
        watchlist.sets.append(&mut self.watched_sets);
    }
}

impl Finder<'_, '_> {
    /// Watches a file, whether or not it exists, and the links that lead to it.
    pub fn watch(&mut self, found: &Resolved, lead: Lead) {
        let file = (lead.role != Role::Named && !found.is_dir()).then_some(&found.path);
        for path in found.links.iter().chain(file) {
            if self.needs_watching(path, lead) {
                self.settings.watched.insert(path.into());
            }
        }
    }

    /// Watches what may come to fit `pattern`, and returns the directory that its search starts in.
    pub fn watch_pattern(&mut self, pattern: &Path, lead: Lead) -> Option<Resolved> {
        let start = pattern.ancestors().find(|dir| !has_wildcard(dir))?;
        let name = pattern.strip_prefix(start).ok()?.iter().next()?;
        let dir = self.builder.resolver.resolve(start).ok()?;
        self.watch(&dir, lead);
        if dir.is_dir() && lead.role != Role::Named && self.needs_watching(&dir.path, lead) {
            self.settings.watched_sets.push(WatchedSet {
                dir: OsText::from(&dir.path),
                patterns: vec![OsText::from(name)],
                except: Vec::new(),
            });
        }
        dir.exists().then_some(dir)
    }

    /// Follows a path that a command may have chosen, only to find what must be watched.
    pub fn watch_named(&mut self, pattern: &Path, lead: Lead) {
        if lead.project.is_some() {
            return;
        }
        self.watch_pattern(pattern, lead);
        for path in self.search(pattern) {
            let Ok(found) = self.builder.resolver.resolve(&path) else {
                continue;
            };
            self.watch(&found, lead);
            if self.builder.rules.can_write(&found.path) && !self.read.contains_key(&found.path) {
                self.search_readable(&path, found, lead);
            }
        }
    }

    /// A project's own files open nothing outside it, and an outer launch watches for a nested one.
    fn needs_watching(&self, path: &Path, lead: Lead) -> bool {
        let builder = &self.builder;
        lead.project.is_none()
            && builder.rules.can_write(path)
            && !builder.store.is_private(path)
            && !builder.caller.is_nested()
    }
}
