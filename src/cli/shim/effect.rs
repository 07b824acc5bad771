//! What an installed shim does, and whether a shell would get to it.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::login_shell;
use crate::base::text::show;
use crate::cli::agents;
use crate::host::Caller;
use crate::host::search_path::{self, is_executable, is_shim};

pub struct Effects<'a> {
    caller: &'a Caller,
    /// The shell is started only if there is a shim to look for.
    login_path: OnceCell<io::Result<OsString>>,
}

impl<'a> Effects<'a> {
    pub fn new(caller: &'a Caller) -> Self {
        let login_path = OnceCell::new();
        Self { caller, login_path }
    }

    /// What `shim` does when it is started by its path.
    pub fn of_starting(&self, shim: &Path) -> String {
        let effect = match agents::program(name_of(shim), self.caller) {
            _ if !shim.exists() => "is broken: its launcher has moved, so PATH leads past it to \
                                    the unconfined command; run `inbounds shim install`"
                .to_owned(),
            Some(program) => format!("starts {}", show(program)),
            None => "starts nothing: the command is not on PATH".to_owned(),
        };
        format!("{} {effect}", show(shim))
    }

    /// The same, and whether its name would lead to it.
    pub fn of(&self, shim: &Path) -> String {
        let effect = self.of_starting(shim);
        match self.obstacle(shim) {
            Some(obstacle) if shim.exists() => format!("{effect}, but {obstacle}"),
            _ => effect,
        }
    }

    fn obstacle(&self, shim: &Path) -> Option<String> {
        let dir = show(shim.parent()?);
        if let Some(real) = self.real_if_first(shim, search_path::dirs(self.caller)) {
            let real = show(real);
            return Some(format!(
                "is shadowed: PATH finds {real} first; put {dir} first on PATH"
            ));
        }
        match self
            .login_path
            .get_or_init(|| login_shell::path(self.caller))
        {
            Ok(path) => {
                let real = show(self.real_if_first(shim, std::env::split_paths(path))?);
                Some(format!(
                    "is shadowed: a login shell's PATH finds {real} first; put {dir} first on PATH \
                     at the end of ~/.profile, or of your shell's own login file"
                ))
            }
            Err(cause) => Some(format!(
                "a login shell's PATH could not be checked: {cause}"
            )),
        }
    }

    /// The first program in `dirs` that has the name of `shim`, unless that is a shim too.
    fn real_if_first(&self, shim: &Path, dirs: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
        let mut candidates = dirs.map(|dir| dir.join(name_of(shim)));
        let first = candidates.find(|path| path.is_file() && is_executable(path))?;
        (!is_shim(self.caller, &first)).then_some(first)
    }
}

fn name_of(shim: &Path) -> &OsStr {
    shim.file_name().unwrap_or_default()
}
