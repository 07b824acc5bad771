//! Work that may block, such as waiting for the keeper. Connections share one thread, which keeps
//! them small, so each such piece of work gets a thread of its own while it lasts.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};

use tokio::sync::oneshot;

use super::Interceptor;

pub type Errand = Box<dyn FnOnce(&Interceptor) + Send>;

#[derive(Clone)]
pub struct Errands(Sender<Errand>);

impl Errands {
    /// Whoever has the receiver runs the errands.
    pub fn new() -> (Self, Receiver<Errand>) {
        let (sender, receiver) = mpsc::channel();
        (Self(sender), receiver)
    }

    /// It fails if no thread can be started.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Interceptor) -> T + Send + 'static,
    ) -> io::Result<T> {
        let (done, outcome) = oneshot::channel();
        // An errand that is dropped also drops `done`, which ends the wait below.
        let _ = self.0.send(Box::new(move |interceptor| {
            let _ = done.send(work(interceptor));
        }));
        outcome.await.map_err(io::Error::other)
    }
}
