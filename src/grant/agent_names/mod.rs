//! The paths that an agent's settings name: hooks, servers, helpers and directories.
//!
//! What the user's own settings have the agent run or load is granted. Every path that is named is
//! also collected as a [`NamedPath`], so that the plan can warn of those that stay closed.

mod companions;
mod documents;
mod words;

use std::path::{Path, PathBuf};

use super::builder::Builder;
use crate::agent::Invocation;
use crate::base::examine::Unexamined;
use crate::base::paths::within;
use crate::base::pattern;
use crate::base::resolve::{Resolved, resolve};
use crate::base::shell_words;
use crate::base::text::show;
use crate::grant::GrantedMention;
use crate::host::search_path;
use crate::model::Source;
use crate::policy::NamingFiles;
use crate::state::{Content, SetupStep};
use documents::{Author, Document};
use words::{Use, Word};

/// How many words of one file are looked up.
const MAX_WORDS: usize = 2000;

/// A path that an agent needs, whether or not it is granted.
pub struct NamedPath {
    pub path: PathBuf,
    pub need: Need,
    /// The settings file, or the agent's option.
    pub named_in: String,
    pub key: String,
    /// It belongs to a hook that can refuse one of the agent's calls.
    pub is_for_guard: bool,
    /// A command could have written what names it.
    pub is_doubted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Read,
    Write,
    /// A directory to work in. Reading it will do, if that is what the user has granted.
    WorkIn,
}

#[derive(Default)]
pub struct AgentNames {
    pub paths: Vec<NamedPath>,
    /// Links in stand-in homes, and the records of what was believed.
    pub steps: Vec<SetupStep>,
}

impl Builder<'_> {
    /// This comes after everything writable is granted, so that `Trust` knows all of it.
    pub fn grant_agent_names(
        &mut self,
        invocation: &Invocation,
        mentions: &[GrantedMention],
    ) -> Result<AgentNames, Unexamined> {
        let mut found = AgentNames::default();
        for naming in &self.policy.agent_files.naming {
            for document in self.read_documents(naming, invocation, mentions)? {
                // A probe needs none of the paths, but it too makes the agent's home writable.
                found.steps.extend(document.record_of_words(&naming.keys));
                let Some(workspace) = self.workspace else {
                    continue;
                };
                let mut granter = Granter {
                    builder: self,
                    workspace: workspace.path(),
                    naming,
                    document: &document,
                    found: &mut found,
                };
                granter.grant_document();
            }
        }
        Ok(found)
    }
}

struct Granter<'g, 'b> {
    builder: &'g mut Builder<'b>,
    workspace: &'g Path,
    naming: &'g NamingFiles,
    document: &'g Document,
    found: &'g mut AgentNames,
}

impl Granter<'_, '_> {
    fn grant_document(&mut self) {
        let is_project = |dir: &str| self.is_project_dir(Path::new(dir));
        let mut words = words::in_settings(&self.document.settings, &self.naming.keys, is_project);
        if words.len() > MAX_WORDS {
            words.truncate(MAX_WORDS);
            self.builder.notices.push(format!(
                "{} has over {MAX_WORDS} words that may be paths; the rest are not granted, so its \
                 hooks and servers may fail",
                self.document.name
            ));
        }
        for word in &words {
            self.grant_word(word, self.document.author.vouches_for(word));
        }
    }

    /// An agent keeps a project's settings under the top of its repository, or of the main work
    /// tree.
    fn is_project_dir(&self, dir: &Path) -> bool {
        let rules = self.builder.rules.iter();
        let mut of_git = rules.filter(|rule| rule.granted().source == Source::Git);
        within(self.workspace, dir) || of_git.any(|rule| rule.path().parent() == Some(dir))
    }

