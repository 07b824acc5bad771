//! What git needs beyond the workspace, and which of its files would run later.
//!
//! The command can write any file in a repository, so none is believed by itself: a git directory
//! is granted only if it points back at the work tree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::builder::Builder;
use super::git_files;
use crate::previous::caller::path_var;
use crate::previous::error::Result;
use crate::previous::fs::{self, Resolved};
use crate::previous::policy::{Layer, Origin, Source};
use crate::previous::text::show;

/// Git's own limit on nested includes.
const MAX_DEPTH: usize = 10;
/// How many entries of a directory are looked at for repositories.
const MAX_SIBLINGS: usize = 256;
/// Settings that name a file that git reads.
const READS: &str = "core.excludesfile core.attributesfile core.hookspath commit.template init.templatedir \
    gpg.allowedsignersfile http.sslcainfo";

/// Git's files that need protecting.
#[derive(Default)]
pub struct Sensitive {
    /// They decide what runs, so a change is worth a review.
    pub run: Vec<PathBuf>,
    /// Pointers that hold what git itself would write.
    pub pointers: Vec<PathBuf>,
    /// `core.hooksPath` outside any repository, which applies in each one.
    global_hooks: Vec<PathBuf>,
}

pub fn grant(grant: &mut Builder, workspace: Option<&Resolved>) -> Result<Sensitive> {
    let mut found = Sensitive::default();
    let home = grant.caller.home.as_deref();
    let xdg = path_var("XDG_CONFIG_HOME")
        .or_else(|| Some(home?.join(".config")))
        .map(|dir| dir.join("git"));
    let in_xdg = |name| xdg.as_ref().map(|dir| dir.join(name));
    let system = path_var("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into());
    for file in [
        Some(system),
        home.map(|home| home.join(".gitconfig")),
        in_xdg("config"),
        path_var("GIT_CONFIG_GLOBAL"),
    ] {
        file.into_iter()
            .for_each(|file| found.config(grant, &file, None, true, 0));
    }
    for file in ["ignore", "attributes"]
        .into_iter()
        .filter_map(|name| fs::existing(&in_xdg(name)?))
    {
        grant.derive(&file, Source::Git);
    }

    let mut trees = grant.roots.clone();
    if let Some(workspace) = workspace {
        trees.extend(grant.read_only.then(|| workspace.path.clone()));
        trees.extend(enclosing(grant, &workspace.path)?);
    }
    for tree in trees {
        let Some(dot_git) = fs::existing(&tree.join(".git")) else {
            found.run.extend(
                [".git/config", ".git/hooks", ".git/commondir"].map(|name| tree.join(name)),
            );
            // It may be a directory of repositories. Deeper ones are left to `review`.
            let entries = std::fs::read_dir(&tree)
                .into_iter()
                .flatten()
                .flatten()
                .take(MAX_SIBLINGS);
            for inner in entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path())
            {
                if let Some(dir) = super::carve::plain(inner.join(".git")).filter(Resolved::is_dir)
                {
                    found.repository(grant, &dir.path, Some(&inner), 0);
                }
            }
            continue;
        };
        if !dot_git.is_dir() || !dot_git.links.is_empty() {
            found.run.extend(
                dot_git
                    .links
                    .first()
                    .cloned()
                    .or(Some(dot_git.path.clone()))
                    .filter(|_| !dot_git.is_dir()),
            );
        }
        let dir = if dot_git.is_dir() {
            Some(dot_git)
        } else {
            follow(&dot_git.path, "gitdir: ")
        };
        let Some(dir) = dir else { continue };
        let common = owner(&dir.path, &tree);
        match &common {
            _ if grant.rules.can_read(&dir.path)
                && common.as_ref().is_none_or(|common| grant.rules.can_write(&common.path)) => {}
            Some(common) => {
                if let Err(why) = grant.work_in(common, &Origin::new(Layer::Flag, Source::Git)) {
                    grant.notices.push(why.to_string());
                }
            }
            None => grant.notices.push(format!(
                "{}/.git names {}, which does not point back and is not granted; add --write for it if it is yours",
                show(&tree),
                show(&dir.path),
            )),
        }
        found.pointers.extend(dir.links.iter().cloned());
        found.repository(grant, &common.unwrap_or(dir).path, Some(&tree), 0);
    }
    Ok(found)
}

/// The repository that the workspace is a subdirectory of, once policy has allowed granting it.
fn enclosing(grant: &mut Builder, workspace: &Path) -> Result<Option<PathBuf>> {
    let usable = |dir: &&Path| !grant.blocked.is_home(dir) && !grant.blocked.is_listed(dir);
    let top = workspace
        .ancestors()
        .take_while(usable)
        .find(|dir| grant.history.is_top(dir));
    let Some(top) = top.filter(|top| *top != workspace).and_then(fs::existing) else {
        return Ok(None);
    };
    if grant.policy.repository {
        grant.work_in(&top, &Origin::flag("--policy repo"))?;
        return Ok(Some(top.path));
    }
    if !grant.rules.can_read(&top.path) {
        let top = show(&top.path);
        grant.notices.push(format!(
            "the repository at {top} is not granted; add --policy repo to use git"
        ));
    }
    Ok(None)
}

fn read(file: &Path) -> Vec<u8> {
    fs::read_small(file, 1 << 20).unwrap_or_default()
}

