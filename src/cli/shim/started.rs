//! Telling whether the launcher has been started as a shim.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::base::resolve::existing;
use crate::cli::Error;
use crate::cli::arguments::PROGRAM;
use crate::host::Caller;
use crate::host::search_path::SHIM_MARKER;
use crate::policy::catalog::{self, BUILT_IN, BuiltIn, Group};
use crate::sys::queries::executed_path;

/// The command that the launcher stands in for, if it does. `program` is its own first argument.
pub fn command_behind(program: Option<&OsString>) -> Result<Option<OsString>, Error> {
    let Some(program) = program.map(Path::new) else {
        return Ok(None);
    };
    let name = program.file_name().and_then(OsStr::to_str);
    if name == Some(PROGRAM) {
        return Ok(None);
    }
    // A shell starts a shim by its bare name, and the usual ones then need no look at any file.
    let is_it =
        |policy: &BuiltIn| policy.group == Group::Agent && program == Path::new(policy.name);
    if BUILT_IN.iter().any(is_it) {
        return Ok(Some(program.into()));
    }
    let caller = Caller::read()?;
    if caller.program_behind(program).is_some() {
        return Ok(Some(program.into()));
    }
    if let Some(name) = name
        && catalog::agent(name, &caller)?.is_some()
    {
        return Ok(Some(name.into()));
    }
    Ok(marked_shim())
}

/// The name of the link that has led to the marker. Whoever starts a shim chooses its first argument.
fn marked_shim() -> Option<OsString> {
    let started = existing(std::path::absolute(executed_path()?).ok()?)?;
    let mut links = started.links.iter();
    let leads_to_marker = |link: &&PathBuf| {
        link.read_link()
            .is_ok_and(|target| target.ends_with(SHIM_MARKER))
    };
    Some(links.find(leads_to_marker)?.file_name()?.to_owned())
}
