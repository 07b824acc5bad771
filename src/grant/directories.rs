//! Granting the directories that the command line names, the agent's own arguments included.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::statfs::statfs;

use super::admit::{Candidate, Purpose};
use super::builder::Builder;
use super::{GrantError, Reason, Refusal};
use crate::agent::{Invocation, Mention, Role, Word, Workspace};
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::paths::within;
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::host::directory::{RefusedPath, directory};
use crate::model::{Access, AgentDirs, Options, Origin, Source};

/// How many entries the home directory may have, when it is granted entry by entry.
const MAX_ENTRIES_OF_HOME: usize = 100_000;

/// A path in the agent's own arguments, as it was granted.
pub struct GrantedMention {
    pub role: Role,
    /// The agent's option, such as `codex -C`.
    pub source: Source,
    pub word: Word,
    /// What was checked. Whoever reads it does so through this, and not by its path.
    pub target: Resolved,
}

impl Builder<'_> {
    pub fn grant_workspace(&mut self) -> Result<(), Refusal> {
        let Some(workspace) = self.workspace else {
            return Ok(());
        };
        self.work_in(&workspace.dir, &workspace.origin)?;
        if is_on_9p(&workspace.dir.path) {
            self.notices.push(format!(
                "{} is on 9p, where Landlock rules stop matching and access may be refused; use a \
                 Linux file system",
                show(&workspace.dir.path)
            ));
        }
        Ok(())
    }

    pub fn grant_added_dirs(&mut self, given: &[PathBuf]) -> Result<Vec<PathBuf>, GrantError> {
        let mut added = Vec::new();
        for path in given {
            let origin = Origin::option_with_value("--add-dir", path);
            let dir = directory(&origin, &self.caller.absolute("--add-dir", path)?)?;
            self.work_in(&dir, &origin)?;
            added.push(dir.path);
        }
        Ok(added)
    }

    pub fn grant_settings_dir(&mut self, options: &Options) -> Result<Option<PathBuf>, GrantError> {
        let Some(path) = &options.settings_dir else {
            return Ok(None);
        };
        let origin = Origin::option_with_value("--settings-dir", path);
        let dir = directory(&origin, &self.caller.absolute("--settings-dir", path)?)?;
        self.read_settings_in(&dir, &origin)?;
        Ok(Some(dir.path))
    }

    /// Grants a directory that settings come from. With `--agent-dirs read`, it is read-only also
    /// inside a writable grant, unless that would take the workspace with it.
    fn read_settings_in(&mut self, dir: &Resolved, origin: &Origin) -> Result<(), Refusal> {
        self.grant_project(dir, Access::Read, origin, Purpose::Settings)?;
        if self.policy.agent_dirs == AgentDirs::Write || self.read_only {
            return Ok(());
        }
        match self.workspace.map(Workspace::path) {
            Some(workspace) if within(workspace, &dir.path) => self.notices.push(format!(
                "{origin}: the workspace, {}, stays writable although it is part of this",
                show(workspace)
            )),
            _ => self.inputs_to_keep.push((dir.clone(), origin.clone())),
        }
        Ok(())
    }

    /// `--settings-dir` promises a read-only directory, which the agent's own option can undo.
    pub fn point_out_writable_settings(&mut self, dir: Option<&Path>, given: &[GrantedMention]) {
        let Some(dir) = dir.filter(|_| self.policy.agent_dirs == AgentDirs::Write) else {
            return;
        };
        let adds_it =
            |each: &&GrantedMention| each.role == Role::AddedDir && within(dir, &each.target.path);
        if let Some(mention) = given.iter().find(adds_it)
            && self.rules.can_write(dir)
        {
            self.notices.push(format!(
                "the settings directory {} is writable, because `{}` grants it too; add \
                 --agent-dirs read, or set INBOUNDS_AGENT_DIRS=read",
                show(dir),
                mention.source
            ));
        }
    }

    /// Grants a directory to work in. It is writable, unless the launch is read-only.
    pub fn work_in(&mut self, dir: &Resolved, origin: &Origin) -> Result<(), Refusal> {
        if self.read_only {
            // What a read-only launch looks at is another command's work.
            self.trust.add_writable(&dir.path);
            return self.grant_project(dir, Access::Read, origin, Purpose::WorkDir);
        }
        if self.caller.uid.is_root() {
            self.notices.extend(unwritable_for_root(&dir.path));
        }
        self.grant_project(dir, Access::Write, origin, Purpose::WorkDir)
    }

    fn grant_project(
        &mut self,
        dir: &Resolved,
        access: Access,
        origin: &Origin,
        purpose: Purpose,
    ) -> Result<(), Refusal> {
        self.grant(Candidate {
            target: dir.clone(),
            access,
            origin: origin.clone(),
            purpose,
        })?;
        if self.blocked.is_home(&dir.path) {
            self.grant_entries_of_home(dir, access, origin)?;
        } else if access == Access::Read {
            self.read_only_roots.push(dir.path.clone());
        }
        Ok(())
    }

    /// The home directory is granted as its visible entries, so that its dotfiles stay closed.
    fn grant_entries_of_home(
        &mut self,
        home: &Resolved,
        access: Access,
        origin: &Origin,
    ) -> Result<(), Refusal> {
        let visible = visible_entries(&home.path).map_err(|unexamined| Refusal {
            path: Box::new(RefusedPath::new(origin, home)),
            reason: unexamined.into(),
        })?;
        for target in visible {
            let granted = self.grant(Candidate {
                target,
                access,
                origin: origin.clone(),
                purpose: Purpose::EntryOfHome,
            });
            match granted {
                Err(refusal) if matches!(refusal.reason, Reason::Blocked(_)) => {
                    self.notices.push(refusal.to_string());
                }
                other => other?,
            }
        }
        if access == Access::Write {
            let notice = "home is granted without its dotfiles, so new top-level entries cannot \
                          be made in it";
            self.notices.push(notice.to_owned());
        }
        Ok(())
    }

    pub fn grant_mentions(
        &mut self,
        invocation: &Invocation,
    ) -> Result<Vec<GrantedMention>, GrantError> {
        let mut granted = Vec::new();
        // A command that mentions a path is no probe, so it has a workspace.
        let Some(workspace) = self.workspace else {
            return Ok(granted);
        };
        for mention in &invocation.mentions {
            let target = match mention.role {
                Role::Workspace => Some(self.grant_mentioned_dir(mention, &workspace.start_dir)?),
                Role::AddedDir => Some(self.grant_mentioned_dir(mention, &workspace.dir.path)?),
                Role::File => self.grant_mentioned_file(mention, workspace)?,
            };
            granted.extend(target.map(|target| GrantedMention {
                role: mention.role,
                source: mention.origin.source.clone(),
                word: mention.word,
                target,
            }));
        }
        Ok(granted)
    }

    fn grant_mentioned_dir(
        &mut self,
        mention: &Mention,
        base: &Path,
    ) -> Result<Resolved, GrantError> {
        let option = mention.origin.source.to_string();
        let path = self
            .caller
            .expand(&option, &mention.path)
            .map_err(GrantError::AgentPath)?;
        let dir =
            directory(&mention.origin, &base.join(path)).map_err(GrantError::AgentDirectory)?;
        if mention.role == Role::AddedDir && self.policy.agent_dirs == AgentDirs::Read {
            self.read_settings_in(&dir, &mention.origin)?;
        } else {
            self.work_in(&dir, &mention.origin)?;
        }
        Ok(dir)
    }

    /// Grants nothing if the value names no file. Such options also take inline JSON, and names of
    /// things that are not files.
    fn grant_mentioned_file(
        &mut self,
        mention: &Mention,
        workspace: &Workspace,
    ) -> Result<Option<Resolved>, GrantError> {
        let Ok(path) = self.caller.expand("", &mention.path) else {
            return Ok(None);
        };
        let base = if mention.is_from_workspace {
            workspace.path()
        } else {
            &workspace.start_dir
        };
        let Some(found) = examine::target_if_any(&base.join(path))? else {
            return Ok(None);
        };
        // `/dev/stdin` and the like are the caller's descriptors, which have rules of their own.
        let is_descriptor = found.links.iter().any(|link| link.starts_with("/proc"));
        if is_descriptor || !found.is_file_or_dir() {
            return Ok(None);
        }
        self.grant(Candidate {
            target: found.clone(),
            access: Access::Read,
            origin: mention.origin.clone(),
            purpose: Purpose::AgentFile,
        })?;
        Ok(Some(found))
    }
}

