//! Finding the files that decide what git runs, from a work tree or a git directory.
//!
//! A command may have made any of them. So the survey visits each directory once, pays for each
//! step from a budget, and lists whatever it could not examine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::config::{self, Setting};
use super::contents::is_git_dir;
use super::named::{Named, expand, named_by};
use super::pointers::{self, GITDIR_PREFIX, is_linked_git_dir};
use crate::base::examine::{self, Budget, Examined, Obstacle, Unexamined};
use crate::base::files::SMALL_FILE;
use crate::base::resolve::{FileKind, Resolved};

/// How deeply includes may nest, which is git's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
/// How many directories, pointers and submodules may lie between two git directories.
const MAX_DEPTH: usize = 32;
/// The budget for one repository, with its submodules and worktrees. An entry or a named path costs
/// one step.
const MAX_STEPS: usize = 20_000;
/// The budget for all repositories together.
const MAX_STEPS_IN_ALL: usize = 150_000;
const STEPS_FOR_GIT_DIR: usize = 8;
const BYTES_FOR_ONE_STEP: usize = 256;
const SETTINGS_FOR_ONE_STEP: usize = 2;

#[derive(Default)]
pub struct GitFiles {
    /// These decide what git runs, whether or not they exist.
    pub run_later: BTreeSet<PathBuf>,
    /// Files that a configured command names, and that ordinary work may change.
    pub scripts: BTreeSet<PathBuf>,
    /// Those of `run_later` that belong to one work tree, which may track them.
    pub in_work_trees: BTreeSet<PathBuf>,
    pub linked_worktrees: Vec<LinkedWorktree>,
    /// These hold what git itself would write.
    pub pointers: BTreeSet<PathBuf>,
    /// The resolved git directories that have a history of their own.
    pub repositories: BTreeSet<PathBuf>,
    /// Each comes after the one that includes it.
    pub configs: Vec<ConfigFile>,
    pub unexamined: Vec<Unexamined>,
}

pub struct ConfigFile {
    pub found: Resolved,
    /// An index into [`GitFiles::configs`].
    pub included_by: Option<usize>,
    pub settings: Vec<Setting>,
}

pub struct LinkedWorktree {
    /// Its directory in the repository's `worktrees`, with its index, HEAD and reflog.
    pub record: PathBuf,
    /// Where the record says that the work tree is. It need not exist.
    pub tree: Option<PathBuf>,
    /// The work tree still has the `.git` that the record names.
    pub exists: bool,
}

/// How a work tree leads to its git directory.
pub struct DotGit {
    /// The `.git` itself, which is the git directory or a file that names it.
    pub entry: Resolved,
    pub git_dir: Resolved,
}

type Names = BTreeSet<Named>;

pub struct Survey {
    pub found: GitFiles,
    home: Option<PathBuf>,
    budget: Budget,
    budget_in_all: Budget,
    /// Where the present budget was started.
    start: PathBuf,
    /// What the user's and the system's configuration name, which applies in every repository.
    shared: Names,
    /// What the configuration of each git directory names.
    opened: BTreeMap<PathBuf, Names>,
    listed: BTreeSet<PathBuf>,
}

impl Survey {
    /// Starts by reading the `shared_configs`, which belong to no repository.
    pub fn new(home: Option<&Path>, shared_configs: &[PathBuf]) -> Self {
        let mut survey = Self {
            found: GitFiles::default(),
            home: home.map(Path::to_owned),
            budget: Budget::of(MAX_STEPS),
            budget_in_all: Budget::of(MAX_STEPS_IN_ALL),
            start: PathBuf::new(),
            shared: Names::new(),
            opened: BTreeMap::new(),
            listed: BTreeSet::new(),
        };
        let mut shared = Names::new();
        for file in shared_configs {
            survey.start_at(file);
            survey.read_config(file, None, &mut shared);
        }
        survey.shared = shared.clone();
        for named in &shared {
            if let Named::Hooks(path) | Named::Word(path) = named
                && path.is_absolute()
            {
                survey.note(named, Path::new("/"));
            }
        }
        survey
    }

    /// Surveys the repository that `tree/.git` is or names, if there is one.
    pub fn work_tree(&mut self, tree: &Path) -> Option<DotGit> {
        let path = tree.join(".git");
        self.start_at(&path);
        let entry = self.examined(examine::target(&path))?;
        let git_dir = if entry.is_dir() {
            entry.clone()
        } else {
            self.found.run_later.insert(path);
            // Git reads a relative path from the work tree, even if `.git` is a link.
            self.examined(pointers::follow(&entry.path, GITDIR_PREFIX, tree))?
        };
        self.found.pointers.extend(git_dir.links.iter().cloned());
        self.visit(&git_dir.path, Some(tree), 0);
        Some(DotGit { entry, git_dir })
    }