    fn grant_word(&mut self, word: &Word, is_believed: bool) {
        let Some(path) = self.path_of(word, is_believed) else {
            return;
        };
        // What a relative path leads to depends on the workspace, which the user has not vouched for.
        let may_grant = is_believed && (path.is_absolute() || word.usage == Use::Loaded);
        let base = match word.usage {
            Use::Loaded => self.document.dir.as_deref().unwrap_or(self.workspace),
            _ => self.workspace,
        };
        let paths = match word.usage {
            Use::Loaded if may_grant => pattern::search(base, &path, &mut Vec::new()),
            _ => vec![base.join(path)],
        };
        for path in paths {
            if let Ok(target) = self.builder.resolver.resolve(&path) {
                self.grant_target(word, &path, &target, may_grant, is_believed);
            }
        }
    }

    fn grant_target(
        &mut self,
        word: &Word,
        path: &Path,
        target: &Resolved,
        may_grant: bool,
        is_believed: bool,
    ) {
        let is_run = target.is_file()
            && (word.usage == Use::Program
                || (word.usage == Use::Argument && companions::is_program(&target.path)));
        let need = match word.usage {
            Use::Output if target.is_file() || is_new_file(target) => Need::Write,
            Use::WorkDir if target.is_dir() => Need::WorkIn,
            Use::Output | Use::WorkDir => return,
            // An argument such as `/` or `~` is more often a pattern than a place to read.
            _ if !target.is_file_or_dir() || self.builder.blocked.is_listed(&target.path) => return,
            _ => Need::Read,
        };
        let mut needed = vec![target.path.clone()];
        let source = Source::Agent(self.naming.agent.clone().into());
        if may_grant && is_run {
            needed.extend(self.builder.grant_named_program(path, target, &source));
        } else if may_grant && word.usage == Use::Loaded {
            self.builder.derive(target, source);
        }
        self.found
            .paths
            .extend(needed.into_iter().map(|path| NamedPath {
                path,
                need,
                named_in: self.document.name.clone(),
                key: show(&word.key),
                is_for_guard: word.is_for_guard,
                is_doubted: !is_believed && !matches!(self.document.author, Author::Caller),
            }));
    }

    /// The path that `word` stands for outside the sandbox, if it may be one.
    fn path_of(&mut self, word: &Word, is_believed: bool) -> Option<PathBuf> {
        let caller = self.builder.caller;
        let outside = |name: &str| match self.naming.keys.workspace_env.has(name) {
            true => Some(self.workspace.into()),
            false => caller.env.get(name).map(Into::into),
        };
        let path = PathBuf::from(shell_words::expand(&word.text, &outside)?);
        let inside = |name: &str| {
            let set = self.builder.policy.env.set.get(std::ffi::OsStr::new(name));
            set.cloned().or_else(|| outside(name))
        };
        if is_believed && let Some(moved) = shell_words::expand(&word.text, &inside) {
            self.link_into_stand_in(moved.into(), &path);
        }
        let is_bare_name = !path.as_os_str().as_encoded_bytes().contains(&b'/');
        match word.usage {
            Use::Program if is_bare_name => {
                search_path::find(caller, path.as_os_str(), self.workspace).ok()
            }
            Use::Loaded | Use::WorkDir => Some(path),
            _ => (!is_bare_name).then_some(path),
        }
    }

    /// A path such as `$CLAUDE_CONFIG_DIR/guard.sh` leads into the stand-in home once it is inside.
    fn link_into_stand_in(&mut self, inside: PathBuf, outside: &Path) {
        let placements = &self.builder.policy.placements;
        let overlaps = |other: &Path| inside.starts_with(other) || other.starts_with(&inside);
        if inside != outside
            && self.builder.store.is_private(&inside)
            && !placements.iter().any(|placement| overlaps(&placement.to))
            && !self.found.steps.iter().any(|step| overlaps(&step.path))
            && outside.is_absolute()
            && let Some(target) = resolve(outside).ok().filter(Resolved::is_file)
        {
            self.found.steps.push(SetupStep {
                path: inside,
                content: Content::Link(target.path),
            });
        }
    }
}

/// Whether a shell could make `file`, were it not confined.
fn is_new_file(file: &Resolved) -> bool {
    !file.exists() && file.path.parent().is_some_and(Path::is_dir)
}
