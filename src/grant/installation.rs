//! Granting the installation that a program belongs to, and those of the tools on PATH.

use std::path::{Component, Path};

use super::builder::Builder;
use crate::base::files;
use crate::base::resolve::{Resolved, existing};
use crate::host::search_path;
use crate::model::Source;
use crate::state::Reliance;

/// A directory on PATH is granted as a whole only if it has one of these names.
const TOOL_DIR_NAMES: [&str; 3] = ["bin", "sbin", "shims"];
/// The one directory of the system's whose links usually lead out of it.
const ADMINISTRATORS_BIN: &str = "/usr/local/bin";
/// How many entries of a directory on PATH are looked at.
const MAX_ENTRIES: usize = 512;

/// What an installation keeps beside its `bin`. `share` is left out, since in `~/.local` it is the
/// user's data. Conda's Node will not start without `openssl.cnf`; the rest of `ssl` may hold keys.
const BESIDE_BIN: [&str; 7] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "pyvenv.cfg",
    "ssl/openssl.cnf",
    "ssl/cacert.pem",
];

impl Builder<'_> {
    pub fn grant_tools_on_path(&mut self) {
        for dir in search_path::dirs(self.caller) {
            self.grant_dir_on_path(&dir);
        }
    }

    pub fn grant_dir_on_path(&mut self, dir: &Path) {
        let found = dir.is_absolute().then(|| self.resolver.existing(dir));
        let Some(dir) = found.flatten().filter(Resolved::is_dir) else {
            return;
        };
        // The system's links stay in the system, and a granted tree has been granted with its tools.
        let was_readable = self.rules.can_read(&dir.path);
        if was_readable && dir.path != Path::new(ADMINISTRATORS_BIN) {
            self.rules.add_links(&dir.links);
            return;
        }
        if TOOL_DIR_NAMES.iter().any(|name| dir.path.ends_with(name)) {
            self.grant_bin_dir(&dir, Source::Tools);
        } else if dir.path.ends_with("node_modules/.bin") && self.trust.believes(&dir) {
            self.grant_modules_around(&dir, Source::Tools);
            self.rules.add_links(&dir.links);
        }
        // WSL puts Windows on PATH, where every file is executable and a listing is slow.
        let is_foreign = dir.path.starts_with("/mnt");
        if !is_foreign && !dir.path.ends_with("shims") && !self.blocked.is_home(&dir.path) {
            self.grant_programs_in(&dir);
        }
    }

    /// Grants what the links in `dir` lead to. If `dir` is not granted, its programs are, one by one.
    fn grant_programs_in(&mut self, dir: &Resolved) {
        let is_readable = self.rules.can_read(&dir.path);
        for entry in files::entries(&dir.path).take(MAX_ENTRIES) {
            if is_readable
                && (!files::is_link_entry(&entry) || self.leads_to_granted(&entry.path()))
            {
                continue;
            }
            if let Some(program) = self.resolver.existing(&entry.path())
                && program.is_file()
                && !self.rules.can_read(&program.path)
                && search_path::is_executable(&program.path)
                && self.trust.planted_link(dir, Reliance::Believe).is_none()
                && self
                    .trust
                    .planted_link(&program, Reliance::Believe)
                    .is_none()
            {
                self.rules.add_links(&dir.links);
                self.grant_installation(&program, Source::Tools);
            }
        }
    }

    /// One call settles most links. Those in /etc/alternatives lead further.
    fn leads_to_granted(&self, link: &Path) -> bool {
        let Ok(target) = link.read_link() else {
            return false;
        };
        let mut path = link.parent().unwrap_or(link).to_owned();
        for part in target.components() {
            if part == Component::ParentDir {
                path.pop();
            } else if part != Component::CurDir {
                path.push(part);
            }
        }
        self.rules.can_read(&path) && !path.starts_with("/etc")
    }

    /// Grants the program `file`, and what it loads from around it.
    pub fn grant_installation_of(&mut self, file: &Resolved) {
        self.grant_installation(file, Source::Install);
    }

    fn grant_installation(&mut self, file: &Resolved, source: Source) {
        self.grant_modules_around(file, source.clone());
        // A virtual environment's `python` is a link, and finds its libraries beside that link.
        for step in file.steps() {
            if let Some(dir) = step.parent()
                && dir.ends_with("bin")
                && let Some(bin) = self.resolver.existing(dir)
            {
                self.grant_bin_dir(&bin, source.clone());
            }
        }
        self.derive(file, source);
    }

    /// The outermost `node_modules` is taken, because a package's dependencies may lie beside it.
    pub fn grant_modules_around(&mut self, found: &Resolved, source: Source) {
        let above = found.path.ancestors();
        let modules = above.filter(|dir| dir.ends_with("node_modules"));
        if let Some(modules) = modules.last().and_then(existing) {
            self.derive(&modules, source);
        }
    }

    fn grant_bin_dir(&mut self, bin: &Resolved, source: Source) {
        if let Some(prefix) = bin.path.parent()
            && self.is_ungranted_prefix(prefix)
            && self.trust.believes(bin)
        {
            for name in BESIDE_BIN {
                if let Some(part) = self.resolver.existing(&prefix.join(name))
                    && part.links.is_empty()
                {
                    self.derive(&part, source.clone());
                }
            }
        }
        self.derive(bin, source);
    }

    /// `~/lib` is not part of an installation just because `~/bin` is on PATH.
    fn is_ungranted_prefix(&self, prefix: &Path) -> bool {
        Some(prefix) != self.caller.home.as_deref() && !self.rules.can_read(prefix)
    }
}
