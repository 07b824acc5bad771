//! Finding the command, and granting what it takes to run it.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::builder::Builder;
use crate::agent::Invocation;
use crate::base::os_text::OsText;
use crate::base::resolve::{Resolved, existing};
use crate::base::{files, status};
use crate::host::Caller;
use crate::host::search_path::{self, SearchError};
use crate::state::{PlantedPath, Reliance};

/// The kernel's limit on interpreters that are scripts themselves.
const MAX_INTERPRETERS: usize = 5;
/// The kernel reads this much of a script's first line.
const FIRST_LINE_BYTES: usize = 256;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("no command was given; try `inbounds claude` or `inbounds --help`")]
    NoCommand,
    #[error(transparent)]
    Search(#[from] SearchError),
    #[error("{name} needs {needed}, which was not found; install it")]
    MissingInterpreter { name: OsText, needed: OsText },
    #[error("{name} needs {needed}, which is not granted; add --read {needed}")]
    NotGranted { name: OsText, needed: OsText },
    #[error(
        "{name} needs {needed}, which is not granted, as a command could have written {planted}; \
         add --read {needed}{}",
        .planted.or_accept()
    )]
    BehindPlantedPath {
        name: OsText,
        needed: OsText,
        planted: PlantedPath,
    },
}

impl ProgramError {
    pub fn status(&self) -> u8 {
        match self {
            Self::NoCommand => status::REFUSED,
            Self::Search(error) => error.status(),
            Self::MissingInterpreter { .. } => status::NOT_FOUND,
            Self::NotGranted { .. } | Self::BehindPlantedPath { .. } => status::NOT_EXECUTABLE,
        }
    }

    /// The command's name, if no such command was found.
    pub fn command_not_found(&self) -> Option<&OsStr> {
        match self {
            Self::Search(SearchError::NotOnPath(name) | SearchError::NotAtPath { name, .. }) => {
                Some(&name.0)
            }
            _ => None,
        }
    }
}

impl Builder<'_> {
    /// Grants the command's installation and those of its interpreters, and returns the path to
    /// run.
    pub fn grant_program(&mut self, invocation: &Invocation) -> Result<PathBuf, ProgramError> {
        let name = invocation.command.first().ok_or(ProgramError::NoCommand)?;
        let start_dir = match self.workspace {
            Some(workspace) => &workspace.dir.path,
            None => self.caller.current_dir.as_deref().unwrap_or(Path::new("/")),
        };
        let mut program = search_path::find(self.caller, name, start_dir)?;
        if let Some(real) = self.caller.program_behind(&program) {
            program = real.to_owned();
        } else if search_path::is_shim(self.caller, &program) {
            let agent = program.file_name().unwrap_or(name);
            program = search_path::find(self.caller, agent, start_dir)?;
        }
        self.grant_with_interpreters(name, &program, start_dir)?;
        Ok(program)
    }

    pub fn grant_with_interpreters(
        &mut self,
        name: &OsStr,
        program: &Path,
        start_dir: &Path,
    ) -> Result<(), ProgramError> {
        let name = OsText::from(name);
        let mut next = program.to_owned();
        // The first link or script on the way that a command could have written. Nothing that
        // comes after it is granted.
        let mut planted = None;
        for _ in 0..=MAX_INTERPRETERS {
            let Some(file) = self.resolver.existing(&next) else {
                let needed = OsText::from(&next);
                return Err(ProgramError::MissingInterpreter { name, needed });
            };
            if planted.is_none() {
                planted = self.trust.planted_link(&file, Reliance::Believe);
            }
            if planted.is_none() {
                self.grant_installation_of(&file);
            }
            if !self.rules.can_read(&file.path) {
                let needed = OsText::from(&file.path);
                return Err(match planted {
                    Some(planted) => ProgramError::BehindPlantedPath {
                        name,
                        needed,
                        planted,
                    },
                    None => ProgramError::NotGranted { name, needed },
                });
            }

            let start = first_bytes(&file).unwrap_or_default();
            if is_32_bit(&start) {
                self.notices.push(format!(
                    "{} is a 32-bit program, which the sandbox kills; use a 64-bit build",
                    OsText::from(&file.path)
                ));
            }
            let Some(interpreter) = interpreter_of(&start, start_dir, self.caller) else {
                break;
            };
            if planted.is_none() {
                planted = self.trust.planted(&file.path, Reliance::Believe);
            }
            next = interpreter;
        }
        Ok(())
    }
}

/// No link is followed, so the bytes come from the path that `Trust` is asked about.
fn first_bytes(program: &Resolved) -> Option<Vec<u8>> {
    let mut start = [0; FIRST_LINE_BYTES];
    let length = files::open_exact_to_read(&program.path)
        .ok()?
        .read(&mut start)
        .ok()?;
    Some(start[..length].to_vec())
}

/// Whether this starts a program for the 32-bit mode of this processor. One for another processor
/// runs under an emulator, whose system calls are native.
fn is_32_bit(start: &[u8]) -> bool {
    const MACHINE_OFFSET: usize = 18;
    let machine = if cfg!(target_arch = "x86_64") {
        libc::EM_386
    } else {
        libc::EM_ARM
    };
    let rest = start.get(MACHINE_OFFSET..).unwrap_or_default();
    start.starts_with(b"\x7fELF") && rest.starts_with(&machine.to_le_bytes())
}

/// The words after the `#!` of a script. There are none for another kind of file.
fn first_line_words(start: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = start.strip_prefix(b"#!").unwrap_or_default();
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    line.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}

/// The interpreter that the first line of `script` names, and its options.
pub fn interpreter_command(script: &Path) -> Vec<OsString> {
    let start = existing(script).and_then(|file| first_bytes(&file));
    let start = start.unwrap_or_default();
    let words = first_line_words(&start).map(OsStr::from_bytes);
    words.map(OsStr::to_owned).collect()
}

/// The program that the first line of a script names, looking through `env`.
fn interpreter_of(start: &[u8], start_dir: &Path, caller: &Caller) -> Option<PathBuf> {
    let mut words = first_line_words(start);
    let first = Path::new(OsStr::from_bytes(words.next()?));
    if !first.ends_with("env") {
        return Some(start_dir.join(first));
    }
    // The program comes after env's own options and assignments.
    let name = words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='))?;
    search_path::find(caller, OsStr::from_bytes(name), start_dir).ok()
}
