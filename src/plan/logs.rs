//! Checking that the command can neither write nor redirect an audit log.

use std::path::Path;

use super::PlanError;
use crate::base::paths::within;
use crate::base::resolve::{Resolved, resolve};
use crate::grant::Grant;
use crate::host::descriptors::KeptDescriptor;
use crate::model::Access;
use crate::policy::{AuditLog, LogKind};
use crate::state::Reliance;
use crate::sys::capabilities::as_caller;

/// The logs, resolved and each listed once.
pub fn check(
    logs: &[AuditLog],
    grant: &Grant,
    descriptors: &[KeptDescriptor],
) -> Result<Vec<AuditLog>, PlanError> {
    let mut checked: Vec<AuditLog> = Vec::new();
    for log in logs {
        let path = log.path.as_path().into();
        // After `--user`, the log's directory may be closed to all but root.
        let found = match as_caller(|| resolve(&log.path)) {
            Ok(found) => found,
            Err(cause) => return Err(PlanError::LogUnresolvable { path, cause }),
        };
        if is_exposed(&found, grant, descriptors) {
            return Err(PlanError::LogExposed(path));
        }
        if log.kind == LogKind::Journal && grant.rules.gives(Access::Socket, &found.path) {
            return Err(PlanError::JournalExposed(path));
        }
        log.add_once(found.path, &mut checked);
    }
    Ok(checked)
}

fn is_exposed(log: &Resolved, grant: &Grant, descriptors: &[KeptDescriptor]) -> bool {
    let is_passed_open = descriptors
        .iter()
        .any(|fd| fd.writable && Some(fd.inode) == log.inode);
    is_passed_open
        || grant.rules.can_write(&log.path)
        || grant.trust.planted_link(log, Reliance::Believe).is_some()
        || within(&log.path, Path::new("/dev"))
}
