//! Finding out whether something listens on a TCP port or an abstract name.

use std::fs;
use std::path::Path;

use nix::unistd::Pid;

/// The state of a listening socket in the kernel's tables.
const LISTENING: &str = "0A";

/// Whether something listens on `port` in the network namespace of this process.
pub fn listens_here(port: u16) -> bool {
    listens(Path::new("/proc/self/net"), port)
}

/// Whether something listens on `port` in the network namespace of `thread`.
pub fn listens_beside(thread: Pid, port: u16) -> bool {
    listens(Path::new(&format!("/proc/{thread}/net")), port)
}

/// Whether a Unix socket has this abstract name in the network namespace of `thread`.
pub fn has_abstract_name(thread: Pid, name: &[u8]) -> bool {
    let table = fs::read(format!("/proc/{thread}/net/unix")).unwrap_or_default();
    let mut ending = b" @".to_vec();
    ending.extend(name.iter().map(|&byte| if byte == 0 { b'@' } else { byte }));
    let mut lines = table.split(|&byte| byte == b'\n');
    lines.any(|line| line.ends_with(&ending))
}

fn listens(tables: &Path, port: u16) -> bool {
    let port_suffix = format!(":{port:04X}");
    for name in ["tcp", "tcp6"] {
        let table = fs::read_to_string(tables.join(name)).unwrap_or_default();
        for line in table.lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            if let [_slot, local, _remote, LISTENING, ..] = fields[..]
                && local.ends_with(&port_suffix)
            {
                return true;
            }
        }
    }
    false
}
