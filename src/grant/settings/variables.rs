//! The variables as the command will have them, which decide where its tools look.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::base::pattern::fits_any_in_either_case;
use crate::base::scrub::shell::Treatment;
use crate::grant::builder::Builder;
use crate::host::Caller;
use crate::policy::{Filter, Policy, Ruling};
use crate::state::Store;

#[derive(Clone, Copy)]
pub struct Variables<'a> {
    policy: &'a Policy,
    caller: &'a Caller,
    store: &'a Store,
}

impl<'a> Variables<'a> {
    pub fn of(builder: &Builder<'a>) -> Self {
        Self {
            policy: builder.policy,
            caller: builder.caller,
            store: builder.store,
        }
    }

    fn filter(self) -> Filter<'a> {
        Filter {
            policy: &self.policy.env,
            ceiling: &self.policy.ceiling,
        }
    }

    /// The value that the command gets, or the user's own in place of a private path. The home
    /// directory has the name `~`.
    pub fn get(self, name: &str) -> Option<OsString> {
        if name == "~" {
            return self.caller.home.clone().map(OsString::from);
        }
        let own = self.caller.env.get(name);
        match self.policy.env.set.get(OsStr::new(name)) {
            Some(_) if self.is_redirected(name) => own.map(OsStr::to_owned),
            Some(value) => Some(value.clone()).filter(|value| !value.is_empty()),
            None => self.filter().apply(OsStr::new(name), own?),
        }
    }

    /// Whether a policy points the variable at a private directory.
    pub fn is_redirected(self, name: &str) -> bool {
        let value = self.policy.env.set.get(OsStr::new(name));
        value.is_some_and(|value| self.store.is_private(Path::new(value)))
    }

    pub fn is_forbidden(self, name: &str) -> bool {
        self.policy.ceiling.forbids_variable(OsStr::new(name))
    }

    /// Whether the caller has the variable, and the command does not get it.
    pub fn is_dropped(self, name: &str) -> bool {
        self.caller.env.get(name).is_some() && self.get(name).is_none()
    }

    /// What becomes of a variable to which a shell's start-up file gives `value`.
    pub fn treatment(self, name: &str, value: &str) -> Treatment {
        if self.is_redirected(name) {
            return Treatment::Redirected;
        }
        // The launch sets this one. A script may still make a directory of its own for it.
        if name == "TMPDIR" && !value.contains(['(', '`']) && !value.contains(name) {
            return Treatment::Dropped;
        }
        let is_withheld = fits_any_in_either_case(&self.policy.env.withheld, OsStr::new(name));
        // A script's own variables have small letters, and must not be taken for built-in names.
        if !is_withheld && !self.is_forbidden(name) && name.contains(char::is_lowercase) {
            return Treatment::Kept;
        }
        match self.filter().ruling(OsStr::new(name), OsStr::new(value)) {
            Ruling::Forbidden => Treatment::Withheld,
            Ruling::Dropped if is_withheld => Treatment::Withheld,
            Ruling::Dropped => Treatment::Dropped,
            _ => Treatment::Kept,
        }
    }
}
