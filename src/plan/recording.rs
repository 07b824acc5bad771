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
    outer: Vec<OsText>,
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
        if let Some(recording) = outer.and_then(|outer| outer.recording.as_ref()) {
            recorders.outer.clone_from(&recording.sockets);
        }
        recorders
    }

    fn sockets(&self) -> impl Iterator<Item = &Path> {
        let outer = self.outer.iter().map(|socket| &**socket);
        outer.chain(self.own.as_deref())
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

    pub fn report(&self) -> Option<Recording> {
        let sockets = Vec::from_iter(self.sockets().map(OsText::from));
        (!sockets.is_empty()).then(|| Recording {
            sockets,
            parent: std::process::id(),
        })
    }
}
