//! Copies of settings that variables lead to, for a host without mounts.
//!
//! A variable that names a directory, such as `XDG_CONFIG_HOME`, gets a likeness of that directory,
//! in which everything but the copies is a link to the real entry.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::listed::CONFIG_HOME;
use super::{Include, Route, SettingsFile};
use crate::base::files;
use crate::base::resolve::Resolved;
use crate::grant::{Grant, Inputs};
use crate::policy::schema::settings::Syntax;
use crate::state::{Content, PrivateDir, SetupStep};

/// How many entries of one directory get a link.
const MAX_LINKS: usize = 2000;

#[derive(Default)]
pub struct StandIns {
    /// The directory that holds them all, which the command is to read.
    pub dir: Option<Resolved>,
    pub steps: Vec<SetupStep>,
    pub variables: BTreeMap<OsString, OsString>,
    layout: Layout,
}

/// Where the copies go. Paths are from the directory that holds them all.
#[derive(Default)]
struct Layout {
    /// The indexes of the files that each copy is made of, in order.
    copies: BTreeMap<PathBuf, Vec<usize>>,
    /// A copy of each file that has one.
    copy_of: BTreeMap<usize, PathBuf>,
    variables: BTreeMap<String, PathBuf>,
    /// The real directory of which each directory is a likeness.
    likenesses: BTreeMap<PathBuf, PathBuf>,
    /// The files that a tool finds under its `fallback` name.
    fallbacks: BTreeSet<usize>,
}

impl StandIns {
    pub fn plan(inputs: &Inputs, files: &[SettingsFile], grant: &Grant) -> Self {
        let mut layout = Layout::default();
        layout.place_by_variables(files, &grant.settings.fixed_variables);
        layout.place_fallbacks(files, inputs);
        layout.place_includes(files);
        if layout.copies.is_empty() {
            return Self::default();
        }
        let Some(given) = inputs.store.place_given(layout.identity(files)) else {
            return Self::default();
        };
        let dir = given.dir;

        let mut steps = layout.links(&dir, grant);
        let writable = layout.writable_copies(files, inputs, &dir);
        let path_of = |name: &PathBuf| {
            writable
                .get(name)
                .cloned()
                .unwrap_or_else(|| dir.join(name))
        };
        for (name, indexes) in &layout.copies {
            let parts = indexes
                .iter()
                .map(|&index| layout.text_of(&files[index], &dir));
            steps.push(SetupStep {
                path: path_of(name),
                content: Content::File(parts.collect::<Vec<_>>().join(&b'\n')),
            });
        }
        let mut variables = BTreeMap::new();
        for (variable, name) in &layout.variables {
            variables.insert(variable.into(), path_of(name).into());
        }
        let holds_any = layout.copies.len() > writable.len();
        Self {
            dir: holds_any.then(|| Resolved::unchecked(dir)),
            steps,
            variables,
            layout,
        }
    }

    /// Whether a tool that comes by `route` gets a copy of the file with this index.
    pub fn serves(&self, index: usize, route: &Route) -> bool {
        let layout = &self.layout;
        match route {
            Route::Copied => true,
            Route::Fixed => layout.fallbacks.contains(&index),
            Route::IncludedBy(other) => {
                layout.copy_of.contains_key(other) && layout.copy_of.contains_key(&index)
            }
            Route::File { variable } | Route::Dir { variable, .. } => {
                layout.variables.contains_key(variable)
            }
        }
    }
}

impl Layout {
    fn add_copy(&mut self, name: PathBuf, index: usize) {
        self.copy_of.entry(index).or_insert_with(|| name.clone());
        let indexes = self.copies.entry(name).or_default();
        if !indexes.contains(&index) {
            indexes.push(index);
        }
    }

    /// Files that one variable stands for are joined, as git's two global files are.
    fn place_by_variables(&mut self, files: &[SettingsFile], fixed: &BTreeSet<String>) {
        for (index, file) in files.iter().enumerate() {
            for each in &file.uses {
                match &each.route {
                    Route::File { variable } if !fixed.contains(variable) => {
                        let own_name = file.found.path.file_name().unwrap_or_default();
                        let name = self.variables.entry(variable.clone());
                        let name = name.or_insert(dir_for(variable).join(own_name)).clone();
                        self.add_copy(name, index);
                    }
                    Route::Dir {
                        variable,
                        dir,
                        name,
                    } => self.add_in_dir(variable, dir, name, index),
                    _ => {}
                }
            }
        }
    }

    fn add_in_dir(&mut self, variable: &str, dir: &Path, name: &Path, index: usize) {
        let top = dir_for(variable);
        for above in name.ancestors().skip(1) {
            self.likenesses.insert(top.join(above), dir.join(above));
        }
        self.add_copy(top.join(name), index);
        self.variables.insert(variable.to_owned(), top);
    }

    fn place_fallbacks(&mut self, files: &[SettingsFile], inputs: &Inputs) {
        let Some(dir) = inputs.caller.xdg_base(CONFIG_HOME, ".config") else {
            return;
        };
        if inputs.policy.ceiling.forbids_variable(CONFIG_HOME.as_ref()) {
            return;
        }
        for (index, file) in files.iter().enumerate() {
            let mut direct = file.uses.iter().filter(|each| each.route == Route::Fixed);
            if let Some(each) = direct.next()
                && let Some(name) = &inputs.policy.settings[each.tool].table.fallback
                && !dir.join(&name.value).exists()
                && !self
                    .copies
                    .contains_key(&dir_for(CONFIG_HOME).join(&name.value))
            {
                self.add_in_dir(CONFIG_HOME, &dir, Path::new(&name.value), index);
                self.fallbacks.insert(index);
            }
        }
    }