/// The entries of `dir` that are neither dotfiles nor links.
fn visible_entries(dir: &Path) -> Result<Vec<Resolved>, Unexamined> {
    let mut visible = Vec::new();
    for entry in examine::entries(dir, &Budget::of(MAX_ENTRIES_OF_HOME))? {
        if !is_dotfile(&entry.path)
            && let Some(meta) = examine::metadata(&entry.path)?
            && !meta.is_symlink()
        {
            visible.push(Resolved::seen(entry.path, &meta));
        }
    }
    Ok(visible)
}

fn is_dotfile(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

/// Landlock ties a rule to an inode, and 9p makes a new inode each time it forgets the old one.
fn is_on_9p(dir: &Path) -> bool {
    const V9FS_MAGIC: i128 = 0x0102_1997;
    statfs(dir).is_ok_and(|found| i128::from(found.filesystem_type().0) == V9FS_MAGIC)
}

/// Root loses its capabilities, and with them the right to write other users' files.
fn unwritable_for_root(dir: &Path) -> Option<String> {
    let meta = dir.metadata().ok()?;
    let by_group = meta.gid() == 0 && meta.mode() & 0o020 != 0;
    let by_anyone = meta.mode() & 0o002 != 0;
    if meta.uid() == 0 || by_group || by_anyone {
        return None;
    }
    Some(format!(
        "{} belongs to uid {}, which root cannot write without capabilities; add --user workspace",
        show(dir),
        meta.uid()
    ))
}
