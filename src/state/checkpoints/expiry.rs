//! Removing old checkpoints, and the contents that only they have named.
//!
//! This happens only when a launch has made a new one. So nothing expires in a workspace that is
//! gone, and the newest checkpoint never does. A checkpoint's age is what its own header says, since
//! a command may be able to set the times of these files.

use std::collections::HashSet;
use std::time::Duration;

use super::listing::{self, Occasion};
use super::pool::Pool;
use super::{CheckpointError, Checkpoints};
use crate::state::times::DAY;

const MAX_AGE: Duration = DAY.saturating_mul(30);
/// When launches have made more than `MOST`, only the newest `FEWEST` stay. Finding the contents
/// that are still wanted takes a read of every list, which few launches should pay for.
const MOST: usize = 30;
const FEWEST: usize = 20;

impl Checkpoints {
    pub(super) fn remove_expired(&self, pool: Pool) -> Result<(), CheckpointError> {
        let expired = self.expired()?;
        if expired.is_empty() {
            return Ok(());
        }
        let failed = |cause| self.folder.failed(cause);
        for number in expired {
            let name = listing::name_of(number);
            self.folder.remove(&name).map_err(failed)?;
        }
        // If a list cannot be read, it may name anything, and so no contents are removed.
        let mut wanted = HashSet::new();
        for number in self.numbers()? {
            let mut list = self.reader(number)?;
            while let Some(entry) = list.next_entry()? {
                wanted.extend(entry.contents().map(|contents| contents.hash));
            }
        }
        pool.keep_only(&wanted).map_err(failed)
    }

    fn expired(&self) -> Result<Vec<u64>, CheckpointError> {
        let mut expired = Vec::new();
        let mut of_launches = Vec::new();
        for number in self.numbers()? {
            let Ok(list) = self.reader(number) else {
                continue;
            };
            let age = list.header.made().and_then(|made| made.elapsed().ok());
            if age.is_some_and(|age| age > MAX_AGE) {
                expired.push(number);
            } else if list.header.occasion == Occasion::Launch {
                of_launches.push(number);
            }
        }
        if of_launches.len() > MOST {
            expired.extend(&of_launches[..of_launches.len() - FEWEST]);
        }
        Ok(expired)
    }
}
