//! What can be known, from inside a launch, about the grants that another launch would refuse.

use crate::base::resolve::Resolver;
use crate::grant::Blocked;
use crate::host::Caller;
use crate::policy::{Limits, Policy, PolicyError, catalog};
use crate::state::Store;

/// The user's policy cannot be read from inside, so only the system's counts.
pub struct SystemBounds {
    pub blocked: Blocked,
    pub limits: Limits,
}

impl SystemBounds {
    pub fn read(caller: &Caller) -> Result<Self, PolicyError> {
        let store = Store::find(caller, None);
        let policy = match catalog::system_file()? {
            Some(file) => Policy::of_file_anywhere(&file, caller, &store)?,
            None => Policy::default(),
        };
        Ok(Self {
            blocked: Blocked::new(&policy, caller, &store, &Resolver::default()),
            limits: Limits::new(&policy.ceiling, caller),
        })
    }
}
