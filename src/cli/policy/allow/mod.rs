//! `inbounds policy allow`: saving a grant in the user's policy, or taking one out.

mod add;
mod remove;
mod user_policy;

use std::io;
use std::path::{Path, PathBuf};

use crate::base::os_text::OsText;
use crate::base::resolve::resolve;
use crate::cli::Error;
use crate::cli::arguments::AllowArgs;
use crate::cli::output::Output;
use crate::cli::workspace::NamedWorkspace;
use crate::host::Caller;
use crate::model::{Allowance, Reach};
use crate::policy::{EditError, Scope};
use crate::state::journal::JournalError;
use crate::state::{PlantedPath, Store, Trust};

#[derive(Debug, thiserror::Error)]
pub enum AllowError {
    #[error(
        "a command cannot change its own grants; ask the user to run `inbounds policy allow` \
         outside the sandbox"
    )]
    InsideLaunch,
    #[error("there is no home directory to keep a policy in; set HOME or XDG_CONFIG_HOME")]
    NoConfigDir,
    #[error("{0} is a socket, which cannot be saved; list it under `files.sockets` in your policy")]
    Socket(OsText),
    #[error("{0} belongs to one process, so it cannot be saved")]
    OfOneProcess(OsText),
    #[error("{0} does not exist; to save a host, write --host {0}")]
    LooksLikeHost(String),
    #[error("not saved in {policy}: {wanted}{hint}")]
    NotSaved {
        policy: OsText,
        wanted: String,
        hint: String,
    },
    #[error(
        "a command could have planted {0}, which leads to your policy; check it{accept}",
        accept = .0.or_accept_change()
    )]
    PlantedPolicy(PlantedPath),
    #[error("{0} is read-only; make it writable, or add the grant where that file comes from")]
    ReadOnly(OsText),
    #[error("{0} was changed by another program just now; try again")]
    ChangedMeanwhile(OsText),
    #[error("cannot write {path}: {cause}")]
    Write { path: OsText, cause: io::Error },
    #[error("the policy is changed, but running launches have not been told: {0}")]
    NotAnnounced(JournalError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Edit(#[from] EditError),
}

pub fn run(args: &AllowArgs, caller: &Caller) -> Result<Output, Error> {
    // The sandbox keeps the policy out of reach too. This says so more clearly.
    if caller.is_nested() {
        return Err(AllowError::InsideLaunch.into());
    }
    let reach = reach(args, caller)?;
    let store = Store::find(caller, reach.dir());
    let trust = Trust::load(&store, caller)?;
    let scope = Scope::new(caller, &store, &trust, reach.dir());
    if args.remove {
        remove::run(args, &reach, scope)
    } else {
        add::run(args, &reach, scope)
    }
}

/// The workspace is chosen as a launch chooses it. One that is gone may have grants to remove.
fn reach(args: &AllowArgs, caller: &Caller) -> Result<Reach, Error> {
    if args.everywhere {
        return Ok(Reach::Everywhere);
    }
    let from_variable = caller.env.get("INBOUNDS_CWD").map(Path::new);
    let workspace = NamedWorkspace::find(args.cwd.as_deref().or(from_variable), caller)?;
    Ok(Reach::of(Some(&workspace.resolved)))
}

/// What the arguments ask for. A path is resolved, so that no link can move the grant later.
fn allowance(args: &AllowArgs, caller: &Caller) -> Result<Allowance, Error> {
    if let Some(host) = &args.host {
        return Ok(Allowance::Host(host.clone()));
    }
    let typed = args.typed_path(caller)?.unwrap_or_default();
    let found = resolve(&typed).map_err(|cause| Error::file(&typed, cause))?;
    Ok(args.allowance_of(&found.path))
}

impl AllowArgs {
    /// The path made absolute, with its links still in it.
    fn typed_path(&self, caller: &Caller) -> Result<Option<PathBuf>, Error> {
        match &self.path {
            Some(path) => Ok(Some(caller.absolute("the path", path)?)),
            None => Ok(None),
        }
    }

    fn allowance_of(&self, path: &Path) -> Allowance {
        if self.write {
            Allowance::Write(path.into())
        } else {
            Allowance::Read(path.into())
        }
    }
}
