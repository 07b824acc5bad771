//! Finding a directory for the scratch files: one that can be written, and that the launch does not
//! grant.

use std::path::Path;

use super::error::{ChildError, Unsuitable, VerifyError};
use super::launcher::{Additions, Launcher, read_json};
use super::scratch::{OUTSIDE, READABLE, Scratch, WRITABLE};
use crate::base::text::say;
use crate::cli::Error;
use crate::host::Caller;
use crate::launch;
use crate::model::{Operation, Options, Report, Request, Viewpoint};

const CURRENT_DIR: &str = ".";

/// These are tried after TMPDIR. A minimal container may have none but the current directory.
const USUAL_PARENTS: [&str; 5] = ["/var/tmp", "/tmp", "/dev/shm", CURRENT_DIR, ".."];

/// The scratch files, the options that grant some of them, and the plan that results.
pub struct Setup {
    pub scratch: Scratch,
    pub additions: Additions,
    pub report: Report,
}

/// The workspace of the launch that is put to the test.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Workspace {
    Users,
    /// The writable one of the scratch directories.
    Scratch,
}

impl Setup {
    /// With `--user`, this process becomes that user, who then owns the files.
    pub fn find(launcher: &Launcher, options: &Options, caller: &Caller) -> Result<Self, Error> {
        let request = Request {
            options: options.clone(),
            command: vec![launcher.program.clone().into()],
        };
        let refusal = match launch::plan(&request) {
            Ok(_) => return Ok(Self::for_accepted_launch(launcher, options, caller)?),
            Err(refusal) if options.cwd.is_some() => return Err(refusal.into()),
            Err(refusal) => refusal,
        };

        // The current directory may be all that is wrong with the launch.
        let setup = Self::for_refused_launch(launcher, caller)?;
        if !options.quiet {
            say(&format!(
                "using a scratch workspace, as this one is refused: {refusal}"
            ));
        }
        Ok(setup)
    }

    /// The user's options are sound by themselves, so any refusal is the directory's fault.
    fn for_accepted_launch(
        launcher: &Launcher,
        options: &Options,
        caller: &Caller,
    ) -> Result<Self, VerifyError> {
        let mut reason = Unsuitable::NotWritable;
        for parent in parents(caller) {
            // The current directory is outside the grant only if it stops being the workspace.
            let workspace = if options.cwd.is_none() && parent == Path::new(CURRENT_DIR) {
                Workspace::Scratch
            } else {
                Workspace::Users
            };
            match Self::try_in(parent, workspace, launcher) {
                Ok(setup) => return Ok(setup),
                Err(Unsuitable::NotWritable) => {}
                Err(other) => reason = other,
            }
        }
        Err(VerifyError::NoDirectory(reason))
    }

    /// A launch that is refused without the scratch options, and with them in every directory, is
    /// refused for its own options.
    fn for_refused_launch(launcher: &Launcher, caller: &Caller) -> Result<Self, VerifyError> {
        let mut first_refusal: Option<ChildError> = None;
        let mut was_planned = false;
        for parent in parents(caller) {
            match Self::try_in(parent, Workspace::Scratch, launcher) {
                Ok(setup) => return Ok(setup),
                Err(Unsuitable::NotWritable) => {}
                Err(Unsuitable::Granted) => was_planned = true,
                Err(Unsuitable::Refused(refusal)) => {
                    first_refusal.get_or_insert(refusal);
                }
            }
        }
        if was_planned {
            return Err(VerifyError::NoDirectory(Unsuitable::Granted));
        }
        match first_refusal {
            Some(refusal) => Err(refusal.into()),
            None => Err(VerifyError::NoDirectory(Unsuitable::NotWritable)),
        }
    }

    fn try_in(
        parent: &Path,
        workspace: Workspace,
        launcher: &Launcher,
    ) -> Result<Self, Unsuitable> {
        let Ok(scratch) = Scratch::create_in(parent) else {
            return Err(Unsuitable::NotWritable);
        };
        let root = scratch.confined_root();
        let mut additions = Additions::new(scratch.path());
        additions.option("--write", root.join(WRITABLE));
        additions.option("--read", root.join(READABLE));
        if workspace == Workspace::Scratch {
            additions.option("--cwd", root.join(WRITABLE));
        }

        let report: Report = read_json(launcher.plan(&additions)).map_err(Unsuitable::Refused)?;
        let permissions = report.permissions(Viewpoint::OnPaper);
        if permissions.allows(Operation::Read, &root.join(OUTSIDE)) {
            return Err(Unsuitable::Granted);
        }
        Ok(Self {
            scratch,
            additions,
            report,
        })
    }
}

fn parents(caller: &Caller) -> Vec<&Path> {
    let mut parents = Vec::from_iter(caller.env.path("TMPDIR"));
    parents.extend(USUAL_PARENTS.map(Path::new));
    parents
}