    /// Surveys `dir` as a git directory, whatever it is called.
    pub fn git_dir(&mut self, dir: &Path, tree: Option<&Path>) {
        self.start_at(dir);
        if let Some(found) = self.examined(examine::target(dir)) {
            self.visit(&found.path, tree, 0);
        }
    }

    /// Whether resolved `dir` has been surveyed as a git directory.
    pub fn has_visited(&self, dir: &Path) -> bool {
        self.opened.contains_key(dir)
    }

    fn start_at(&mut self, path: &Path) {
        self.budget = Budget::of(MAX_STEPS);
        self.start = path.to_owned();
    }

    fn visit(&mut self, git_dir: &Path, tree: Option<&Path>, depth: usize) {
        if !self.pay(1) {
            return;
        }
        let mut names = self.open(git_dir, depth);
        names.extend(self.shared.iter().cloned());
        if !self.pay(names.len()) {
            return;
        }

        let mut trees = Vec::from_iter(tree.map(Path::to_owned));
        for named in &names {
            if let Named::WorkTree(path) = named
                && let Some(tree) = self.examined(examine::target(&git_dir.join(path)))
            {
                let dot_git = tree.path.join(".git");
                if !dot_git.is_dir() {
                    self.found.run_later.insert(dot_git);
                }
                trees.push(tree.path);
            }
        }
        if trees.is_empty() {
            // A bare repository runs its hooks in its git directory.
            trees.push(git_dir.to_owned());
        }
        for tree in &trees {
            if !self.pay(names.len()) {
                return;
            }
            for named in &names {
                self.note(named, tree);
            }
        }
    }

    fn note(&mut self, named: &Named, tree: &Path) {
        match named {
            Named::Hooks(dir) => {
                self.found.run_later.insert(tree.join(dir));
                let is_for_all = dir.is_absolute() && self.shared.contains(named);
                if !is_for_all {
                    self.found.in_work_trees.insert(tree.join(dir));
                }
            }
            Named::Word(word) if tree.join(word).is_file() => {
                self.found.scripts.insert(tree.join(word));
            }
            _ => {}
        }
    }

    /// Notes the files of `git_dir`, visits the git directories in it, and returns what its
    /// configuration names.
    fn open(&mut self, git_dir: &Path, depth: usize) -> Names {
        if let Some(names) = self.opened.get(git_dir) {
            return names.clone();
        }
        let mut names = Names::new();
        if !self.may_descend(git_dir, depth) || !self.pay(STEPS_FOR_GIT_DIR) {
            return names;
        }
        self.opened.insert(git_dir.to_owned(), Names::new());

        let commondir = git_dir.join("commondir");
        if let Some(common) = self.examined(pointers::follow(&commondir, "", git_dir)) {
            names = self.open(&common.path, depth + 1);
            // Each worktree has its own.
            names.retain(|named| !matches!(named, Named::WorkTree(_)));
        }
        if is_linked_git_dir(git_dir) {
            self.found.pointers.insert(commondir);
        } else {
            self.found.run_later.insert(commondir);
            self.found.run_later.insert(git_dir.join("hooks"));
            self.found.repositories.insert(git_dir.to_owned());
            self.read_config(&git_dir.join("config"), None, &mut names);
        }
        self.read_config(&git_dir.join("config.worktree"), None, &mut names);
        self.opened.insert(git_dir.to_owned(), names.clone());

        for worktree in self.dirs_in(&git_dir.join("worktrees")) {
            self.visit_linked_worktree(&worktree, depth + 1);
        }
        self.visit_modules(&git_dir.join("modules"), depth + 1);
        names
    }

    fn visit_linked_worktree(&mut self, git_dir: &Path, depth: usize) {
        let back_pointer = git_dir.join("gitdir");
        let named = self.examined(pointers::place_named_by(&back_pointer, "", git_dir));
        self.found.linked_worktrees.push(LinkedWorktree {
            record: git_dir.to_owned(),
            tree: named
                .as_ref()
                .and_then(|file| file.path.parent().map(Path::to_owned)),
            exists: named.as_ref().is_some_and(Resolved::is_file),
        });
        let dot_git = named.filter(Resolved::is_file).map(|file| file.path);
        self.visit(git_dir, dot_git.as_deref().and_then(Path::parent), depth);
        self.found.pointers.insert(back_pointer);
        self.found.pointers.extend(dot_git);
    }

