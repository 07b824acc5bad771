//! Which launch, nested or not, a process belongs to.
//!
//! Each time a process narrows itself with Landlock it enters a new layer, and the broker writes
//! that layer's number into a limit that Linux ignores. Every descendant inherits the limit, and
//! the filter keeps it from changing.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::{iter, thread};

use nix::errno::Errno;
use nix::unistd::Pid;

use super::bounds::CheckedBounds;
use super::lock;
use crate::model::{Bounds, Guarantee};
use crate::state::running::{LAYER_LIMIT, listed_pids};
use crate::sys::on_behalf;
use crate::sys::queries::{self, Limit};

/// The layers that no process is in are dropped once there are this many, or twice as many as were
/// left the time before.
const FIRST_SWEEP_AT: usize = 32;
/// How many layers may have processes at one time.
const MAX_LAYERS: usize = 1024;
/// A program that reads the limit is told of a large amount, but not of an infinite one.
const HIGHEST_MARK: u64 = 1 << 62;

/// What the processes of a layer have given up.
pub enum Narrowed {
    /// They are a launch, which has told the broker its bounds.
    ToBounds(Box<CheckedBounds>),
    /// They are some other program, of whose ruleset the broker has a copy.
    ByRuleset(Arc<OwnedFd>),
    /// The broker does not know, and so does nothing for them that Landlock could forbid.
    Somehow,
}

pub struct Layer {
    around: Option<Arc<Layer>>,
    narrowed: Narrowed,
    /// The process that entered it. That one may lead a process group with outsiders in it.
    pub first_process: Pid,
}

impl Layer {
    /// This layer, and then each one around it.
    pub fn chain(&self) -> impl Iterator<Item = &Layer> {
        iter::successors(Some(self), |layer| layer.around.as_deref())
    }

    /// Each launch in the chain, with its bounds.
    pub fn launches(&self) -> impl Iterator<Item = (&Layer, &CheckedBounds)> {
        self.chain().filter_map(|layer| match &layer.narrowed {
            Narrowed::ToBounds(bounds) => Some((layer, &**bounds)),
            _ => None,
        })
    }

    pub fn bounds(&self) -> impl Iterator<Item = &CheckedBounds> {
        self.launches().map(|(_, bounds)| bounds)
    }

    /// The innermost launch in the chain that holds `guarantee`.
    pub fn guardian_of(&self, guarantee: Guarantee) -> Option<&Layer> {
        let mut launches = self.launches();
        let (layer, _) = launches.find(|(_, bounds)| bounds.holds(guarantee))?;
        Some(layer)
    }

    /// The innermost layer in the chain that is not a launch.
    pub fn foreign(&self) -> Option<&Layer> {
        let mut chain = self.chain();
        chain.find(|layer| !matches!(layer.narrowed, Narrowed::ToBounds(_)))
    }

    pub fn was_narrowed_by(&self, ruleset: &Arc<OwnedFd>) -> bool {
        matches!(&self.narrowed, Narrowed::ByRuleset(own) if Arc::ptr_eq(own, ruleset))
    }

    pub fn is_within(&self, other: &Layer) -> bool {
        self.chain().any(|layer| std::ptr::eq(layer, other))
    }

    /// Runs `action` under each ruleset that another program has applied to this layer. A ruleset
    /// binds one thread for good, so that takes a new one.
    pub fn under_its_rulesets<T: Send>(
        &self,
        action: impl FnOnce() -> nix::Result<T> + Send,
    ) -> nix::Result<T> {
        if self.foreign().is_none() {
            return action();
        }
        on_new_thread(|| {
            for layer in self.chain() {
                match &layer.narrowed {
                    Narrowed::ToBounds(_) => {}
                    Narrowed::ByRuleset(ruleset) => on_behalf::restrict_self(ruleset.as_fd(), &[])?,
                    Narrowed::Somehow => return Err(Errno::EACCES),
                }
            }
            action()
        })
    }
}

pub fn on_new_thread<T: Send>(action: impl FnOnce() -> nix::Result<T> + Send) -> nix::Result<T> {
    thread::scope(|scope| {
        let started = thread::Builder::new().spawn_scoped(scope, action);
        let finished = started.map_err(|_| Errno::ENOMEM)?.join();
        finished.unwrap_or(Err(Errno::EIO))
    })
}

