//! Opening a file for writing, and handing it to the command.

use std::os::fd::OwnedFd;
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, FcntlArg, OFlag, fcntl, open, openat};
use nix::sys::stat::{Mode, SFlag, fstatat};

use super::access::{is_withheld, may_make_file, may_write, mode_in};
use super::writes::Prepared;
use crate::helper::broker::Outcome;
use crate::helper::broker::call::Call;
use crate::helper::broker::lookup::{Destination, Entry, Held, LastLink, Lookup, Named, is_kind};
use crate::sys::notify::{Answer, Slot};

/// How long to wait before trying again to open a named pipe that has no reader.
const PAUSE: Duration = Duration::from_millis(5);

/// The broker never waits in `open`, where it could not tell that the caller had gone.
const ALWAYS: OFlag = OFlag::O_NONBLOCK
    .union(OFlag::O_NOCTTY)
    .union(OFlag::O_CLOEXEC);

pub fn prepare<'a>(call: &'a Call, named: &Named, flags: OFlag, mode: Mode) -> Prepared<'a> {
    if flags.contains(OFlag::O_PATH) {
        return Ok(None);
    }
    let mut lookup = Lookup::new(call);
    let keeps_link =
        flags.contains(OFlag::O_NOFOLLOW) || flags.contains(OFlag::O_CREAT | OFlag::O_EXCL);
    let destination = if flags.contains(OFlag::O_TMPFILE) {
        Destination::File(lookup.file(named, LastLink::Followed)?)
    } else if keeps_link {
        Destination::Entry(lookup.entry(named)?)
    } else {
        lookup.destination(named)?
    };
    match destination {
        Destination::Entry(entry) => by_name(call, entry, flags, mode),
        Destination::File(file) => again(call, file, flags, mode),
    }
}

fn by_name<'a>(call: &'a Call, entry: Entry, mut flags: OFlag, mut mode: Mode) -> Prepared<'a> {
    // With a slash after it, a link would be followed in spite of O_NOFOLLOW.
    let names_a_dir = entry.name.as_encoded_bytes().ends_with(b"/");
    if names_a_dir || !is_withheld(call, &entry.place) {
        return Ok(None);
    }
    if !may_make_file(call, &entry) {
        // The file may be granted by itself, without its directory.
        if flags.contains(OFlag::O_EXCL) || !may_write(call, &entry.place) {
            return Ok(None);
        }
        flags.remove(OFlag::O_CREAT);
    }
    if flags.contains(OFlag::O_CREAT) {
        mode = mode_in(call, &entry.dir, mode)?;
    }
    Ok(Some(Box::new(move || {
        let name = entry.name.as_os_str();
        let is_pipe = || {
            let found = fstatat(&entry.dir, name, AtFlags::AT_SYMLINK_NOFOLLOW);
            found.is_ok_and(|found| is_kind(&found, SFlag::S_IFIFO))
        };
        loop {
            let exactly = flags | ALWAYS | OFlag::O_NOFOLLOW;
            match call.act(|| openat(&entry.dir, name, exactly, mode)) {
                Err(Errno::ENXIO) if !flags.contains(OFlag::O_NONBLOCK) && is_pipe() => {}
                // Another program has been told to give up its lease on the file.
                Err(Errno::EWOULDBLOCK) if !flags.contains(OFlag::O_NONBLOCK) => {}
                opened => return hand_over(call, opened?, flags),
            }
            call.check_not_interrupted()?;
            thread::sleep(PAUSE);
        }
    })))
}

/// Opens a file that is open already or, with O_TMPFILE, a new one in that directory.
fn again<'a>(call: &'a Call, file: Held, flags: OFlag, mut mode: Mode) -> Prepared<'a> {
    let place = file.place()?;
    if !is_withheld(call, &place) || !may_write(call, &place) {
        return Ok(None);
    }
    if flags.contains(OFlag::O_TMPFILE) {
        mode = mode_in(call, &file, mode)?;
    }
    Ok(Some(Box::new(move || {
        let through_alias = (flags | ALWAYS).difference(OFlag::O_NOFOLLOW);
        let opened = call.act(|| open(file.alias().as_str(), through_alias, mode))?;
        hand_over(call, opened, flags)
    })))
}

fn hand_over(call: &Call, file: OwnedFd, flags: OFlag) -> Outcome {
    // This takes O_NONBLOCK off again. `open` itself does nothing for O_ASYNC.
    fcntl(&file, FcntlArg::F_SETFL(flags.difference(OFlag::O_ASYNC)))?;
    let slot = Slot {
        number: None,
        closes_on_exec: flags.contains(OFlag::O_CLOEXEC),
    };
    Ok(Answer::Return(call.give(file, slot)?.into()))
}
