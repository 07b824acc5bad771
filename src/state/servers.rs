//! The running orchestrators that have clients, so that a client's launch can find its own.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::running::start_time;
use super::store::name_for_this_launch;
use super::times::{self, DAY};
use super::{Content, SetupStep, Store, tree};
use crate::base::digest::digest;
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::files::LARGE_SETTINGS;
use crate::base::json;
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::model::Report;

const VERSION: u32 = 1;
const MAX_SERVERS: usize = 10_000;
/// How many entries one launch removes from each directory of old sockets.
const MAX_REMOVED: usize = 100;
/// The address of a socket has only 107 bytes, so its directory has a short name.
const NAME_DIGITS: usize = 10;

/// One launch of an orchestrator. This is a stored format.
#[derive(Serialize, Deserialize)]
pub struct Server {
    version: u32,
    pid: u32,
    /// With this, a later process that has the same id is not taken for the server.
    start_time: Option<u64>,
    pub port: Option<u16>,
    /// The command is the orchestrator's own server, and not a shell or a wrapper.
    is_own_command: bool,
    pub sockets: OsText,
    pub report: Report,
}

impl Server {
    /// The launch that this process is making.
    pub fn new(report: Report, sockets: &Path, port: Option<u16>, is_own_command: bool) -> Self {
        let pid = std::process::id();
        Self {
            version: VERSION,
            pid,
            start_time: start_time(pid),
            port,
            is_own_command,
            sockets: sockets.into(),
            report,
        }
    }

    pub fn is_running(&self) -> bool {
        self.start_time.is_some() && start_time(self.pid) == self.start_time
    }

    /// The length of its workspace's path, if that holds `dir`.
    fn nearness_to(&self, dir: &Path) -> Option<usize> {
        let workspace = self.report.cwd.as_ref()?;
        within(dir, workspace).then(|| workspace.as_bytes().len())
    }
}

impl Store {
    /// No other launch has this directory, so a terminal server that an earlier launch has left
    /// running never gets this one's work. There is none on a host with nowhere to write.
    pub fn new_sockets_dir(&self) -> Option<PathBuf> {
        let name = digest(name_for_this_launch().as_bytes());
        Some(self.sockets_root()?.join(format!("{name:.NAME_DIGITS$}")))
    }

    /// The file by which clients find `server`.
    pub fn note_of_server(&self, orchestrator: &str, server: &Server) -> Option<SetupStep> {
        Some(SetupStep {
            path: self.servers_dir(orchestrator)?.join(name_for_this_launch()),
            content: Content::File(json::to_string(server).ok()?.into_bytes()),
        })
    }

    /// The best server for a client that starts in `dir`, and calls `port`. It may have ended, since
    /// its terminals live on.
    pub fn find_server(
        &self,
        orchestrator: &str,
        port: Option<u16>,
        dir: &Path,
    ) -> Result<Option<Server>, Unexamined> {
        let servers = self.servers(orchestrator)?.into_iter();
        // Of several that rank alike, this takes the last, which is the latest.
        let best = servers.map(|(_, server)| server).max_by_key(|server| {
            (
                server.is_running(),
                server.port == port,
                server.is_own_command,
                server.nearness_to(dir),
            )
        });
        Ok(best)
    }

    /// Removes what is kept for servers that have ended. What fails is left for the next launch.
    pub fn forget_old_servers(&self, orchestrator: &str) {
        for (note, server) in self.servers(orchestrator).unwrap_or_default() {
            let is_old = note
                .metadata()
                .is_ok_and(|meta| !times::is_within(&meta, DAY));
            if !is_old || server.is_running() {
                continue;
            }
            let is_ours = server.sockets.parent() == self.sockets_root().as_deref();
            if !is_ours || tree::remove(&server.sockets, &Budget::of(MAX_REMOVED)).is_ok() {
                let _ = std::fs::remove_file(note);
            }
        }
    }

    /// Each server with the path of its note, from the oldest on.
    /// A note of another version is passed over.
    fn servers(&self, orchestrator: &str) -> Result<Vec<(PathBuf, Server)>, Unexamined> {
        let mut servers = Vec::new();
        let Some(dir) = self.servers_dir(orchestrator) else {
            return Ok(servers);
        };
        for note in examine::entries(&dir, &Budget::of(MAX_SERVERS))? {
            let text = examine::contents(&note.path, LARGE_SETTINGS)?.unwrap_or_default();
            if let Ok(server) = serde_json::from_slice::<Server>(&text)
                && server.version == VERSION
            {
                servers.push((note.path, server));
            }
        }
        Ok(servers)
    }

    fn servers_dir(&self, orchestrator: &str) -> Option<PathBuf> {
        Some(self.root()?.join("servers").join(orchestrator))
    }

    fn sockets_root(&self) -> Option<PathBuf> {
        Some(self.temp_root().or(self.root())?.join("run"))
    }
}
