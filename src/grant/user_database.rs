//! Letting the command look up a user whom only a name service knows, as with LDAP or SSSD.

use std::path::Path;

use nix::unistd::{User, getegid};

use super::admit::{Candidate, Purpose};
use super::{Grant, Inputs, Substitute};
use crate::base::files::{self, SMALL_FILE};
use crate::base::resolve::{FileKind, Resolved, existing};
use crate::base::text::show;
use crate::host::{Caller, Kernel};
use crate::model::{Access, Layer, Origin, Source};

/// Where the C library and its modules ask nscd, SSSD, nslcd and winbind.
const SOCKETS: [&str; 4] = [
    "/run/nscd/socket",
    "/var/lib/sss/pipes/nss",
    "/run/nslcd/socket",
    "/run/samba/winbindd/pipe",
];
const PASSWD: &str = "/etc/passwd";

impl Grant {
    /// With mounts, the command's `/etc/passwd` gets the entry. Otherwise the name service's socket
    /// is granted, if the launch `may_ask` one.
    pub fn with_own_account(mut self, inputs: &Inputs, kernel: &Kernel, may_ask: bool) -> Self {
        let caller = &inputs.caller;
        if caller.uid.is_root() || caller.is_nested() {
            return self;
        }
        let Ok(mut passwd) = files::read_limited(Path::new(PASSWD), SMALL_FILE) else {
            return self;
        };
        if lists_uid(&passwd, caller) {
            return self;
        }
        let is_socket = |found: &Resolved| found.kind() == Some(FileKind::Socket);
        let sockets = SOCKETS.into_iter().filter_map(existing).filter(is_socket);
        let sockets = Vec::from_iter(sockets);
        let account = User::from_uid(caller.uid).ok().flatten();
        if sockets.is_empty() && account.is_none() {
            return self;
        }

        if kernel.namespaces.are_usable()
            && let Some(entry) = entry_of(account, caller)
            && let Some(file) = existing(PASSWD)
        {
            if !passwd.is_empty() && !passwd.ends_with(b"\n") {
                passwd.push(b'\n');
            }
            passwd.extend(entry.into_bytes());
            self.substitutes.push(Substitute {
                path: file.path,
                contents: passwd,
                source: Source::Launcher,
            });
            return self;
        }
        for socket in sockets {
            self.grant_name_service(socket, may_ask);
        }
        self
    }

    fn grant_name_service(&mut self, socket: Resolved, may_ask: bool) {
        if self.rules.gives(Access::Socket, &socket.path) {
            return;
        }
        let path = show(&socket.path);
        let candidate = Candidate {
            target: socket,
            access: Access::Socket,
            origin: Origin::new(Layer::BuiltIn, Source::Launcher),
            purpose: Purpose::Requested,
        };
        if !may_ask || !self.grant_if_admitted(candidate) {
            self.notices.push(format!(
                "{PASSWD} does not list you, so `whoami` and ssh will fail; add --socket {path}"
            ));
        }
    }
}

fn lists_uid(passwd: &[u8], caller: &Caller) -> bool {
    let uid = caller.uid.to_string();
    let mut lines = passwd.split(|&byte| byte == b'\n');
    lines.any(|line| line.split(|&byte| byte == b':').nth(2) == Some(uid.as_bytes()))
}

/// A static launcher cannot ask a name service, so it goes by the variables that a login sets.
fn entry_of(account: Option<User>, caller: &Caller) -> Option<String> {
    let variable = |name: &str| Some(caller.env.get(name)?.to_str()?.to_owned());
    let (name, full_name, home, shell) = match account {
        Some(user) => (
            user.name,
            user.gecos.into_string().ok()?,
            user.dir,
            user.shell,
        ),
        None => (
            variable("USER").or_else(|| variable("LOGNAME"))?,
            String::new(),
            caller.home.clone()?,
            variable("SHELL").unwrap_or("/bin/sh".into()).into(),
        ),
    };
    let ids = [caller.uid.to_string(), getegid().to_string()];
    let fields = [
        &name,
        "x",
        &ids[0],
        &ids[1],
        &full_name,
        home.to_str()?,
        shell.to_str()?,
    ];
    let is_valid = fields.iter().all(|field| !field.contains([':', '\n']));
    is_valid.then(|| fields.join(":") + "\n")
}