    /// A script may look for others beside itself, so it is moved only if it holds a secret.
    fn place_includes(&mut self, files: &[SettingsFile]) {
        let mut pending = Vec::from_iter(self.copy_of.keys().copied());
        while let Some(including) = pending.pop() {
            for index in files[including]
                .includes
                .iter()
                .filter_map(|each| each.file)
            {
                let file = &files[index];
                let must_move = file.contents.had_secret || file.contents.syntax == Syntax::Git;
                if must_move && !self.copy_of.contains_key(&index) {
                    let own_name = file.found.path.file_name().unwrap_or_default();
                    self.add_copy(Path::new(&index.to_string()).join(own_name), index);
                    pending.push(index);
                }
            }
        }
    }

    /// Where the copies go that their tools may write. Every launch writes them anew if they differ.
    fn writable_copies(
        &self,
        files: &[SettingsFile],
        inputs: &Inputs,
        dir: &Path,
    ) -> BTreeMap<PathBuf, PathBuf> {
        // Launches with different settings may run at the same time.
        let own = Path::new("settings").join(dir.file_name().unwrap_or_default());
        let mut paths = BTreeMap::new();
        for each in files.iter().flat_map(|file| &file.uses) {
            if let Route::File { variable } = &each.route
                && inputs.policy.settings[each.tool].table.writable
                && let Some(name) = self.variables.get(variable)
                && let Some(state) = inputs.store.private_dir(PrivateDir::State)
            {
                paths.insert(name.clone(), state.join(&own).join(dir_for(variable)));
            }
        }
        paths
    }

    /// All that decides what the directory holds, apart from its links.
    fn identity(&self, files: &[SettingsFile]) -> Vec<(PathBuf, Vec<u8>)> {
        let mut parts = Vec::new();
        for (name, indexes) in &self.copies {
            for file in indexes.iter().map(|&index| &files[index]) {
                parts.push((name.clone(), self.text_of(file, Path::new("/"))));
            }
        }
        for (name, real) in &self.likenesses {
            parts.push((name.clone(), real.as_os_str().as_bytes().to_vec()));
        }
        parts
    }

    /// The copy of `file`, in which each include leads to a copy too, or at least where it did.
    fn text_of(&self, file: &SettingsFile, dir: &Path) -> Vec<u8> {
        let contents = &file.contents;
        let mut bytes = Vec::new();
        let mut start = 0;
        for include in &file.includes {
            if let Some(path) = self.new_path_of(include, dir)
                && let Some(before) = contents.text.get(start..include.span.start)
            {
                let old = &contents.text[include.span.clone()];
                bytes.extend(contents.encoding.encode(before));
                bytes.extend(quoted(&path, old, contents.syntax));
                start = include.span.end;
            }
        }
        bytes.extend(contents.encoding.encode(&contents.text[start..]));
        match contents.syntax {
            // Git takes a byte order mark only at the start of a file, and two may be joined.
            Syntax::Git => crate::base::text::without_bom(&bytes).to_vec(),
            _ => bytes,
        }
    }

    fn new_path_of(&self, include: &Include, dir: &Path) -> Option<PathBuf> {
        match include.file.and_then(|index| self.copy_of.get(&index)) {
            Some(name) => Some(dir.join(name)),
            None => include.is_relative.then(|| include.path.clone()),
        }
    }

    /// The links that the likenesses still lack. An earlier launch has usually made them all.
    fn links(&self, dir: &Path, grant: &Grant) -> Vec<SetupStep> {
        let mut steps = Vec::new();
        for (likeness, real) in &self.likenesses {
            let mut names = names_in(real);
            // The launch itself makes some of the directories that it grants.
            for rule in grant.rules.iter().filter(|rule| !rule.target().exists()) {
                let beneath = rule.path().strip_prefix(real).ok();
                names.extend(
                    beneath
                        .and_then(|path| path.iter().next())
                        .map(OsString::from),
                );
            }
            for name in names.difference(&names_in(&dir.join(likeness))) {
                let path = likeness.join(name);
                if !self.copies.contains_key(&path) && !self.likenesses.contains_key(&path) {
                    steps.push(SetupStep {
                        path: dir.join(path),
                        content: Content::Link(real.join(name)),
                    });
                }
            }
        }
        steps
    }
}

/// A variable's name may hold anything, and must not lead out of the directory.
fn dir_for(variable: &str) -> PathBuf {
    variable.replace(['/', '.'], "_").into()
}

fn names_in(dir: &Path) -> BTreeSet<OsString> {
    let entries = files::entries(dir).take(MAX_LINKS);
    entries.map(|entry| entry.file_name()).collect()
}

/// `path` as it must be written in place of `old`.
fn quoted(path: &Path, old: &str, syntax: Syntax) -> Vec<u8> {
    let (start, end) = match syntax {
        Syntax::Git => (" \"", "\"\n"),
        Syntax::Shell => ("'", "'"),
        _ if old.starts_with(['"', '\'']) => ("\"", "\""),
        _ => return path.as_os_str().as_bytes().to_vec(),
    };
    let mut text = Vec::from(start);
    for &byte in path.as_os_str().as_bytes() {
        match (byte, syntax) {
            (b'\'', Syntax::Shell) => text.extend(br"'\''"),
            (_, Syntax::Shell) => text.push(byte),
            (b'"' | b'\\', _) => text.extend([b'\\', byte]),
            (b'\n', _) => text.extend(br"\n"),
            _ => text.push(byte),
        }
    }
    text.extend(end.as_bytes());
    text
}
