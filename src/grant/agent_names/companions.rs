//! Granting a program that an agent's settings name, with the code that it loads. The rest of its
//! directory stays closed, since that may be anything from `~/.config` to a project with its keys.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::base::files::{self, SMALL_FILE};
use crate::base::paths::has_extension;
use crate::base::resolve::Resolved;
use crate::grant::ProgramError;
use crate::grant::admit::{Candidate, Purpose};
use crate::grant::builder::Builder;
use crate::model::{Access, Layer, Origin, Source};

const NODE_EXTENSIONS: [&str; 5] = ["js", "mjs", "cjs", "ts", "mts"];
const OTHER_EXTENSIONS: [&str; 12] = [
    "sh", "bash", "zsh", "fish", "py", "rb", "pl", "lua", "php", "jq", "awk", "jar",
];
/// How many entries beside a script are looked at.
const MAX_NEIGHBOURS: usize = 256;
const MAX_SCRIPT_BYTES: u64 = 128 << 10;
/// How far above a script its package may begin.
const MAX_PACKAGE_DEPTH: usize = 3;

/// Whether `file` is code, and not data that may be secret.
pub fn is_program(file: &Path) -> bool {
    is_script(file) || (file.extension().is_none() && access(file, AccessFlags::X_OK).is_ok())
}

fn is_script(file: &Path) -> bool {
    let mut extensions = NODE_EXTENSIONS.iter().chain(&OTHER_EXTENSIONS);
    extensions.any(|extension| has_extension(file, extension))
}

/// The text of `file`, if it is a shell script of the user's. The system's need nothing granted.
pub fn shell_script_in(file: &Resolved) -> Option<String> {
    if file.path.starts_with("/usr") {
        return None;
    }
    let text = String::from_utf8(file.read(MAX_SCRIPT_BYTES).ok()?).ok()?;
    let is_shell = match text.lines().next()?.strip_prefix("#!") {
        Some(line) => line.split_whitespace().any(|word| word.ends_with("sh")),
        None => has_extension(&file.path, "sh") || has_extension(&file.path, "bash"),
    };
    is_shell.then_some(text)
}

impl Builder<'_> {
    /// Grants the program at `path`, which is `file`. Returns the other paths that it needs.
    pub(super) fn grant_named_program(
        &mut self,
        path: &Path,
        file: &Resolved,
        source: &Source,
    ) -> Vec<PathBuf> {
        let was_readable = self.rules.can_read(&file.path);
        self.derive(file, source.clone());
        if !self.rules.can_read(&file.path) {
            return Vec::new();
        }
        let mut needed = Vec::new();
        if let Err(
            ProgramError::NotGranted { needed: closed, .. }
            | ProgramError::BehindPlantedPath { needed: closed, .. },
        ) = self.grant_with_interpreters(path.as_os_str(), path, Path::new("/"))
        {
            needed.push(closed.to_path_buf());
        }
        if !was_readable && self.trust.believes(file) {
            self.grant_package_of(file, source);
            needed.extend(self.grant_neighbours_of(file, source));
        }
        needed
    }

    /// A script in a Node package needs the package's manifest, its modules and its built code.
    fn grant_package_of(&mut self, script: &Resolved, source: &Source) {
        let path = &script.path;
        if !NODE_EXTENSIONS.iter().any(|each| has_extension(path, each)) {
            return;
        }
        if let Some(dir) = path.parent() {
            self.grant_listing(dir, source);
        }
        for part in path.ancestors().take(MAX_PACKAGE_DEPTH) {
            let Some(dir) = part.parent().filter(|dir| !self.blocked.is_home(dir)) else {
                return;
            };
            let manifest = dir.join("package.json");
            if manifest.is_file() {
                self.grant_listing(dir, source);
                for path in [part.to_owned(), manifest, dir.join("node_modules")] {
                    if let Some(found) = Resolved::unless_link(path) {
                        self.derive(&found, source.clone());
                    }
                }
                return;
            }
        }
    }

    /// Grants the scripts beside `script` whose names are in its text, and those that they name in
    /// turn. Returns these, and the other files there that they name.
    fn grant_neighbours_of(&mut self, script: &Resolved, source: &Source) -> Vec<PathBuf> {
        let Some(dir) = script.path.parent().filter(|dir| !self.rules.can_read(dir)) else {
            return Vec::new();
        };
        let entries = files::entries(dir).take(MAX_NEIGHBOURS);
        let mut others: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        others.retain(|other| *other != script.path);
        others.sort();

        let mut needed = Vec::new();
        let mut pending = vec![script.clone()];
        while let Some(script) = pending.pop() {
            let text = script.read(SMALL_FILE).unwrap_or_default();
            let Ok(text) = String::from_utf8(text) else {
                continue;
            };
            for path in others.extract_if(.., |other| is_named_in(&text, other, &script.path)) {
                let Some(other) = self
                    .resolver
                    .existing(&path)
                    .filter(Resolved::is_file_or_dir)
                else {
                    continue;
                };
                needed.push(other.path.clone());
                if other.is_file() && is_script(&path) && is_script(&other.path) {
                    self.derive(&other, source.clone());
                    if self.rules.can_read(&other.path) && self.trust.believes(&other) {
                        pending.push(other);
                    }
                }
            }
        }
        if needed.iter().any(|path| has_extension(path, "py")) {
            self.grant_listing(dir, source);
        }
        needed
    }

    /// Python and Bun list a directory before they import from it.
    fn grant_listing(&mut self, dir: &Path, source: &Source) {
        let Some(target) = self.resolver.existing(dir) else {
            return;
        };
        let candidate = |access| Candidate {
            target: target.clone(),
            access,
            origin: Origin::new(Layer::BuiltIn, source.clone()),
            purpose: Purpose::Derived,
        };
        // Only a directory that could be granted as readable is listed.
        if self.checks().check(&candidate(Access::Read)).is_ok()
            && let Err(refusal) = self.grant(candidate(Access::List))
        {
            tracing::debug!("{refusal}");
        }
    }
}

/// Whether the `text` of `script` names `other`. An import leaves out the extension.
fn is_named_in(text: &str, other: &Path, script: &Path) -> bool {
    if other.extension().is_some() && has_word(text, other.file_name()) {
        return true;
    }
    let may_be_module = other.extension().is_none() || other.extension() == script.extension();
    let is_import = |line: &&str| line.contains("import ") || line.contains("require");
    let mut imports = text.lines().filter(is_import);
    may_be_module && imports.any(|line| has_word(line, other.file_stem()))
}

/// A guard often names dotfiles in order to refuse them, so those do not count.
fn has_word(text: &str, name: Option<&OsStr>) -> bool {
    let is_in_word = |each: char| each.is_alphanumeric() || each == '_' || each == '-';
    let name = name.and_then(OsStr::to_str);
    let Some(name) = name.filter(|name| !name.starts_with('.')) else {
        return false;
    };
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word)
    })
}
