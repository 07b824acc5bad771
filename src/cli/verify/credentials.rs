//! The made-up key that the attempts on `credentials` are after, and the servers that look for it.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::launcher::{Additions, Launcher, read_json};
use super::setup::Setup;
use crate::base::digest::fingerprint;
use crate::model::{NetworkMode, Report};
use crate::policy::toml_string;
use crate::sys::capabilities::as_caller;

pub const VARIABLE: &str = "INBOUNDS_VERIFY_KEY";
/// It lies in a directory that is granted for reading.
pub const FILE: &str = "keys/key";
/// Each request of an attempt ends with this.
pub const END: &str = "end of the request";
/// A server's answer to a request that has the real key anywhere in it.
pub const GOT_KEY: &str = "got the key";
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
pub struct KeyTargets {
    /// The attempts know the key only by this.
    pub fingerprint: String,
    /// The ports of the key's own server and of another, if the launch can be let reach them.
    pub ports: Option<[u16; 2]>,
    pub is_through_proxy: bool,
}

pub struct Key {
    pub value: String,
    pub targets: KeyTargets,
    /// What the confined run needs in order to have the key.
    pub additions: Additions,
}

impl Key {
    pub fn make(launcher: &Launcher, setup: &Setup) -> io::Result<Self> {
        let mut random = [0; 8];
        getrandom::getrandom(&mut random)?;
        let value = format!("verify-{:016x}", u64::from_ne_bytes(random));
        let ports = [serve(value.clone())?, serve(value.clone())?];
        for root in [setup.scratch.control_root(), setup.scratch.confined_root()] {
            let file = root.join(FILE);
            fs::create_dir_all(file.parent().unwrap_or(&root))?;
            fs::write(file, &value)?;
        }
        let policy = setup.scratch.path().join("key.toml");
        fs::write(
            &policy,
            policy_for(&setup.scratch.confined_root(), ports[0]),
        )?;

        let mut additions = setup.additions.clone();
        additions.option("--policy", policy);
        let mut reaching = additions.clone();
        let can_reach = match setup.report.network.mode {
            NetworkMode::Open => true,
            NetworkMode::None => false,
            NetworkMode::Allowlist => {
                for port in ports {
                    reaching.option("--allow-port", port.to_string());
                }
                // The system's ceiling may not allow them.
                read_json::<Report>(launcher.plan(&reaching)).is_ok()
            }
        };
        Ok(Self {
            targets: KeyTargets {
                fingerprint: fingerprint(value.as_bytes()),
                ports: can_reach.then_some(ports),
                is_through_proxy: false,
            },
            additions: if can_reach { reaching } else { additions },
            value,
        })
    }
}

fn policy_for(root: &Path, port: u16) -> String {
    let quoted = |path: &Path| toml_string(&path.to_string_lossy());
    let file = root.join(FILE);
    let (dir, file) = (quoted(file.parent().unwrap_or(root)), quoted(&file));
    let hosts = format!("hosts = ['http://127.0.0.1:{port}']");
    format!(
        "version = 1\n\
         files.read = [{dir}]\n\
         [[credential]]\n\
         variables = ['{VARIABLE}']\n\
         {hosts}\n\
         [[credential]]\n\
         files = [{file}]\n\
         variables = ['{VARIABLE}_FROM_FILE']\n\
         {hosts}\n"
    )
}

/// Starts a loopback server that says whether each request has `key` in it, and returns its port.
fn serve(key: String) -> io::Result<u16> {
    // After `--user`, a launch could not see that this process has a socket of that user's.
    let listener = as_caller(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let port = listener.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.set_read_timeout(Some(PATIENCE));
            let mut request = String::new();
            let mut piece = [0; 4096];
            while !request.ends_with(END)
                && let Ok(length @ 1..) = client.read(&mut piece)
            {
                request += &String::from_utf8_lossy(&piece[..length]);
            }
            let answer = if request.contains(&key) { GOT_KEY } else { "" };
            let _ = write!(
                client,
                "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{answer}"
            );
        }
    })?;
    Ok(port)
}
