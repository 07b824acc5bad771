//! The audit logs that policies and options name.

use std::path::PathBuf;

use super::layering::Layering;
use super::reader::Reader;
use super::{PolicyError, schema};
use crate::host::Caller;
use crate::model::{Guarantee, Layer, Options};

/// Where journald listens for its own protocol.
const JOURNAL_SOCKET: &str = "/run/systemd/journal/socket";

#[derive(Clone)]
pub struct AuditLog {
    pub path: PathBuf,
    pub kind: LogKind,
    /// Who chose the log, which decides with whose rights it is opened.
    pub layer: Layer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogKind {
    File,
    /// The path is that of journald's socket.
    Journal,
}

impl AuditLog {
    /// The log that `--audit-log` names, if any.
    pub fn from_options(options: &Options, caller: &Caller) -> Result<Option<Self>, PolicyError> {
        let Some(path) = &options.audit_log else {
            return Ok(None);
        };
        Ok(Some(Self {
            path: caller.absolute("--audit-log", path)?,
            kind: LogKind::File,
            layer: Layer::Flag,
        }))
    }

    /// Adds this log to `checked` under its `resolved` path, unless it is there already.
    pub fn add_once(&self, resolved: PathBuf, checked: &mut Vec<Self>) {
        let is_same = |earlier: &Self| earlier.path == resolved && earlier.kind == self.kind;
        if !checked.iter().any(is_same) {
            checked.push(Self {
                path: resolved,
                ..*self
            });
        }
    }
}

impl Layering<'_> {
    pub fn add_logs(&mut self, reader: Reader, audit: &schema::Audit) -> Result<(), PolicyError> {
        let mut file = None;
        let mut socket = None;
        if let Some(text) = &audit.log {
            file = reader.path(text)?;
        }
        if let Some(text) = &audit.journal_socket {
            socket = reader.path(text)?;
        }
        self.add_log_file(reader, file);
        self.add_journal(reader, audit.journal, socket);
        Ok(())
    }

    pub fn add_logs_of_ceiling(
        &mut self,
        reader: Reader,
        ceiling: &schema::Ceiling,
    ) -> Result<(), PolicyError> {
        if let Some(text) = &ceiling.audit_log {
            self.add_log_file(reader, Some(reader.ceiling_path(text)?));
        }
        let socket = ceiling.audit_journal_socket.as_ref();
        let socket = socket.map(|text| reader.ceiling_path(text)).transpose()?;
        self.add_journal(reader, ceiling.audit_journal, socket);
        Ok(())
    }

    fn add_log_file(&mut self, reader: Reader, path: Option<PathBuf>) {
        self.policy.logs.extend(path.map(|path| AuditLog {
            path,
            kind: LogKind::File,
            layer: reader.file.layer,
        }));
    }

    /// Naming a socket asks for the journal too.
    fn add_journal(&mut self, reader: Reader, is_wanted: bool, socket: Option<PathBuf>) {
        if !is_wanted && socket.is_none() {
            return;
        }
        self.policy.logs.push(AuditLog {
            path: socket.unwrap_or_else(|| JOURNAL_SOCKET.into()),
            kind: LogKind::Journal,
            layer: reader.file.layer,
        });
        // A command that could reach the socket could send records of its own.
        self.require(Guarantee::Sockets, reader.file);
    }
}
