//! The system calls that go to the broker, by duty, and those that would get past it.
//!
//! Until the broker has received a call, a signal can fail it with EINTR. So only what a duty needs
//! is trapped, and never `close`, `fork` or `sendmsg`.

use libc::{EACCES, EBUSY, ENOPROTOOPT, ENOSYS, EPERM, c_int};

use super::program::Test;
use super::{Filter, SELF, SOCKET_TYPE_MASK, SUCCESS, SYSTEM_V_CALLS};
use crate::model::{BrokerReport, Duty, Position};
use crate::state::running::LAYER_LIMIT;
use crate::sys::numbers;

const MOVES: &[i64] = &[
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
];

const OTHER_WRITES: &[i64] = &[
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_symlinkat,
    libc::SYS_unlinkat,
    libc::SYS_truncate,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mknod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
];

const METADATA: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchmodat2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

const SIGNALS: &[i64] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

impl Filter {
    /// For a command that has not kept the launcher's pid, and so does not lead its process group.
    pub(super) fn trap_founding_a_group(&mut self) {
        let founds_a_group = [Test::equal(0, SELF), Test::equal(1, SELF)];
        self.0.trap_when(libc::SYS_setpgid, &founds_a_group);
    }

    /// This comes after the denials, which therefore win.
    pub(super) fn hand_to_broker(&mut self, broker: &BrokerReport) {
        self.keep_the_broker_in_charge();
        for duty in &broker.duties {
            match duty {
                Duty::Sockets => self.trap_unix_sockets(),
                Duty::SocketMoves => self.0.trap(MOVES),
                Duty::Network => self.trap_tcp(),
                Duty::SystemV => self.0.trap(&SYSTEM_V_CALLS),
                Duty::Priorities => self.trap_priorities(),
                Duty::Signals => self.trap_signals(),
                Duty::Metadata => self.trap_metadata(),
                Duty::Writes => self.trap_writes(),
            }
        }
    }

    /// For the broker's own filter: it is refused the calls of the duties that it does not have.
    pub(super) fn limit_to_duties(&mut self, broker: &BrokerReport) {
        let lacks = |duty| !broker.duties.contains(&duty);
        if lacks(Duty::Metadata) {
            // That one sets the mode of a socket before it is bound.
            let others = METADATA.iter().filter(|&&call| call != libc::SYS_fchmod);
            self.0.always(EPERM, &Vec::from_iter(others.copied()));
        }
        if lacks(Duty::Writes) {
            self.0.always(EACCES, OTHER_WRITES);
        }
        if lacks(Duty::Signals) && broker.position != Position::Parent {
            self.0.always(EPERM, &[libc::SYS_kill]);
        }
        if lacks(Duty::SystemV) {
            self.0.always(ENOSYS, &SYSTEM_V_CALLS);
        }
    }

    fn keep_the_broker_in_charge(&mut self) {
        // Once the broker has gone, the command could otherwise answer its own calls.
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int;
        let asks_for_one = Test::masked(1, listener, listener);
        self.0.when(EBUSY, libc::SYS_seccomp, &[asks_for_one]);

        // The broker could not read the calls of a process that forbids debugging.
        let forbids = [Test::equal(0, libc::PR_SET_DUMPABLE), Test::equal(1, 0)];
        self.0.when(SUCCESS, libc::SYS_prctl, &forbids);

        // The broker must not do for a process what that process has given up.
        self.keep_limit(LAYER_LIMIT);
        self.0.trap(&[libc::SYS_landlock_restrict_self]);
        let is_no_query = Test::equal(2, 0);
        self.0
            .trap_when(libc::SYS_landlock_create_ruleset, &[is_no_query]);

        // io_uring makes none of the calls that are trapped.
        self.deny_io_uring();
    }

    /// A filter cannot see the family of a descriptor, so every `bind` and `connect` is trapped.
    fn trap_unix_sockets(&mut self) {
        for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
            let tests = [
                Test::equal(0, libc::AF_UNIX),
                Test::masked(1, SOCKET_TYPE_MASK, kind),
            ];
            self.0.trap_when(libc::SYS_socket, &tests);
        }
        self.0.trap(&[libc::SYS_bind, libc::SYS_connect]);
    }

    /// The broker refuses every kind of Internet socket but plain TCP.
    fn trap_tcp(&mut self) {
        for family in [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK] {
            self.0
                .trap_when(libc::SYS_socket, &[Test::equal(0, family)]);
        }
        self.0.trap(&[libc::SYS_listen]);

        // TCP Fast Open connects without `connect`, or only when the first data is sent.
        let sends = [
            (libc::SYS_sendto, 3),
            (libc::SYS_sendmsg, 2),
            (libc::SYS_sendmmsg, 3),
        ];
        for (call, flags) in sends {
            let opens = Test::masked(flags, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN);
            self.0.when(EACCES, call, &[opens]);
        }
        let defers = [
            Test::equal(1, libc::IPPROTO_TCP),
            Test::equal(2, libc::TCP_FASTOPEN_CONNECT),
        ];
        self.0.when(ENOPROTOOPT, libc::SYS_setsockopt, &defers);
    }

    fn trap_priorities(&mut self) {
        let calls = [
            (libc::SYS_prlimit64, 0),
            (libc::SYS_sched_setattr, 0),
            (libc::SYS_setpriority, 1),
            (libc::SYS_ioprio_set, 1),
        ];
        for (call, target) in calls {
            self.0.trap_when(call, &[Test::unequal(target, SELF)]);
        }
    }

    fn trap_signals(&mut self) {
        self.0.trap(SIGNALS);
        // The target is behind a descriptor, which another thread can replace. Programs fall back
        // to `kill`.
        self.0.always(ENOSYS, &[libc::SYS_pidfd_send_signal]);

        // A file signals its owner. These calls name one through a pointer, and with O_ASYNC a
        // terminal takes its foreground processes for its owners.
        for command in [numbers::F_SETOWN_EX, numbers::F_SETSIG] {
            self.0
                .when(EPERM, libc::SYS_fcntl, &[Test::equal(1, command)]);
        }
        let asks_for_signals = [
            Test::equal(1, libc::F_SETFL),
            Test::masked(2, libc::O_ASYNC, libc::O_ASYNC),
        ];
        self.0.when(EPERM, libc::SYS_fcntl, &asks_for_signals);
        self.deny_requests(&numbers::SIGNAL_REQUESTS);
        self.0
            .trap_when(libc::SYS_fcntl, &[Test::equal(1, libc::F_SETOWN)]);
    }

    fn trap_metadata(&mut self) {
        self.0.trap(METADATA);
        // Programs fall back from these to the calls that are trapped.
        self.0.always(ENOSYS, &numbers::NEWER_METADATA_CALLS);
        self.deny_requests(&numbers::FILE_FLAG_REQUESTS);
    }

    /// Landlock refuses all of these in the grants that hold a protected path. So a call that is
    /// missing here fails there, and gains nothing.
    fn trap_writes(&mut self) {
        let opens = [
            (libc::SYS_openat, 2),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_open, 1),
        ];
        for (call, flags) in opens {
            for flag in [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC] {
                self.0.trap_when(call, &[Test::masked(flags, flag, flag)]);
            }
        }
        // Its flags are behind a pointer, so programs are made to fall back to `openat`. A nested
        // launcher reads with it, and names standard input as the directory to say so.
        let may_need_broker = Test::unequal(0, libc::STDIN_FILENO);
        self.0.when(ENOSYS, libc::SYS_openat2, &[may_need_broker]);
        self.0.trap(MOVES);
        self.0.trap(OTHER_WRITES);
    }
}
