//! Who is launching, and from where.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};

use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs;
use crate::previous::plan::Report;
use crate::previous::text::show;

pub struct Caller {
    /// Resolved.
    pub home: Option<PathBuf>,
    /// The symlinks that `$HOME` passes through.
    pub home_links: Vec<PathBuf>,
    /// The launch that this one is nested in.
    pub outer: Option<Report>,
}

impl Caller {
    pub fn find() -> Result<Self> {
        let home = path_var("HOME")
            .or_else(account_home)
            .and_then(|home| fs::resolve(&home).ok());
        // Containers give a uid without a passwd entry `/` as its home.
        let (home, home_links) = match home {
            Some(home) if home.path != Path::new("/") => (Some(home.path), home.links),
            _ => (None, Vec::new()),
        };
        Ok(Self {
            home,
            home_links,
            outer: Report::running()?,
        })
    }

    /// The launcher's own directory under an XDG base directory.
    pub fn xdg(&self, variable: &str, in_home: &str) -> Option<PathBuf> {
        let base = path_var(variable).or_else(|| Some(self.home.as_ref()?.join(in_home)))?;
        Some(base.join("inbounds"))
    }

    pub fn config_dir(&self) -> Option<PathBuf> {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    /// Expands a leading `~`. A relative path stays relative.
    pub fn expand(&self, given: &Path) -> Result<PathBuf> {
        if given.as_os_str().as_encoded_bytes().trim_ascii().is_empty() {
            refuse!("the path is blank; name one, or leave it out");
        }
        match (given.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => Ok(home.join(rest)),
            (Ok(_), None) => refuse!("there is no home directory for `~`; set HOME"),
            (Err(_), _) => Ok(given.to_owned()),
        }
    }

    /// A path from the command line, made absolute against the caller's directory.
    pub fn absolute(&self, option: &str, given: &Path) -> Result<PathBuf> {
        let describe = || format!("{option} '{}'", show(given));
        std::path::absolute(self.expand(given).context(describe)?).context(describe)
    }
}

/// A variable's value, unless it is unset or empty.
pub fn var(name: impl AsRef<OsStr>) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A variable that holds an absolute path.
pub fn path_var(name: &str) -> Option<PathBuf> {
    var(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}

/// The home directory in the user database, which no variable moves.
pub fn account_home() -> Option<PathBuf> {
    User::from_uid(geteuid())
        .ok()?
        .map(|user| user.dir)
        .filter(|dir| dir.is_absolute())
}
