//! What is kept for launches that keep credentials outside. None of it is a real key.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::fcntl::renameat;

use super::setup::Dirs;
use super::store::name_for_this_launch;
use super::{Content, SetupStep, Store, drafts, modes};
use crate::base::digest::fingerprint;
use crate::base::examine::{self, Examined};
use crate::base::files::{self, SMALL_FILE};

/// No launch takes this long between two steps of its set-up.
const SETUP_TIME: Duration = Duration::from_secs(10);

/// Launches in one workspace share an agent's stand-in home, so an agent may read the placeholder
/// login of a launch that started after its own. Each launch leaves an empty file that is named after
/// its placeholder, where no command can write.
pub struct PlaceholderNotes {
    dir: PathBuf,
    since: SystemTime,
}

impl PlaceholderNotes {
    pub fn step_for(&self, credential: &str, placeholder: &str) -> SetupStep {
        SetupStep {
            path: self.path_for(credential, placeholder),
            content: Content::Report(Vec::new()),
        }
    }

    /// Whether a launch that started with this one, or later, has made `placeholder`.
    pub fn know(&self, credential: &str, placeholder: &str) -> bool {
        let note = fs::symlink_metadata(self.path_for(credential, placeholder));
        note.and_then(|meta| meta.modified())
            .is_ok_and(|time| time >= self.since)
    }

    fn path_for(&self, credential: &str, placeholder: &str) -> PathBuf {
        let name = fingerprint(format!("{credential}\0{placeholder}").as_bytes());
        self.dir.join(name + ".placeholder")
    }
}

impl Store {
    /// The notes lie among the reports, and are swept as they are.
    pub fn placeholder_notes(&self) -> Option<PlaceholderNotes> {
        Some(PlaceholderNotes {
            dir: self.reports_dir()?,
            since: SystemTime::now() - SETUP_TIME,
        })
    }

    pub fn pinned_repository(&self) -> Examined<String> {
        let Some(file) = self.pin_file() else {
            return Ok(None);
        };
        let text = examine::contents(&file, SMALL_FILE)?;
        Ok(text.map(|text| String::from_utf8_lossy(&text).into_owned()))
    }

    pub fn step_to_pin(&self, repository: &str) -> Option<SetupStep> {
        Some(SetupStep {
            path: self.pin_file()?,
            content: Content::File(repository.into()),
        })
    }

    fn pin_file(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("pinned"))
    }

    /// A path for a file of certificates that only this launch has. The command can read it.
    pub fn new_roots_file(&self, number: usize) -> Option<PathBuf> {
        let name = format!("{}-{number}.pem", name_for_this_launch());
        Some(self.roots_dir()?.join(name))
    }

    /// Makes such a file from `parts`. It is kept for as long as some process has it open.
    pub fn make_roots_file(&self, path: &Path, parts: &[Arc<Vec<u8>>]) -> io::Result<File> {
        // It is locked where no command and no other launch can come first.
        let draft = self
            .dir()
            .ok_or(io::ErrorKind::NotFound)?
            .join(drafts::new_name());
        let mut dirs = Dirs::new(self);
        let (from, to) = (dirs.entry(&draft)?, dirs.entry(path)?);
        let mut file = modes::open_own(&from.dir, from.name)?;
        file.lock()?;
        renameat(&from.dir, from.name, &to.dir, to.name)?;
        for part in parts {
            file.write_all(part)?;
            file.write_all(b"\n")?;
        }
        Ok(file)
    }

    /// A command could lock such a file, which would only keep it.
    pub fn remove_unused_roots_files(&self) {
        for entry in self.roots_dir().iter().flat_map(|dir| files::entries(dir)) {
            if File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn roots_dir(&self) -> Option<PathBuf> {
        Some(self.reports_dir()?.join("roots"))
    }
}
