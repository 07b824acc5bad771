//! Looking up each word of one settings file, and granting those that may be granted.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::companions::{self, ScriptText};
use super::documents::{Author, Document};
use super::words::{self, Use, Word};
use super::{AgentNames, Doubt, MAX_WORDS, NamedPath, Need};
use crate::base::paths::within;
use crate::base::resolve::{Resolved, resolve};
use crate::base::text::show;
use crate::base::{pattern, shell_words};
use crate::grant::builder::Builder;
use crate::host::search_path;
use crate::model::Source;
use crate::policy::NamingFiles;
use crate::state::{Content, SetupStep};

/// How many of one file's scripts are read for more words.
const MAX_SCRIPTS: usize = 64;

pub struct Granter<'g, 'b> {
    builder: &'g mut Builder<'b>,
    workspace: &'g Path,
    naming: &'g NamingFiles,
    document: &'g Document,
    found: &'g mut AgentNames,
    /// The words that are yet to be looked up, each with whether it is the user's own.
    pending: VecDeque<(Word, bool)>,
    /// The scripts whose words have been added to those.
    followed: BTreeSet<PathBuf>,
}

impl<'g, 'b> Granter<'g, 'b> {
    pub fn new(
        builder: &'g mut Builder<'b>,
        workspace: &'g Path,
        naming: &'g NamingFiles,
        document: &'g Document,
        found: &'g mut AgentNames,
    ) -> Self {
        Self {
            builder,
            workspace,
            naming,
            document,
            found,
            pending: VecDeque::new(),
            followed: BTreeSet::new(),
        }
    }

