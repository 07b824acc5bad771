//! Adding to a policy the files that an agent's table names: its settings, its note and its home.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::PolicyError;
use super::expand::expand;
use super::layering::Layering;
use super::reader::{IfUnset, Reader};
use super::schema::Text;
use super::schema::agent::{Agent, Home, Names};
use crate::base::digest::digest;
use crate::base::paths::within;
use crate::base::resolve::resolve;
use crate::base::text::show;

pub const HOME_ID: &str = "home_id";

#[derive(Default)]
pub struct AgentFiles {
    pub naming: Vec<NamingFiles>,
    pub notes: Vec<NoteFile>,
    /// No agent is given a note.
    pub note_is_off: bool,
}

/// An `[[agent.names]]` section, with the paths of its files expanded.
pub struct NamingFiles {
    pub agent: String,
    pub users: Vec<PathBuf>,
    pub keys: Names,
}

/// A file of instructions in a stand-in home, which holds the user's own and then the note.
pub struct NoteFile {
    pub path: PathBuf,
    /// The first of these that holds any text has the user's own instructions.
    pub users: Vec<PathBuf>,
}

impl Layering<'_> {
    pub fn add_agent_files(&mut self, reader: Reader, agent: &Agent) -> Result<(), PolicyError> {
        let reader = reader.with(IfUnset::Skip);
        let files = &mut self.policy.agent_files;
        for names in &agent.names {
            files.naming.push(NamingFiles {
                agent: reader.file.name.to_string(),
                users: reader.paths(&names.files)?,
                keys: names.clone(),
            });
        }
        for way in &agent.note {
            if let Some(text) = &way.into
                && let Some(path) = reader.private_path(text)?
            {
                let users = reader.paths(&way.after)?;
                files.notes.push(NoteFile { path, users });
            }
        }
        if let Some(home) = &agent.home
            && let Some(dir) = reader.without_home_id(&home.dir, Variables::Callers)
            && dir.is_relative()
        {
            self.policy.notices.push(format!(
                "{} is not an absolute path, so {} starts without the settings and hooks there",
                show(dir),
                reader.file.name
            ));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Variables {
    Callers,
    /// As for a user who has set none.
    Unset,
}

impl Reader<'_> {
    pub fn paths(&self, texts: &[Text]) -> Result<Vec<PathBuf>, PolicyError> {
        let mut paths = Vec::new();
        for text in texts {
            paths.extend(self.path(text)?);
        }
        Ok(paths)
    }

    /// The value of `${home_id}`, which keeps the stand-ins for an agent's homes apart. It is empty
    /// for the one home whose stand-in has the plain name.
    pub fn home_id(&self) -> String {
        let home = self.file.agent().and_then(|agent| agent.home.as_ref());
        if let Some(home) = home
            && let Some(dir) = self.resolved(&home.dir, Variables::Callers)
        {
            let is_usual = Some(&dir) == self.resolved(&home.dir, Variables::Unset).as_ref();
            let has_plain_name = match self.target_of_plain_link(home) {
                None => is_usual,
                // An earlier release gave that name to whichever home was in use.
                Some(target) if is_usual => self.is_shared(home, &target, Variables::Callers),
                Some(target) => {
                    within(&target, &dir) && !self.is_shared(home, &target, Variables::Unset)
                }
            };
            if !has_plain_name {
                return format!("-{}", digest(dir.as_os_str().as_bytes()));
            }
        }
        String::new()
    }

    /// A command can change this link. That only chooses among directories that it can write.
    fn target_of_plain_link(&self, home: &Home) -> Option<PathBuf> {
        let link = self.without_home_id(&home.link, Variables::Callers)?;
        link.read_link().ok()
    }

    fn is_shared(&self, home: &Home, target: &Path, variables: Variables) -> bool {
        self.resolved(&home.shared, variables).as_deref() == Some(target)
    }

    fn resolved(&self, text: &Text, variables: Variables) -> Option<PathBuf> {
        let path = self.without_home_id(text, variables)?;
        if path.is_relative() {
            return Some(path);
        }
        Some(resolve(&path).map_or(path, |found| found.path))
    }

    fn without_home_id(&self, text: &Text, variables: Variables) -> Option<PathBuf> {
        let look_up = |name: &str| {
            if name == HOME_ID {
                return Some(OsString::new());
            }
            match self.directory(name) {
                Some(dir) => dir.map(OsString::from),
                None if variables == Variables::Unset => None,
                None => self.scope.caller.env.get(name).map(OsString::from),
            }
        };
        expand(&text.value, &look_up).ok().map(PathBuf::from)
    }
}
