//! Reading and parsing one policy file.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::catalog::BuiltIn;
use super::schema::agent::Agent;
use super::schema::{Section, VERSION};
use super::{PolicyError, Problem, mistakes, ownership, project};
use crate::base::examine::{self, Unexamined};
use crate::base::files::{self, FileError, SMALL_FILE};
use crate::base::text::show;
use crate::model::{Layer, Name, Source};

const MAX_NAME_BYTES: usize = libc::NAME_MAX as usize;

pub struct PolicyFile {
    pub layer: Layer,
    pub name: Name,
    /// `None` for a built-in policy.
    pub path: Option<PathBuf>,
    pub text: Cow<'static, str>,
    /// Everything that the file says.
    pub top: Section,
    /// The offset of each newline in a file on disk.
    newlines: Vec<usize>,
}

impl PolicyFile {
    pub fn built_in(policy: &BuiltIn) -> Result<Self, PolicyError> {
        let top = postcard::from_bytes(policy.parsed).map_err(|cause| PolicyError::Damaged {
            name: policy.name,
            cause,
        })?;
        Ok(Self {
            layer: Layer::BuiltIn,
            name: policy.name.into(),
            path: None,
            text: policy.text.into(),
            top,
            newlines: Vec::new(),
        })
    }

    pub fn read_if_present(path: &Path, layer: Layer) -> Result<Option<Self>, PolicyError> {
        // A command's name may be longer than any file's can be.
        if path.file_name().unwrap_or_default().len() > MAX_NAME_BYTES {
            return Ok(None);
        }
        match examine::metadata(path)? {
            Some(_) => Self::read(path, layer).map(Some),
            None => Ok(None),
        }
    }

    pub fn read(path: &Path, layer: Layer) -> Result<Self, PolicyError> {
        let unusable = |cause: FileError| match cause {
            FileError::Io(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                Unexamined::because(path, cause).into()
            }
            cause => PolicyError::Unusable {
                path: path.into(),
                cause,
            },
        };
        if layer == Layer::System {
            let writable = ownership::writable_by_others(path);
            if let Some(writable) = writable.map_err(|cause| unusable(cause.into()))? {
                return Err(PolicyError::NotRootsAlone {
                    path: path.into(),
                    writable: writable.as_path().into(),
                });
            }
        }
        let bytes = files::read_limited(path, SMALL_FILE).map_err(unusable)?;
        match String::from_utf8(bytes) {
            Ok(text) => Self::parse(layer, path.to_owned(), text),
            Err(error) => {
                let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
                Err(PolicyError::InFile {
                    place: format!("{}:{line}", show(path)),
                    problem: Problem::NotUtf8,
                })
            }
        }
    }

    /// Parses `text` as the file at `path`.
    pub fn parse(layer: Layer, path: PathBuf, text: String) -> Result<Self, PolicyError> {
        let mut file = Self {
            layer,
            name: show(path.file_stem().unwrap_or_default()).into(),
            path: Some(path),
            newlines: text.match_indices('\n').map(|(at, _)| at).collect(),
            text: text.into(),
            top: Section::default(),
        };
        // The name is that of the directory which `${login}` stands for.
        if matches!(&*file.name, "" | "." | "..") {
            return Err(file.error(0, Problem::BadName));
        }
        file.top = toml::from_str(&file.text).map_err(|cause| file.malformed(cause))?;
        match &file.top.version {
            Some(version) if version.value == VERSION => {}
            Some(other) => return Err(file.error(other.offset, Problem::OtherVersion)),
            None => return Err(file.error(0, Problem::NoVersion)),
        }
        if layer == Layer::Project {
            project::check_only_tightens(&file)?;
        }
        Ok(file)
    }

    /// The `[agent]` table, if this is an agent's policy.
    pub fn agent(&self) -> Option<&Agent> {
        self.top.agent.as_ref()
    }

    /// Whether this file, as an orchestrator's policy, applies by itself to `command`.
    pub fn is_for_command(&self, command: &str) -> bool {
        match &self.top.orchestrator {
            Some(table) if !table.commands.is_empty() => table.commands.has(command),
            _ => self.name == command,
        }
    }

    /// How plans and logs name this file as the source of a grant.
    pub fn source(&self) -> Source {
        match (self.agent(), &self.path) {
            (Some(_), _) => Source::Agent(self.name.clone()),
            (None, Some(path)) => Source::File(show(path).into()),
            (None, None) => Source::BuiltIn(self.name.clone()),
        }
    }

    /// `FILE:LINE` for the byte at `offset`.
    pub fn place(&self, offset: usize) -> String {
        match &self.path {
            Some(path) => {
                let line = 1 + self.newlines.partition_point(|&newline| newline < offset);
                format!("{}:{line}", show(path))
            }
            None => {
                let line = line_at(self.text.as_bytes(), offset);
                format!("built-in {}:{line}", self.name)
            }
        }
    }

    pub fn error(&self, offset: usize, problem: Problem) -> PolicyError {
        PolicyError::InFile {
            place: self.place(offset),
            problem,
        }
    }

    pub(super) fn malformed(&self, cause: toml::de::Error) -> PolicyError {
        let offset = cause.span().map_or(0, |span| span.start);
        let lines_before = line_at(self.text.as_bytes(), offset) - 1;
        let line = self.text.split('\n').nth(lines_before).unwrap_or_default();
        self.error(offset, mistakes::explain(&self.text, offset, line, cause))
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text
        .iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count()
}
