//! The sockets through which nested launches reach the audit logs.

use std::path::{Path, PathBuf};

use super::Brokering;
use crate::base::os_text::OsText;
use crate::base::resolve::Resolved;
use crate::grant::{Inputs, LauncherPath};
use crate::host::Kernel;
use crate::model::report::Recording;
use crate::model::{ABI_SOCKETS, Access, Duty, Guarantee, Guarantees, Report};

#[derive(Default)]
pub struct Recorders {
    /// Where this launch's own recorder is to listen. It has one if it has a log.
    pub own: Option<PathBuf>,
    outer: Option<Recording>,
}

impl Recorders {
    pub fn choose(
        inputs: &Inputs,
        kernel: &Kernel,
        broker: &Brokering,
        guarantees: &Guarantees,
    ) -> Self {
        let outer = inputs.caller.outer.as_ref();
        let can_grant_one = kernel.abi >= ABI_SOCKETS || broker.does(Duty::Sockets);
        let closes_all = guarantees.holds(Guarantee::Sockets) && !can_grant_one;
        // Without /proc no helper can start, and no launcher can be found from inside.
        let has_proc = inputs.caller.launcher.is_some();
        if closes_all || outer.is_some_and(Report::closes_sockets) || !has_proc {
            return Self::default();
        }

        let mut recorders = Self::default();
        if !inputs.policy.logs.is_empty() {
            recorders.own = inputs.store.new_recorder_socket();
        }
        recorders.outer = outer.and_then(|outer| outer.recording.clone());
        recorders
    }

    fn sockets(&self) -> impl Iterator<Item = &Path> {
        let outer = self.outer.iter().flat_map(|outer| &outer.sockets);
        outer.map(|socket| &**socket).chain(self.own.as_deref())
    }

    pub fn has(&self, path: &Path) -> bool {
        self.sockets().any(|socket| socket == path)
    }

    pub fn to_grant(&self) -> impl Iterator<Item = LauncherPath> {
        self.sockets().map(|socket| LauncherPath {
            target: Resolved::unchecked(socket),
            access: Access::Socket,
        })
    }

    /// Without a recorder of its own, this is the same in each launch, and so is the report's file.
    pub fn report(&self) -> Option<Recording> {
        if self.own.is_none() {
            return self.outer.clone();
        }
        Some(Recording {
            sockets: self.sockets().map(OsText::from).collect(),
            pid: std::process::id(),
        })
    }
}
