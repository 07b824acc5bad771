//! An audit log that is open: a file, or journald.

use std::io;
use std::os::fd::RawFd;

use super::AuditError;
use super::journal::{Journal, Priority};
use super::log_file::LogFile;
use crate::base::os_text::OsText;
use crate::model::Layer;
use crate::policy::{AuditLog, LogKind};
use crate::sys::capabilities::as_caller;

pub enum Sink {
    File(LogFile),
    Journal(Journal),
}

impl Sink {
    /// The path of `log` is resolved.
    pub fn open(log: &AuditLog) -> Result<Self, AuditError> {
        let open = || match log.kind {
            LogKind::File => Ok(Self::File(LogFile::open(&log.path)?)),
            LogKind::Journal => Ok(Self::Journal(Journal::open(&log.path)?)),
        };
        // After `--user`, only a log that root has chosen is opened with root's rights.
        let opened = match log.layer {
            Layer::System | Layer::Flag => as_caller(open),
            _ => open(),
        };
        opened.map_err(|cause| {
            let path = OsText::from(&log.path);
            match (log.kind, log.layer) {
                (LogKind::Journal, _) => AuditError::OpenJournal { path, cause },
                (LogKind::File, Layer::System) => AuditError::OpenSystemLog { path, cause },
                (LogKind::File, _) => AuditError::Open { path, cause },
            }
        })
    }

    pub fn append(&self, json: &str, run: &str, priority: Priority) -> io::Result<()> {
        match self {
            Self::File(file) => file.append(json),
            Self::Journal(journal) => journal.send(json, run, priority),
        }
    }

    pub fn descriptor(&self) -> RawFd {
        match self {
            Self::File(file) => file.descriptor(),
            Self::Journal(journal) => journal.descriptor(),
        }
    }
}
