//! System V objects without an IPC namespace.
//!
//! The broker makes each object without a key, and keeps the launch's keys in a table of its own.
//! So no key leads outside, and an id may be used only if the broker has made its object.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use libc::{IPC_CREAT, IPC_EXCL, IPC_PRIVATE, IPC_RMID, c_int};
use nix::errno::Errno;
use nix::unistd::Pid;

use super::call::Call;
use super::layers::Layer;
use super::{DONE, GO_AHEAD, Outcome, lock};
use crate::model::Guarantee;
use crate::sys::notify::Answer;
use crate::sys::on_behalf::{self, SystemVKind as Kind};

const MAX_OBJECTS: usize = 8192;

#[derive(Default)]
pub struct SystemV {
    objects: Mutex<HashMap<(Kind, c_int), Object>>,
}

struct Object {
    maker: Arc<Layer>,
    key: c_int,
    size: usize,
    /// Only memory is kept after that, since it lasts for as long as it is attached.
    is_removed: bool,
}

/// The launch whose objects a layer uses. Without one, an IPC namespace keeps the others away.
fn guardian(layer: &Layer) -> Option<&Layer> {
    let mut launches = layer.launches();
    let found = launches.find(|(_, bounds)| bounds.holds(Guarantee::Ipc) && bounds.shares_system_v);
    found.map(|(layer, _)| layer)
}

impl SystemV {
    /// `None` if the call is about something else.
    pub fn decide(&self, call: &Call) -> Option<Outcome> {
        let kind = match call.number() {
            libc::SYS_shmget | libc::SYS_shmat | libc::SYS_shmctl => Kind::Memory,
            libc::SYS_semget | libc::SYS_semop | libc::SYS_semtimedop | libc::SYS_semctl => {
                Kind::Semaphores
            }
            libc::SYS_msgget | libc::SYS_msgsnd | libc::SYS_msgrcv | libc::SYS_msgctl => {
                Kind::Queue
            }
            _ => return None,
        };
        let Some(launch) = guardian(&call.layer) else {
            return Some(GO_AHEAD);
        };
        let removes = |command| call.int(command) == IPC_RMID;
        Some(match call.number() {
            libc::SYS_shmget => self.get(call, launch, kind, call.word(1) as usize, call.int(2)),
            libc::SYS_semget => self.get(call, launch, kind, call.int(1) as usize, call.int(2)),
            libc::SYS_msgget => self.get(call, launch, kind, 0, call.int(1)),
            libc::SYS_shmctl | libc::SYS_msgctl if removes(1) => self.remove(call, launch, kind),
            libc::SYS_semctl if removes(2) => self.remove(call, launch, kind),
            _ => self.check_own(launch, kind, call.int(0)).and(GO_AHEAD),
        })
    }

    fn get(&self, call: &Call, launch: &Layer, kind: Kind, size: usize, flags: c_int) -> Outcome {
        let key = call.int(0);
        let mut objects = lock(&self.objects);
        if key != IPC_PRIVATE {
            let found = objects.iter().find(|&(&(its_kind, _), object)| {
                let is_same_launch =
                    guardian(&object.maker).is_some_and(|its| std::ptr::eq(its, launch));
                its_kind == kind && object.key == key && !object.is_removed && is_same_launch
            });
            match found {
                Some(_) if flags & IPC_CREAT != 0 && flags & IPC_EXCL != 0 => {
                    return Err(Errno::EEXIST);
                }
                Some((_, object)) if size > object.size => return Err(Errno::EINVAL),
                Some((&(_, id), _)) => return Ok(Answer::Return(id.into())),
                None if flags & IPC_CREAT == 0 => return Err(Errno::ENOENT),
                None => {}
            }
        }
        objects.retain(|&(kind, id), object| !object.is_removed || is_still_there(kind, id));
        if objects.len() >= MAX_OBJECTS {
            return Err(Errno::ENOSPC);
        }
        let id = on_behalf::create_system_v(kind, size, flags)?;
        let object = Object {
            maker: Arc::clone(&call.layer),
            key,
            size,
            is_removed: false,
        };
        objects.insert((kind, id), object);
        Ok(Answer::Return(id.into()))
    }

    /// An outside object gets the answer that it would get in another IPC namespace.
    fn check_own(&self, launch: &Layer, kind: Kind, id: c_int) -> nix::Result<()> {
        let objects = lock(&self.objects);
        let object = objects.get(&(kind, id)).ok_or(Errno::EINVAL)?;
        if !object.maker.is_within(launch) || (object.is_removed && !is_still_there(kind, id)) {
            return Err(Errno::EINVAL);
        }
        Ok(())
    }

    /// The id is forgotten, because the kernel may give it to another program's object.
    fn remove(&self, call: &Call, launch: &Layer, kind: Kind) -> Outcome {
        let id = call.int(0);
        self.check_own(launch, kind, id)?;
        let mut objects = lock(&self.objects);
        on_behalf::remove_system_v(kind, id)?;
        if let Some(object) = objects.get_mut(&(kind, id)) {
            object.is_removed = true;
        }
        DONE
    }

    /// The objects end with the launch, as they would in a namespace.
    pub fn remove_all(&self) {
        for ((kind, id), object) in lock(&self.objects).drain() {
            if !object.is_removed {
                let _ = on_behalf::remove_system_v(kind, id);
            }
        }
    }
}

fn is_still_there(kind: Kind, id: c_int) -> bool {
    kind == Kind::Memory && on_behalf::maker_of_segment(id) == Ok(Pid::this())
}