    /// A submodule's name may have slashes, so its git directory can lie at any depth.
    fn visit_modules(&mut self, dir: &Path, depth: usize) {
        for module in self.dirs_in(dir) {
            // Removing HEAD does not take the protection from a submodule's configuration.
            if is_git_dir(&module) || module.join("config").is_file() {
                self.visit(&module, None, depth);
            } else if self.may_descend(&module, depth) {
                self.visit_modules(&module, depth + 1);
            }
        }
    }

    /// The resolved directories in `dir`. There are none if it has been listed before.
    fn dirs_in(&mut self, dir: &Path) -> Vec<PathBuf> {
        let mut dirs = Vec::new();
        let Some(dir) = self.examined(examine::target(dir)) else {
            return dirs;
        };
        if !self.listed.insert(dir.path.clone()) || !self.pay(1) {
            return dirs;
        }
        let entries = examine::entries(&dir.path, &Budget::of(MAX_STEPS)).map(Some);
        let entries = self.examined(entries).unwrap_or_default();
        if !self.pay(entries.len()) {
            return dirs;
        }
        for entry in entries {
            let found = self.examined(examine::target(&entry.path));
            dirs.extend(found.filter(Resolved::is_dir).map(|dir| dir.path));
        }
        dirs
    }

    /// Adds to `names` what `file` and its includes name.
    fn read_config(&mut self, file: &Path, included_by: Option<usize>, names: &mut Names) {
        self.found.run_later.insert(file.to_owned());
        let Some(found) = self.examined(examine::target(file)) else {
            return;
        };
        // /dev/null is a usual way to have no configuration, and git cannot read a directory.
        if matches!(found.kind(), Some(FileKind::CharDevice | FileKind::Dir)) {
            return;
        }
        if self.include_depth(included_by) > MAX_INCLUDE_DEPTH {
            let limit = MAX_INCLUDE_DEPTH;
            self.give_up(Unexamined::new(file, Obstacle::TooDeep { limit }));
            return;
        }
        if !self.pay(1) {
            return;
        }
        let Some(text) = self.examined(examine::outcome(file, found.read(SMALL_FILE))) else {
            return;
        };
        if !self.pay(text.len() / BYTES_FOR_ONE_STEP) {
            return;
        }

        let settings = config::parse(&text);
        if !self.pay(settings.len() / SETTINGS_FOR_ONE_STEP) {
            return;
        }
        let named_here: Vec<_> = settings.iter().flat_map(named_by).collect();
        let index = self.found.configs.len();
        self.found.configs.push(ConfigFile {
            found,
            included_by,
            settings,
        });
        if !self.pay(named_here.len()) {
            return;
        }
        for mut named in named_here {
            let path = named.path_mut();
            *path = expand(path.as_os_str(), self.home.as_deref());
            if let Named::Include(path) = &mut named {
                *path = file.parent().unwrap_or(file).join(&path);
            }
            let is_new = names.insert(named.clone());
            if is_new && let Named::Include(included) = named {
                self.read_config(&included, Some(index), names);
            }
        }
    }

    fn include_depth(&self, included_by: Option<usize>) -> usize {
        let parent = |&index: &usize| self.found.configs[index].included_by;
        std::iter::successors(included_by, parent).count()
    }

    fn may_descend(&mut self, dir: &Path, depth: usize) -> bool {
        if depth > MAX_DEPTH {
            let limit = MAX_DEPTH;
            self.give_up(Unexamined::new(dir, Obstacle::TooDeep { limit }));
        }
        depth <= MAX_DEPTH
    }

    /// Whether the budget has `steps` left.
    fn pay(&mut self, steps: usize) -> bool {
        let paid = self.budget_in_all.spend_many(steps, &self.start);
        let paid = paid.and_then(|()| self.budget.spend_many(steps, &self.start));
        self.examined(paid.map(Some)).is_some()
    }

    fn examined<T>(&mut self, outcome: Examined<T>) -> Option<T> {
        outcome.unwrap_or_else(|unexamined| {
            self.give_up(unexamined);
            None
        })
    }

    fn give_up(&mut self, mut unexamined: Unexamined) {
        if matches!(unexamined.obstacle, Obstacle::TooMany { .. }) {
            // The place where the budget ran out need not be the one that used it up.
            unexamined.path = self.start.as_path().into();
            // Listing has a budget of its own, which must not be had again for each repository.
            let _ = self.budget_in_all.spend_many(MAX_STEPS, &self.start);
        }
        let last = self.found.unexamined.last();
        if last.is_none_or(|last| last.path != unexamined.path) {
            self.found.unexamined.push(unexamined);
        }
    }
}
