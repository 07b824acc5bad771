//! The running orchestrators that have clients, so that a client's launch can find its own.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::running::has_gone;
use super::store::name_for_this_launch;
use super::times::{self, DAY};
use super::{Content, SetupStep, Store, tree};
use crate::base::digest::digest;
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::files::SMALL_FILE;
use crate::base::os_text::OsText;
use crate::base::paths::within;

const VERSION: u32 = 1;
const MAX_SERVERS: usize = 10_000;
/// How many entries one launch removes from each directory of old sockets.
const MAX_REMOVED: usize = 100;
/// The address of a socket has only 107 bytes, so its directory has a short name.
const NAME_DIGITS: usize = 10;

/// One launch of an orchestrator. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Server {
    version: u32,
    pid: u32,
    pub workspace: OsText,
    pub read_only: bool,
    /// No other launch has this directory, so a terminal server that an earlier launch has left
    /// running never gets this one's work.
    pub sockets: OsText,
}

impl Server {
    pub fn is_running(&self) -> bool {
        !has_gone(self.pid)
    }
}

impl Store {
    /// This launch as a server. There is none on a host with nowhere to write.
    pub fn new_server(&self, workspace: &Path, read_only: bool) -> Option<Server> {
        let name = digest(name_for_this_launch().as_bytes());
        let sockets = self.sockets_root()?.join(format!("{name:.NAME_DIGITS$}"));
        Some(Server {
            version: VERSION,
            pid: std::process::id(),
            workspace: workspace.into(),
            read_only,
            sockets: OsText::from(&sockets),
        })
    }

    /// The file by which clients find `server`.
    pub fn note_of_server(&self, orchestrator: &str, server: &Server) -> Option<SetupStep> {
        Some(SetupStep {
            path: self.servers_dir(orchestrator)?.join(name_for_this_launch()),
            content: Content::File(serde_json::to_vec(server).ok()?),
        })
    }

    /// The server for a client that starts in `dir`. One that is running comes first, then one that
    /// works at or above `dir`, and then the latest. The terminals of one that has ended may live on.
    pub fn find_server(
        &self,
        orchestrator: &str,
        dir: &Path,
    ) -> Result<Option<Server>, Unexamined> {
        let servers = self.servers(orchestrator)?.into_iter();
        let best = servers.max_by_key(|(note, server)| {
            (
                server.is_running(),
                within(dir, &server.workspace),
                note.clone(),
            )
        });
        Ok(best.map(|(_, server)| server))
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

    /// Each server with the path of its note. A note of another version is passed over.
    fn servers(&self, orchestrator: &str) -> Result<Vec<(PathBuf, Server)>, Unexamined> {
        let mut servers = Vec::new();
        let Some(dir) = self.servers_dir(orchestrator) else {
            return Ok(servers);
        };
        for note in examine::entries(&dir, &Budget::of(MAX_SERVERS))? {
            let json = examine::contents(&note.path, SMALL_FILE)?.unwrap_or_default();
            if let Ok(server) = serde_json::from_slice::<Server>(&json)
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
