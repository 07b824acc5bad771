//! The paths that an agent's settings name: hooks, servers, helpers and directories.
//!
//! What the user's own settings have the agent run or load is granted. Every path that is named is
//! also collected as a [`NamedPath`], so that the plan can warn of those that stay closed.

mod companions;
mod documents;
mod granter;
mod words;

use std::path::PathBuf;

use super::GrantedMention;
use super::builder::Builder;
use crate::agent::Invocation;
use crate::base::examine::Unexamined;
use crate::state::SetupStep;
use granter::Granter;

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
    pub doubt: Option<Doubt>,
}

/// Why a command could have written what names a path.
#[derive(Clone, Copy)]
pub enum Doubt {
    Writable,
    /// It lies in the agent's home, and would be believed if the user accepted it.
    Unreviewed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Read,
    Write,
    /// A directory to work in. Reading it will do, if that is what the user has granted.
    WorkIn,
    /// The path is as it is written, since only running a shell could tell where it leads.
    Unknown,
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
                Granter::new(self, workspace.path(), naming, &document, &mut found)
                    .grant_document();
            }
        }
        Ok(found)
    }
}
