//! Turns a plan into the state of this process, and then into the command. All `unsafe` is here.
//!
//! The launcher has one thread throughout, so everything done here holds for the whole process.

#![allow(unsafe_code)]

pub mod descriptors;
mod egress;
pub mod host;
mod landlock;
mod mounts;
mod namespaces;
pub mod privileges;
pub mod ptrace;
pub mod raw;
mod seccomp;
mod sys;

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use tracing::debug;

use crate::previous::audit::Audit;
use crate::previous::error::{Context, Error, Result};
use crate::previous::plan::Plan;
use crate::previous::plan::guarantee::Guarantee;
use crate::previous::text::show;
pub use seccomp::is_inside;

/// Proof that every layer of a plan is in force. Nothing else can start the command.
pub struct Enforced<'a>(&'a Plan);

pub fn enforce<'a>(plan: &'a Plan, audit: &Audit) -> Result<Enforced<'a>> {
    // Rules bind inodes, so those made now still hold once the mounts have changed.
    debug!("building the Landlock ruleset");
    let mut ruleset = landlock::Ruleset::new(plan)?;
    if let Some(layout) = &plan.layout {
        let proxy = plan
            .egress
            .as_ref()
            .map(|egress| egress::start(egress, audit))
            .transpose()?;
        debug!("entering namespaces");
        namespaces::enter(
            &plan.host.namespaces,
            plan.holds(Guarantee::Ipc),
            proxy.is_some(),
        )
        .context(|| "cannot enter namespaces; try --no-namespaces")?;
        debug!("mounting");
        mounts::apply(layout)?;
        ruleset.add_private(layout)?;
        proxy.map(egress::Proxy::connect).transpose()?;
    }
    debug!("dropping capabilities");
    privileges::drop_all().context(|| "cannot drop capabilities")?;
    let cwd = plan
        .cwd
        .reopen()
        .and_then(|dir| Ok(nix::unistd::fchdir(dir)?));
    cwd.context(|| {
        format!(
            "cannot enter {} (as root, try --user workspace)",
            show(&plan.cwd.path)
        )
    })?;
    debug!("applying Landlock");
    ruleset.restrict()?;
    debug!("applying seccomp");
    seccomp::apply(&seccomp::Filter::for_command(plan))
        .context(|| "cannot install the seccomp filter")?;
    debug!("closing descriptors");
    descriptors::close_on_exec(&plan.descriptors)
        .context(|| "cannot close inherited descriptors")?;
    Ok(Enforced(plan))
}

impl Enforced<'_> {
    /// Becomes the command: same pid, terminal, signal mask and dispositions.
    pub fn exec(self, program: &Path) -> Result<Infallible> {
        let text =
            |text: &OsStr| CString::new(text.as_bytes()).context(|| "an argument or variable");
        let argv = self
            .0
            .argv
            .iter()
            .map(|word| text(word))
            .collect::<Result<Vec<_>>>()?;
        let pairs = self
            .0
            .env
            .iter()
            .map(|(name, value)| text(&[&**name, value].join(OsStr::new("="))));
        let env = pairs.collect::<Result<Vec<_>>>()?;
        debug!("exec {}", show(program));
        let Err(errno) = nix::unistd::execvpe(&text(program.as_os_str())?, &argv, &env);
        let message = format!("cannot run {}: {}", show(program), errno.desc());
        Err(match errno {
            Errno::ENOENT => Error::NotFound(format!("{message}; is its interpreter installed?")),
            _ => Error::NotExecutable(format!(
                "{message}; `inbounds trace` shows what it is denied"
            )),
        })
    }
}

/// A static binary cannot safely load the host's name-service modules, so it uses the built-in ones.
pub fn use_built_in_name_services() {
    #[cfg(all(target_feature = "crt-static", target_env = "gnu"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        for (database, services) in [
            (c"passwd", c"files"),
            (c"group", c"files"),
            (c"initgroups", c"files"),
            (c"hosts", c"files dns"),
        ] {
            // SAFETY: both are C strings, and no other thread can be looking up a name.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
