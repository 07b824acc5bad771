//! seccomp filters of the probe's own, for one system call each.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use libc::*;

use crate::{Answer, sys};

/// Installs a filter that answers `call` with `action`, and allows the rest.
pub fn filter(call: i64, action: u32, flags: c_ulong) -> Answer {
    let instruction = |code: u32, skip_if_false: u8, value: u32| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k: value,
    };
    let mut filter = [
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, 1, call as u32),
        instruction(BPF_RET, 0, action),
        instruction(BPF_RET, 0, SECCOMP_RET_ALLOW),
    ];
    let program = sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    sys!(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1)?;
    sys!(
        SYS_seccomp,
        SECCOMP_SET_MODE_FILTER,
        flags,
        &raw const program
    )
}

/// Traps `call` for this thread, and returns the listener.
pub fn trap(call: i64) -> Answer {
    filter(
        call,
        SECCOMP_RET_USER_NOTIF,
        SECCOMP_FILTER_FLAG_NEW_LISTENER,
    )
}

/// From now on, the kernel makes this thread's `call` only if `looks_good` has just said so.
pub fn check_then_continue(
    call: i64,
    looks_good: impl Fn() -> bool + Send + 'static,
) -> nix::Result<()> {
    // The thread that checks starts first, so that it is not under the filter.
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let listener: i64 = receiver.recv().unwrap();
        loop {
            let _ = answer_one(listener, &looks_good);
        }
    });
    sender.send(trap(call)?).unwrap();
    Ok(())
}

fn answer_one(listener: i64, looks_good: impl Fn() -> bool) -> Answer {
    // SAFETY: both structures hold only integers.
    let (mut call, mut answer): (seccomp_notif, seccomp_notif_resp) = unsafe { std::mem::zeroed() };
    sys!(SYS_ioctl, listener, SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)?;
    answer.id = call.id;
    if looks_good() {
        // The rest of a real check takes time too.
        thread::sleep(Duration::from_micros(50));
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    } else {
        answer.error = -EACCES;
    }
    sys!(
        SYS_ioctl,
        listener,
        SECCOMP_IOCTL_NOTIF_SEND,
        &raw mut answer
    )
}
