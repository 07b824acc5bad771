//! The limit on open connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const MAX_CONNECTIONS: u64 = 1024;
/// Two sockets, and a pipe for each direction while data flows.
const DESCRIPTORS_PER_CONNECTION: u64 = 6;
const SPARE_DESCRIPTORS: u64 = 64;

/// Counts the open connections.
pub struct Capacity {
    open: Arc<AtomicUsize>,
    limit: usize,
}

/// Counts as one open connection until it is dropped.
pub struct Reservation(Arc<AtomicUsize>);

impl Capacity {
    /// Has room for no more connections than `descriptors` can serve.
    pub fn for_descriptors(descriptors: u64) -> Self {
        let room = descriptors.saturating_sub(SPARE_DESCRIPTORS) / DESCRIPTORS_PER_CONNECTION;
        Self {
            open: Arc::default(),
            limit: room.clamp(1, MAX_CONNECTIONS) as usize,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Makes room for one more connection, unless the limit has been reached.
    pub fn reserve(&self) -> Option<Reservation> {
        let already_open = self.open.fetch_add(1, Ordering::Relaxed);
        let reservation = Reservation(self.open.clone());
        if already_open >= self.limit {
            // Dropping the reservation takes it off the count again.
            return None;
        }
        Some(reservation)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_follows_the_descriptors_between_1_and_1024() {
        assert_eq!(Capacity::for_descriptors(0).limit(), 1);
        assert_eq!(Capacity::for_descriptors(1024).limit(), 160);
        assert_eq!(Capacity::for_descriptors(u64::MAX).limit(), 1024);
    }

    #[test]
    fn a_closed_connection_makes_room_and_a_refused_one_takes_none() {
        let capacity = Capacity::for_descriptors(0);
        let first = capacity.reserve().unwrap();
        assert!(capacity.reserve().is_none());
        assert!(capacity.reserve().is_none());
        drop(first);
        assert!(capacity.reserve().is_some());
    }
}
