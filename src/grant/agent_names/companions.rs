//! Granting a program that an agent's settings name, with the code that it loads. The rest of its
//! directory stays closed, since that may be anything from `~/.config` to a project with its keys.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::base::files::{self, SMALL_FILE};
use crate::base::paths::has_extension;
use crate::base::pattern::fits_any_in_either_case;
use crate::base::resolve::Resolved;
use crate::base::secrets::{holds_secret, variable_is_secret};
use crate::base::shell_script::{Assignment, Script, unquoted};
use crate::base::text::show;
use crate::grant::ProgramError;
use crate::grant::admit::{Candidate, Purpose};
use crate::grant::builder::Builder;
use crate::model::{Access, Layer, Origin, Source};

const NODE_EXTENSIONS: [&str; 5] = ["js", "mjs", "cjs", "ts", "mts"];
const OTHER_EXTENSIONS: [&str; 12] = [
    "sh", "bash", "zsh", "fish", "py", "rb", "pl", "lua", "php", "jq", "awk", "jar",
];
const SECRET_NAMES: [&str; 7] = [
    ".env*",
    "secret.*",
    "*secrets.*",
    "*token.*",
    "*tokens.*",
    "*credentials.*",
    "*keys.*",
];
/// The subdirectories of a Node package that hold only its code.
const CODE_DIRS: [&str; 6] = ["bin", "build", "dist", "lib", "out", "src"];
/// How many entries beside a script are looked at.
const MAX_NEIGHBOURS: usize = 256;
const MAX_SCRIPT_BYTES: u64 = 128 << 10;
/// How far above a script its package may begin.
const MAX_PACKAGE_DEPTH: usize = 3;

/// Whether `file` is code, and not data that may be secret.
pub fn is_program(file: &Path) -> bool {
    is_script(file) || (file.extension().is_none() && access(file, AccessFlags::X_OK).is_ok())
}

pub fn is_script(file: &Path) -> bool {
    let mut extensions = NODE_EXTENSIONS.iter().chain(&OTHER_EXTENSIONS);
    extensions.any(|extension| has_extension(file, extension))
}

pub struct ScriptText {
    pub text: String,
    pub is_shell: bool,
}

impl ScriptText {
    /// `None` unless `file` is a short script of the user's. The system's need nothing granted.
    pub fn of(file: &Resolved) -> Option<Self> {
        if file.path.starts_with("/usr") {
            return None;
        }
        let text = String::from_utf8_lossy(&file.read(MAX_SCRIPT_BYTES).ok()?).into_owned();
        let is_shell = match text.lines().next()?.strip_prefix("#!") {
            Some(line) => line.split_whitespace().any(|word| word.ends_with("sh")),
            None if is_script(&file.path) => file.path.to_string_lossy().ends_with("sh"),
            None => return None,
        };
        Some(Self { text, is_shell })
    }

    pub fn holds_secret(&self) -> bool {
        let sets_secret = |assignment: &Assignment| {
            let value = unquoted(&assignment.values.concat());
            !value.contains(['$', '`']) && variable_is_secret(assignment.name, &value)
        };
        let commands = if self.is_shell {
            Script::parse(&self.text).commands
        } else {
            Vec::new()
        };
        self.text.lines().any(holds_secret)
            || commands
                .iter()
                .any(|command| command.assignments().iter().any(sets_secret))
    }
}

/// Whether a script that only another one names must stay closed.
pub fn may_be_secret(script: &Resolved) -> bool {
    let name = script.path.file_name().unwrap_or_default();
    fits_any_in_either_case(&SECRET_NAMES, name)
        || ScriptText::of(script).is_some_and(|text| text.holds_secret())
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
        if !was_readable && ScriptText::of(file).is_some_and(|text| text.holds_secret()) {
            self.notices.push(format!(
                "{} seems to hold a secret, and is readable because the agent's settings run it",
                show(&file.path)
            ));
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
                let is_code = CODE_DIRS.iter().any(|name| part.ends_with(name))
                    && !part.join(".env").exists();
                let code = is_code.then(|| part.to_owned());
                for path in code.into_iter().chain([manifest, dir.join("node_modules")]) {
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
                if other.is_file()
                    && is_script(&path)
                    && is_script(&other.path)
                    && !may_be_secret(&other)
                {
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
