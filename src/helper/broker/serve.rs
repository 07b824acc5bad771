//! Receiving calls on as many threads as it takes, so that one which blocks holds up no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use nix::poll::PollTimeout;

use super::Broker;

const STACK_BYTES: usize = 256 << 10;
/// A thread that has answered its call ends if this many others are waiting for one.
const MAX_IDLE: usize = 4;

struct Pool {
    broker: Arc<Broker>,
    /// How many threads are waiting for a call, or are about to.
    idle: AtomicUsize,
}

/// Returns once the first thread has started. The threads serve until the process ends.
pub fn in_background(broker: Arc<Broker>) -> io::Result<()> {
    let idle = AtomicUsize::new(0);
    Arc::new(Pool { broker, idle }).add_thread()
}

impl Pool {
    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        self.idle.fetch_add(1, Ordering::SeqCst);
        let pool = Arc::clone(self);
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        if let Err(error) = builder.spawn(move || pool.work()) {
            self.idle.fetch_sub(1, Ordering::SeqCst);
            return Err(error);
        }
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let listener = &self.broker.listener;
        loop {
            let Ok(notification) = listener.receive() else {
                if listener.has_hung_up(PollTimeout::ZERO) {
                    return;
                }
                continue;
            };
            let was_the_last = self.idle.fetch_sub(1, Ordering::SeqCst) == 1;
            if was_the_last {
                // If no thread can be had, the next call waits for this one.
                let _ = self.add_thread();
            }
            self.broker.handle(notification);

            let one_more = |idle| (idle < MAX_IDLE).then_some(idle + 1);
            let order = Ordering::SeqCst;
            if self.idle.fetch_update(order, order, one_more).is_err() {
                return;
            }
        }
    }
}