pub struct Layers {
    outermost: Arc<Layer>,
    /// The limit as the launcher had it, which marks the outermost layer.
    unmarked: Limit,
    inner: Mutex<InnerLayers>,
}

struct InnerLayers {
    by_mark: HashMap<u64, Arc<Layer>>,
    /// How many layers have been entered. No mark is given out twice.
    entered: u64,
    sweep_at: usize,
}

impl Layers {
    pub fn new(bounds: Bounds, command: Pid) -> nix::Result<Self> {
        let outermost = Layer {
            around: None,
            narrowed: Narrowed::ToBounds(Box::new(CheckedBounds::new(bounds)?)),
            first_process: command,
        };
        Ok(Self {
            outermost: Arc::new(outermost),
            unmarked: queries::limit(Pid::this(), LAYER_LIMIT)?,
            inner: Mutex::new(InnerLayers {
                by_mark: HashMap::new(),
                entered: 0,
                sweep_at: FIRST_SWEEP_AT,
            }),
        })
    }

    /// The layer of a thread that is known to be inside the launch.
    pub fn of(&self, thread: Pid) -> nix::Result<Arc<Layer>> {
        self.look_up(thread, &lock(&self.inner))
    }

    /// The layer of any process or thread. It fails with EPERM for one outside the launch.
    ///
    /// Only the command and the broker are under the launch's shared ruleset, and Landlock lets the
    /// broker inspect nothing else. So this holds whoever the parent of `target` is.
    pub fn of_any(&self, target: Pid) -> nix::Result<Arc<Layer>> {
        queries::check_right_to_inspect(target)?;
        if queries::is_own_thread(target) {
            return Err(Errno::EPERM);
        }
        self.of(target)
    }

    fn look_up(&self, thread: Pid, inner: &InnerLayers) -> nix::Result<Arc<Layer>> {
        if inner.entered == 0 {
            return Ok(Arc::clone(&self.outermost));
        }
        let mark = queries::limit(thread, LAYER_LIMIT)?.soft;
        if mark == self.unmarked.soft {
            return Ok(Arc::clone(&self.outermost));
        }
        inner.by_mark.get(&mark).cloned().ok_or(Errno::EPERM)
    }

    /// Puts `process` in a new layer, within the one that it is in now.
    pub fn enter(&self, process: Pid, narrowed: Narrowed) -> nix::Result<()> {
        // Under one lock, two threads that narrow themselves at once end up in both layers.
        let mut inner = lock(&self.inner);
        let around = self.look_up(process, &inner)?;
        inner.make_room()?;

        inner.entered += 1;
        let highest = self.unmarked.soft.min(HIGHEST_MARK);
        let mark = highest.checked_sub(inner.entered).ok_or(Errno::ENOMEM)?;
        let limit = Limit {
            soft: mark,
            ..self.unmarked
        };
        on_behalf::set_limit(process, LAYER_LIMIT, limit)?;
        let layer = Layer {
            around: Some(around),
            narrowed,
            first_process: process,
        };
        inner.by_mark.insert(mark, Arc::new(layer));
        Ok(())
    }
}

impl InnerLayers {
    /// A process that forks and exits fast enough to be missed twice loses its layer, and with it
    /// every trapped call. It gains nothing.
    fn make_room(&mut self) -> nix::Result<()> {
        if self.by_mark.len() < self.sweep_at {
            return Ok(());
        }
        let mut in_use = HashSet::new();
        for _ in 0..2 {
            for pid in listed_pids().map_err(|_| Errno::EIO)? {
                let limit = queries::limit(Pid::from_raw(pid as libc::pid_t), LAYER_LIMIT);
                in_use.extend(limit.map(|limit| limit.soft));
            }
        }
        self.by_mark.retain(|mark, _| in_use.contains(mark));
        self.sweep_at = (2 * self.by_mark.len()).clamp(FIRST_SWEEP_AT, MAX_LAYERS);
        if self.by_mark.len() >= MAX_LAYERS {
            return Err(Errno::ENOMEM);
        }
        Ok(())
    }
}
