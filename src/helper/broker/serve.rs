//! Receiving calls on as many threads as it takes, so that one which blocks holds up no other.
//!
//! The kernel wakes every waiting thread for each call. So only one waits, and a watchdog adds
//! another whenever all of them are busy for longer than a moment.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::Duration;

use nix::poll::PollTimeout;

use super::Broker;

const STACK_BYTES: usize = 256 << 10;
/// A call waits about this long for a thread, at most.
const MOMENT: Duration = Duration::from_millis(1);

struct Pool {
    broker: Arc<Broker>,
    /// A thread is waiting for a call, or is about to.
    has_receiver: AtomicBool,
    calls_received: AtomicU64,
}

/// Returns once the watchdog has started. The threads serve until the process ends.
pub fn in_background(broker: Arc<Broker>) -> io::Result<()> {
    let pool = Arc::new(Pool {
        broker,
        has_receiver: AtomicBool::new(true),
        calls_received: AtomicU64::new(0),
    });
    pool.spawn(Pool::watch)
}

impl Pool {
    fn spawn(self: &Arc<Self>, job: impl FnOnce(Arc<Self>) + Send + 'static) -> io::Result<()> {
        let pool = Arc::clone(self);
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        builder.spawn(move || job(pool)).map(drop)
    }

    /// Returns whether the caller has become the receiver.
    fn take_vacancy(&self) -> bool {
        !self.has_receiver.swap(true, SeqCst)
    }

    fn work(&self, watchdog: &Thread) {
        let listener = &self.broker.listener;
        loop {
            let Ok(notification) = listener.receive() else {
                if listener.has_hung_up(PollTimeout::ZERO) {
                    return;
                }
                continue;
            };
            self.has_receiver.store(false, SeqCst);
            self.calls_received.fetch_add(1, SeqCst);
            // This costs no system call unless the watchdog is parked.
            watchdog.unpark();

            let outcome = self.broker.outcome_of(notification);
            // The answer may put this thread aside in favour of the caller, so this comes first.
            let stays = self.take_vacancy();
            listener.answer(&notification, outcome);
            if !stays {
                return;
            }
        }
    }

    fn watch(self: Arc<Self>) {
        self.add_receiver();
        loop {
            if self.has_receiver.load(SeqCst) {
                thread::park();
            }
            let received = self.calls_received.load(SeqCst);
            thread::sleep(MOMENT);
            let is_stuck = self.calls_received.load(SeqCst) == received;
            if (is_stuck || self.broker.listener.has_calls_waiting()) && self.take_vacancy() {
                self.add_receiver();
            }
        }
    }

    /// If no thread can be had, the watchdog tries again in a moment.
    fn add_receiver(self: &Arc<Self>) {
        let watchdog = thread::current();
        if self.spawn(move |pool| pool.work(&watchdog)).is_err() {
            self.has_receiver.store(false, SeqCst);
        }
    }
}
