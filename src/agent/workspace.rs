//! Choosing the workspace.

use std::path::{Path, PathBuf};

use super::{Invocation, InvocationError, Role};
use crate::base::resolve::Resolved;
use crate::host::Caller;
use crate::host::directory::directory;
use crate::model::{Layer, Options, Origin, Source};

/// The directory that the command works in. It is resolved, but not yet checked.
pub struct Workspace {
    pub dir: Resolved,
    /// What chose it, for a refusal.
    pub origin: Origin,
    /// The directory that the agent would have started in, had its own arguments named no other.
    /// Relative paths to files in those arguments start here.
    pub start_dir: PathBuf,
}

impl Workspace {
    /// `--cwd`, or else the agent's own option for it, or else the caller's directory.
    ///
    /// A probe has no workspace, so that it works from anywhere.
    pub fn choose(
        invocation: &Invocation,
        options: &Options,
        caller: &Caller,
    ) -> Result<Option<Self>, InvocationError> {
        if options.cwd.is_none() && invocation.is_probe() && invocation.mentions.is_empty() {
            return Ok(None);
        }
        let mut workspace = Self::at_start(options, caller)?;
        let mut leaves_callers_dir = options.cwd.is_some();

        for mention in &invocation.mentions {
            if mention.role != Role::Workspace {
                continue;
            }
            // A path that cannot be expanded is refused when it is granted.
            let Ok(path) = caller.expand("", &mention.path) else {
                continue;
            };
            let dir = directory(&mention.origin, &workspace.start_dir.join(path))
                .map_err(InvocationError::AgentWorkspace)?;
            leaves_callers_dir |= dir.path != workspace.start_dir;
            if options.cwd.is_none() {
                workspace.dir = dir;
                workspace.origin.label = Some(mention.origin.to_string());
            }
        }

        let may_leave = caller.outer.as_ref().is_none_or(|outer| outer.nested_cwd);
        if leaves_callers_dir && !may_leave {
            return Err(InvocationError::NestedElsewhere);
        }
        Ok(Some(workspace))
    }

    fn at_start(options: &Options, caller: &Caller) -> Result<Self, InvocationError> {
        let mut origin = Origin::new(Layer::Flag, Source::Cwd);
        let dir = match &options.cwd {
            Some(given) => {
                origin.label = Origin::option_with_value("--cwd", given).label;
                directory(&origin, &caller.absolute("--cwd", given)?)?
            }
            None => {
                origin.label = Some("the current directory (see --cwd)".to_owned());
                match &caller.current_dir {
                    Ok(current_dir) => directory("cwd", current_dir)?,
                    Err(errno) => return Err(InvocationError::NoCurrentDir((*errno).into())),
                }
            }
        };
        let start_dir = dir.path.clone();
        Ok(Self {
            dir,
            origin,
            start_dir,
        })
    }

    /// `options` as they apply to a launch with this workspace, or to a probe, which has none.
    pub fn adjust_options(workspace: Option<&Self>, options: Options, caller: &Caller) -> Options {
        match workspace {
            Some(_) => options,
            None => caller.env.for_probe(options),
        }
    }

    pub fn path(&self) -> &Path {
        &self.dir.path
    }

    /// Whether the agent's own option chose the workspace, so that a relative path in its arguments
    /// no longer means what the user meant.
    pub fn has_moved(&self) -> bool {
        self.dir.path != self.start_dir
    }
}