fn follow(file: &Path, prefix: &str) -> Option<Resolved> {
    fs::existing(
        &file
            .parent()?
            .join(git_files::pointer(&read(file), prefix)?),
    )
}

/// The work tree that a submodule's git directory says it has.
fn work_tree(dir: &Path) -> Option<PathBuf> {
    let settings = git_files::config(&read(&dir.join("config")));
    let (_, tree) = settings.iter().rfind(|(key, _)| key == "core.worktree")?;
    Some(fs::existing(&dir.join(tree))?.path)
}

/// The repository behind git directory `dir`, if `dir` says that `tree` is its work tree.
fn owner(dir: &Path, tree: &Path) -> Option<Resolved> {
    let common = match follow(&dir.join("commondir"), "") {
        Some(common) => {
            let back = follow(&dir.join("gitdir"), "")?;
            let placed = dir.parent()? == common.path.join("worktrees");
            (placed
                && back.links.iter().all(|link| !link.ends_with(".git"))
                && back.path == tree.join(".git"))
            .then_some(common)?
        }
        None => {
            fs::existing(dir).filter(|_| work_tree(dir).is_some_and(|claimed| claimed == tree))?
        }
    };
    (common.path.join("HEAD").is_file() && common.path.join("objects").is_dir()).then_some(common)
}

impl Sensitive {
    fn repository(&mut self, grant: &mut Builder, dir: &Path, tree: Option<&Path>, depth: usize) {
        self.run
            .extend(["hooks", "commondir"].map(|name| dir.join(name)));
        self.run.extend(
            tree.iter()
                .flat_map(|tree| self.global_hooks.iter().map(|hooks| tree.join(hooks))),
        );
        for name in ["config", "config.worktree"] {
            self.config(grant, &dir.join(name), tree, false, 0);
        }
        for linked in fs::children(&dir.join("worktrees")) {
            self.config(grant, &linked.join("config.worktree"), tree, false, 0);
            let usual = git_files::has_usual_commondir(&linked);
            if usual {
                &mut self.pointers
            } else {
                &mut self.run
            }
            .push(linked.join("commondir"));
            self.pointers.push(linked.join("gitdir"));
            self.pointers.extend(
                follow(&linked.join("gitdir"), "")
                    .filter(Resolved::is_file)
                    .map(|file| file.path),
            );
            self.modules(grant, &linked.join("modules"), depth);
        }
        self.modules(grant, &dir.join("modules"), depth);
    }

    /// A submodule's name may have slashes, so its git directory can lie at any depth.
    fn modules(&mut self, grant: &mut Builder, dir: &Path, depth: usize) {
        for module in fs::children(dir)
            .into_iter()
            .filter(|module| depth < MAX_DEPTH && !module.is_symlink())
        {
            if module.join("HEAD").is_file() {
                let tree = work_tree(&module);
                self.run.extend(
                    tree.iter()
                        .map(|tree| tree.join(".git"))
                        .filter(|pointer| !pointer.is_dir()),
                );
                self.repository(grant, &module, tree.as_deref(), depth + 1);
            } else {
                self.modules(grant, &module, depth + 1);
            }
        }
    }

    /// Notes a config file and what it names. Only the user's own, which the command cannot have
    /// written, are `trusted` to make anything readable.
    fn config(
        &mut self,
        grant: &mut Builder,
        file: &Path,
        tree: Option<&Path>,
        trusted: bool,
        depth: usize,
    ) {
        if depth > MAX_DEPTH || (depth > 0 && self.run.iter().any(|seen| seen == file)) {
            return;
        }
        self.run.push(file.to_owned());
        let Some(found) = fs::existing(file).filter(Resolved::is_file) else {
            return;
        };
        let text = read(&found.path);
        let settings = git_files::config(&text);
        if trusted && (depth == 0 || !settings.is_empty() || text.trim_ascii().is_empty()) {
            grant.derive(&found, Source::Git);
        }
        if depth > 0 && !grant.rules.can_read(&found.path) && !found.path.starts_with("/etc") {
            grant.notices.push(format!(
                "git's configuration includes {0}; add --read {0}",
                show(&found.path)
            ));
        }
        let trusted = trusted && !grant.rules.controls(&found);
        for (key, value) in settings
            .into_iter()
            .filter(|(_, value)| *value != OsString::new())
        {
            let Ok(path) = grant.caller.expand(value.as_ref()) else {
                continue;
            };
            match (key.as_str(), tree) {
                ("include.path" | "includeif.path", _) => {
                    self.config(
                        grant,
                        &file.parent().unwrap_or(file).join(&path),
                        tree,
                        trusted,
                        depth + 1,
                    );
                }
                ("core.hookspath", Some(tree)) => self.run.push(tree.join(&path)),
                ("core.hookspath", None) if path.is_absolute() => self.run.push(path.clone()),
                ("core.hookspath", None) => self.global_hooks.push(path.clone()),
                _ => {}
            }
            let public_key =
                key == "user.signingkey" && path.extension().is_some_and(|ending| ending == "pub");
            if trusted
                && path.is_absolute()
                && (public_key || READS.split(' ').any(|known| known == key))
            {
                fs::existing(&path)
                    .into_iter()
                    .for_each(|named| grant.derive(&named, Source::Git));
            }
        }
    }
}
