//! Adding a grant to the `[[saved]]` sections of a policy's text, and taking one out.

use std::path::Path;

use super::layout::Layout;
use super::{reach_of, without_idle_parts};
use crate::base::files::SMALL_FILE;
use crate::base::os_text::OsText;
use crate::base::text::drives_terminal;
use crate::model::{Allowance, Reach, Saved};
use crate::policy::reader::{IfUnset, Reader};
use crate::policy::{Policy, PolicyError, PolicyFile, Scope, schema};

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("{0} is not UTF-8, so a policy cannot hold it; use an option at each launch")]
    NotUtf8(OsText),
    #[error("the policy would be larger than 1 MiB; remove some grants first")]
    TooLarge,
    #[error("cannot change `saved` in the way that this policy writes it; edit the file by hand")]
    UnknownLayout,
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

/// The `[[saved]]` sections at the top of one policy, whichever launches they are for.
pub struct SavedGrants<'a> {
    pub file: PolicyFile,
    scope: Scope<'a>,
    /// The reach of each section, as [`reach_of`] gives it.
    reaches: Vec<Option<Reach>>,
    entries: Vec<Entry>,
}

struct Entry {
    saved: Saved,
    section: usize,
    /// Its place in its list.
    index: usize,
}

impl<'a> SavedGrants<'a> {
    pub fn read(file: PolicyFile, scope: Scope<'a>) -> Result<Self, PolicyError> {
        let reader = Reader {
            file: &file,
            scope,
            if_unset: IfUnset::Skip,
        };
        let mut reaches = Vec::new();
        let mut entries = Vec::new();
        for (section, written) in file.top.saved.iter().enumerate() {
            let reach = reach_of(reader, written)?;
            reaches.push(reach.clone());
            let Some(reach) = reach else {
                continue;
            };
            for (index, allowance) in allowances(reader, written)? {
                let reach = reach.clone();
                entries.push(Entry {
                    saved: Saved { allowance, reach },
                    section,
                    index,
                });
            }
        }
        Ok(Self {
            file,
            scope,
            reaches,
            entries,
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Saved> {
        self.entries.iter().map(|entry| &entry.saved)
    }

    pub fn has(&self, saved: &Saved) -> bool {
        self.iter().any(|each| each == saved)
    }

    pub fn with(self, saved: &Saved) -> Result<Self, EditError> {
        let key = key_of(&saved.allowance);
        let value = match &saved.allowance {
            Allowance::Read(path) | Allowance::Write(path) => path_string(path)?,
            Allowance::Host(host) => toml_string(&host.to_string()),
        };
        let workspace = saved.reach.dir().map(path_string).transpose()?;

        let layout = Layout::of(&self.file.text).ok_or(EditError::UnknownLayout)?;
        let mut reaches = self.reaches.iter();
        let text = reaches
            .position(|reach| reach.as_ref() == Some(&saved.reach))
            .and_then(|section| layout.add_to_section(section, key, &value))
            .or_else(|| layout.add_section(workspace.as_deref(), key, &value))
            .ok_or(EditError::UnknownLayout)?;

        let edited = self.reread(text)?;
        // The limit on the number of paths is checked here.
        Policy::of_file(&edited.file, self.scope)?;
        if !edited.is_one_more_than(&self, saved) {
            return Err(EditError::UnknownLayout);
        }
        Ok(edited)
    }

    /// Takes out every entry that says `saved`.
    pub fn without(mut self, saved: &Saved) -> Result<Self, EditError> {
        while let Some(entry) = self.entries.iter().find(|entry| entry.saved == *saved) {
            let key = key_of(&saved.allowance);
            let layout = Layout::of(&self.file.text);
            let text = layout.and_then(|layout| layout.remove(entry.section, key, entry.index));
            let edited = self.reread(text.ok_or(EditError::UnknownLayout)?)?;
            if !self.is_one_more_than(&edited, saved) {
                return Err(EditError::UnknownLayout);
            }
            self = edited;
        }
        Ok(self)
    }

    fn reread(&self, text: String) -> Result<Self, EditError> {
        if text.len() as u64 > SMALL_FILE {
            return Err(EditError::TooLarge);
        }
        let path = self.file.path.clone().unwrap_or_default();
        let file = PolicyFile::parse(self.file.layer, path, text);
        Ok(Self::read(
            file.or(Err(EditError::UnknownLayout))?,
            self.scope,
        )?)
    }

    /// Whether these are the grants of `other`, and one more entry that says `saved`.
    fn is_one_more_than(&self, other: &Self, saved: &Saved) -> bool {
        let is_another = |each: &&Saved| *each != saved;
        self.entries.len() == other.entries.len() + 1
            && self
                .iter()
                .filter(is_another)
                .eq(other.iter().filter(is_another))
    }
}

/// What a section allows, each with its place in its list.
fn allowances(
    reader: Reader,
    section: &schema::Saved,
) -> Result<Vec<(usize, Allowance)>, PolicyError> {
    let mut found = Vec::new();
    let mut add_paths = |texts: &[_], kind: fn(OsText) -> Allowance| {
        for (index, text) in texts.iter().enumerate() {
            if let Some(path) = reader.path(text)? {
                found.push((index, kind(OsText::from(&without_idle_parts(&path)))));
            }
        }
        Ok::<_, PolicyError>(())
    };
    add_paths(&section.read, Allowance::Read)?;
    add_paths(&section.write, Allowance::Write)?;
    let hosts = reader.hosts(&section.hosts)?;
    found.extend(hosts.into_iter().map(Allowance::Host).enumerate());
    Ok(found)
}

fn key_of(allowance: &Allowance) -> &'static str {
    match allowance {
        Allowance::Read(_) => "read",
        Allowance::Write(_) => "write",
        Allowance::Host(_) => "hosts",
    }
}

fn path_string(path: &Path) -> Result<String, EditError> {
    match path.to_str() {
        Some(text) => Ok(toml_string(text)),
        None => Err(EditError::NotUtf8(path.into())),
    }
}

/// A string that is safe to show, and that a policy reads back as exactly `text`.
pub fn toml_string(text: &str) -> String {
    // In a policy, `${` starts a variable.
    let literal = text.replace("${", "$${");
    let mut escaped = String::new();
    for character in literal.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            _ if drives_terminal(character) => {
                escaped.push_str(&format!("\\u{:04X}", u32::from(character)));
            }
            _ => escaped.push(character),
        }
    }
    format!("\"{escaped}\"")
}
