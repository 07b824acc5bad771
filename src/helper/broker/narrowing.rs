//! Following a process that narrows itself with Landlock, so that it gains nothing by the broker.
//!
//! All that a process can tell the broker here adds a layer to those that it is in already. So it
//! does not matter whether it tells the truth.

use std::os::fd::{OwnedFd, RawFd};
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use nix::unistd::Pid;

use super::bounds::CheckedBounds;
use super::call::Call;
use super::layers::{Layers, Narrowed};
use super::recent::Recent;
use super::{GO_AHEAD, Outcome, lock};
use crate::model::Bounds;
use crate::sys::notify::{Answer, Slot};
use crate::sys::on_behalf;

/// The kernel takes no more than a page either.
const MAX_RULESET_BYTES: u64 = 4096;
const MAX_NOTE_BYTES: u64 = 1 << 20;
const MAX_RULESETS: usize = 32;
/// The kernel allows no more rulesets on one thread.
const MAX_DEPTH: usize = 16;

pub struct Narrowing {
    /// Copies of the latest rulesets, by process and descriptor.
    rulesets: Mutex<Recent<(Pid, RawFd), Arc<OwnedFd>>>,
}

impl Narrowing {
    pub fn new() -> Self {
        Self {
            rulesets: Mutex::new(Recent::new(MAX_RULESETS)),
        }
    }

    /// The broker makes the ruleset, because it could not otherwise get a copy.
    pub fn create_ruleset(&self, call: &Call) -> Outcome {
        if call.word(1) > MAX_RULESET_BYTES {
            return Err(Errno::E2BIG);
        }
        let attributes = call.bytes_at(call.word(0), call.word(1) as usize)?;
        let process = call.process()?;
        let ruleset = on_behalf::create_ruleset(&attributes)?;
        let slot = Slot {
            number: None,
            closes_on_exec: true,
        };
        let number = call.give(&ruleset, slot)?;
        lock(&self.rulesets).insert((process, number), Arc::new(ruleset));
        Ok(Answer::Return(number.into()))
    }

    /// A limit belongs to a whole process, so the layer also takes in the caller's other threads.
    pub fn restrict(&self, call: &Call, layers: &Layers) -> Outcome {
        // Without a ruleset, the call only changes what the kernel logs.
        if call.int(0) < 0 {
            return GO_AHEAD;
        }
        let process = call.process()?;
        let key = (process, call.int(0));
        let narrowed = if call.word(2) == on_behalf::HAS_NOTE {
            lock(&self.rulesets).remove(&key);
            Narrowed::ToBounds(Box::new(CheckedBounds::new(read_note(call)?)?))
        } else {
            // A program may make a ruleset before it forks, and apply it in the child.
            let parents_key = (call.parent()?, call.int(0));
            let find = |key| lock(&self.rulesets).get(key).cloned();
            match find(&key).or_else(|| find(&parents_key)) {
                // A program with several threads applies one ruleset in each of them.
                Some(ruleset) if call.layer.was_narrowed_by(&ruleset) => return GO_AHEAD,
                Some(ruleset) => Narrowed::ByRuleset(ruleset),
                None => Narrowed::Somehow,
            }
        };
        if call.layer.chain().count() > MAX_DEPTH {
            return Err(Errno::E2BIG);
        }
        call.check_still_waiting()?;
        layers.enter(process, narrowed)?;
        GO_AHEAD
    }
}

fn read_note(call: &Call) -> nix::Result<Bounds> {
    if call.word(4) > MAX_NOTE_BYTES {
        return Err(Errno::E2BIG);
    }
    let note = call.bytes_at(call.word(3), call.word(4) as usize)?;
    serde_json::from_slice(&note).map_err(|_| Errno::EINVAL)
}