    pub fn grant_document(&mut self) {
        let Document {
            settings, author, ..
        } = self.document;
        let is_project = |dir: &str| self.is_project_dir(Path::new(dir));
        for word in words::in_settings(settings, &self.naming.keys, is_project) {
            let is_believed = author.vouches_for(&word);
            self.pending.push_back((word, is_believed));
        }
        // The agent loses every guard in settings that it cannot read itself.
        if let Some(file) = &self.document.file
            && let Some((guard, _)) = self.pending.front().filter(|(word, _)| word.is_for_guard)
        {
            let named = self.named(file.path.clone(), Need::Read, guard, true);
            self.found.paths.push(named);
        }

        for _ in 0..MAX_WORDS {
            let Some((word, is_believed)) = self.pending.pop_front() else {
                return;
            };
            self.grant_word(&word, is_believed);
        }
        if !self.pending.is_empty() {
            self.builder.notices.push(format!(
                "{} leads to over {MAX_WORDS} words that may be paths; the rest are not granted, \
                 so its hooks and servers may fail",
                self.document.name
            ));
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
        if word.usage == Use::Loaded && is_believed {
            let base = self.document.dir.as_deref().unwrap_or(self.workspace);
            for path in pattern::search(base, &path, &mut Vec::new()) {
                self.grant_path(word, &path, true);
            }
        } else {
            self.grant_path(word, &self.workspace.join(path), is_believed);
        }
    }

    fn grant_path(&mut self, word: &Word, path: &Path, is_believed: bool) {
        // What these lead to, as `/dev/stderr` does, differs for each process.
        if path.starts_with("/dev") || path.starts_with("/proc") {
            return;
        }
        let Ok(target) = self.builder.resolver.resolve(path) else {
            return;
        };
        let is_run = target.is_file()
            && match word.usage {
                Use::Program => true,
                Use::Argument | Use::InScript => companions::is_program(&target.path),
                _ => false,
            };
        let need = match word.usage {
            _ if is_run => Need::Read,
            Use::Output if target.is_file() || is_new_file(&target) => Need::Write,
            Use::WorkDir if target.is_dir() => Need::WorkIn,
            // A guard often names credentials in order to refuse them.
            Use::InScript
                if word.is_for_guard
                    && target.is_file()
                    && !self.builder.blocked.is_credential(&target.path) =>
            {
                Need::Read
            }
            Use::Output | Use::WorkDir | Use::InScript => return,
            // An argument such as `~` or `~/.ssh` is more often a pattern than a place to read.
            Use::Argument if self.is_blocked_dir(&target) => return,
            _ if target.is_file_or_dir() => Need::Read,
            _ => return,
        };

        let mut needed = vec![target.path.clone()];
        let source = Source::Agent(self.naming.agent.clone().into());
        let stays_closed = || word.usage == Use::InScript && companions::may_be_secret(&target);
        if is_believed && is_run && !stays_closed() {
            needed.extend(self.builder.grant_named_program(path, &target, &source));
        } else if is_believed && word.usage == Use::Loaded {
            self.builder.derive(&target, source);
        }
        if is_run {
            self.follow_script(word, &target, is_believed);
        }
        for path in needed {
            let named = self.named(path, need, word, is_believed);
            self.found.paths.push(named);
        }
    }

    fn is_blocked_dir(&self, dir: &Resolved) -> bool {
        let blocked = &self.builder.blocked;
        dir.is_dir() && (blocked.is_listed(&dir.path) || blocked.is_home(&dir.path))
    }

    /// A hook or a server is often a shell script that hands over to another program.
    fn follow_script(&mut self, word: &Word, script: &Resolved, is_believed: bool) {
        let builder = &self.builder;
        if builder.rules.can_read(&script.path)
            && self.followed.len() < MAX_SCRIPTS
            && self.followed.insert(script.path.clone())
            && let Some(text) = ScriptText::of(script)
            && let Some(dir) = script.path.parent()
        {
            let is_believed = is_believed
                && builder.trust.believes(script)
                && builder
                    .store
                    .lies_in_agent_writable(script)
                    .is_ok_and(|does| !does);
            let is_users = matches!(self.document.author, Author::User);
            for mut word in words::in_script(&text, dir, word) {
                let rests_on_settings = word.fill_in_variables_of(&self.document.settings);
                self.pending
                    .push_back((word, is_believed && (is_users || !rests_on_settings)));
            }
        }
    }

    fn named(&self, path: PathBuf, need: Need, word: &Word, is_believed: bool) -> NamedPath {
        let is_granted_if_believed = matches!(word.usage, Use::Program | Use::Loaded);
        let doubt = match self.document.author {
            _ if is_believed => None,
            Author::Caller => None,
            _ if self.document.is_in_agent_home && is_granted_if_believed => {
                Some(Doubt::Unreviewed)
            }
            _ => Some(Doubt::Writable),
        };
        NamedPath {
            path,
            need,
            named_in: self.document.name.clone(),
            key: show(&word.key),
            is_for_guard: word.is_for_guard,
            doubt,
        }
    }

    /// The path that `word` stands for, if it may be one.
    fn path_of(&mut self, word: &Word, is_believed: bool) -> Option<PathBuf> {
        // The launch has a temporary directory of its own.
        if word.text.contains("TMPDIR") {
            return None;
        }
        let Builder { caller, policy, .. } = *self.builder;
        let inside = self.expand(word, |name| policy.variable(name, caller));
        let path = match word.usage {
            Use::Output => inside.clone()?,
            _ => {
                let outside = self.expand(word, |name| caller.env.get(name));
                if outside.is_none() && inside.is_none() {
                    self.note_unknown(word);
                }
                outside?
            }
        };
        if is_believed && let Some(inside) = inside {
            self.link_into_stand_in(inside, &path);
        }
        let is_bare_name = !path.as_os_str().as_encoded_bytes().contains(&b'/');
        match word.usage {
            Use::Program if is_bare_name => {
                search_path::find(caller, path.as_os_str(), self.workspace).ok()
            }
            Use::Loaded | Use::WorkDir => Some(path),
            // A script may have changed its directory.
            Use::InScript => path.is_absolute().then_some(path),
            _ => (!is_bare_name).then_some(path),
        }
    }

    /// The top of the repository is the one place that guards commonly compute.
    fn note_unknown(&mut self, word: &Word) {
        let is_run = word.usage == Use::Program
            || (word.usage == Use::Argument && companions::is_script(word.text.as_ref()));
        if word.is_for_guard && is_run && !word.text.contains("git rev-parse") {
            let named = self.named(word.text.clone().into(), Need::Unknown, word, true);
            self.found.paths.push(named);
        }
    }

    fn expand<'v>(
        &self,
        word: &Word,
        variable: impl Fn(&str) -> Option<&'v OsStr>,
    ) -> Option<PathBuf> {
        let look_up = |name: &str| {
            if self.naming.keys.workspace_env.has(name) {
                return Some(self.workspace.into());
            }
            variable(name).map(OsStr::to_owned)
        };
        shell_words::expand(&word.text, &look_up).map(PathBuf::from)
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
