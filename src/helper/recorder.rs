//! The recorder: it takes what nested launches say of themselves, and has it written to the audit
//! logs. The command never holds a log, so it can add marked lines and do nothing else.
//!
//! ```text
//! nested launcher                        recorder
//! connects, and sends one message ---->  has it checked and written
//!                                 <----  says that it is written, or why it is not
//! starts its command, or refuses
//! ```

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::process::{self, Confinement, Helper, HelperError, Starting};
use crate::base::files::{open_exact, path_to_open};
use crate::base::paths::split_last;
use crate::model::NetworkMode;

const NAME: &str = "recorder";
/// The whole answer to a message that has been written.
const WRITTEN: &[u8] = b"written";
const MAX_ANSWER_BYTES: u64 = 1024;
const MAX_MESSAGE_BYTES: u64 = 4 << 20;
/// How much one launch may add to a log in this way, so that none fills a shared log's disk.
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const WORKERS: usize = 8;
/// How long a caller may take over its message.
const TIME_TO_SEND: Duration = Duration::from_secs(5);
/// How long it then waits for its turn and the answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

/// Where the recorder puts messages.
pub trait NestedLog: Sync {
    /// `message` is whatever the command has sent. It returns the length of the line.
    fn record_nested(&self, message: &[u8]) -> io::Result<usize>;

    /// The open files that are written to.
    fn descriptors(&self) -> Vec<RawFd>;
}

pub struct PendingRecorder {
    pub process: Starting,
    /// The recorder stays for as long as this is open. The broker holds it, since that alone knows
    /// when the last process of a launch has ended.
    pub tether: OwnedFd,
}

pub fn start(
    socket: &Path,
    log: &impl NestedLog,
    leash: Option<&UnixStream>,
) -> Result<PendingRecorder, HelperError> {
    let cannot_start = |cause| HelperError::Spawn { name: NAME, cause };
    let (own_end, tether) = io::pipe().map_err(cannot_start)?;
    let process = process::start(
        Recorder {
            listener: through_its_dir(socket, UnixListener::bind).map_err(cannot_start)?,
            tether: Some(own_end.into()),
            log,
            bytes_written: AtomicU64::new(0),
        },
        leash,
    )?;
    let tether = tether.into();
    Ok(PendingRecorder { process, tether })
}

/// Sends `message` to the recorder at `socket`, and waits until it is in the logs.
pub fn send_to_recorder(socket: &Path, message: &[u8]) -> io::Result<()> {
    check_size(message)?;
    let mut stream = through_its_dir(socket, UnixStream::connect)?;
    stream.set_write_timeout(Some(TIME_TO_ANSWER))?;
    stream.set_read_timeout(Some(TIME_TO_ANSWER))?;
    stream.write_all(message)?;
    stream.shutdown(Shutdown::Write)?;
    let mut answer = Vec::new();
    match stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            return Err(io::Error::other(
                "the recorder has not answered for a minute",
            ));
        }
        read => read?,
    };
    match answer.as_slice() {
        WRITTEN => Ok(()),
        [] => Err(io::ErrorKind::UnexpectedEof.into()),
        reason => Err(io::Error::other(String::from_utf8_lossy(reason))),
    }
}

/// The address of a socket has only 107 bytes, which a path in the state directory may exceed.
fn through_its_dir<T>(socket: &Path, act: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let (dir, name) = split_last(socket).ok_or(io::ErrorKind::InvalidInput)?;
    let dir = open_exact(dir)?;
    act(Path::new(&path_to_open(&dir)).join(name))
}

fn check_size(message: &[u8]) -> io::Result<()> {
    if message.len() as u64 > MAX_MESSAGE_BYTES {
        let limit = MAX_MESSAGE_BYTES >> 20;
        return Err(io::Error::other(format!("the line is over {limit} MiB")));
    }
    Ok(())
}

struct Recorder<'a, L> {
    listener: UnixListener,
    tether: Option<OwnedFd>,
    log: &'a L,
    bytes_written: AtomicU64,
}

impl<L: NestedLog> Helper for Recorder<'_, L> {
    const NAME: &'static str = NAME;

    fn kept_descriptors(&self) -> Vec<RawFd> {
        let mut kept = self.log.descriptors();
        kept.push(self.listener.as_raw_fd());
        kept.extend(self.tether.as_ref().map(OwnedFd::as_raw_fd));
        kept
    }

    fn take_tether(&mut self) -> Option<OwnedFd> {
        self.tether.take()
    }

    fn prepare(&mut self, _received: Vec<OwnedFd>) -> io::Result<Confinement> {
        Ok(Confinement::reading(Vec::new(), NetworkMode::None))
    }

    fn serve(self) -> ! {
        thread::scope(|scope| {
            // Most launches have no nested one, so the other workers start with the first.
            let first = self.listener.accept();
            for _ in 1..WORKERS {
                // With fewer workers, callers only wait longer.
                let _ = thread::Builder::new().spawn_scoped(scope, || self.work());
            }
            if let Ok((caller, _)) = first {
                self.answer(caller);
            }
            self.work()
        })
    }
}

impl<L: NestedLog> Recorder<'_, L> {
    fn work(&self) -> ! {
        loop {
            if let Ok((caller, _)) = self.listener.accept() {
                self.answer(caller);
            }
        }
    }

    fn answer(&self, mut caller: UnixStream) {
        let answer = match self.record(&caller) {
            Ok(()) => WRITTEN.to_vec(),
            Err(reason) => reason.to_string().into_bytes(),
        };
        // The caller may have gone. A reason can quote the message, and must not fill the socket.
        let _ = caller.write_all(&answer[..answer.len().min(MAX_ANSWER_BYTES as usize)]);
    }

    fn record(&self, caller: &UnixStream) -> io::Result<()> {
        let mut message = Vec::new();
        let deadline = Instant::now() + TIME_TO_SEND;
        Until { caller, deadline }
            .take(MAX_MESSAGE_BYTES + 1)
            .read_to_end(&mut message)?;
        check_size(&message)?;

        if self.bytes_written.load(Ordering::Relaxed) >= MAX_TOTAL_BYTES {
            let limit = MAX_TOTAL_BYTES >> 20;
            let reason = format!("its nested launches have added {limit} MiB to it already");
            return Err(io::Error::other(reason));
        }
        let written = self.log.record_nested(&message)?;
        self.bytes_written
            .fetch_add(written as u64, Ordering::Relaxed);
        Ok(())
    }
}

/// Reads from a caller, however slowly it sends, until a deadline and no longer.
struct Until<'a> {
    caller: &'a UnixStream,
    deadline: Instant,
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.caller.set_read_timeout(Some(left))?;
        self.caller.read(buffer)
    }
}
