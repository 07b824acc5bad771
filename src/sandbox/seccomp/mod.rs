//! The system calls that get past Landlock, or that an older Landlock does not know.
//!
//! This file says which calls are refused and why, and `traps.rs` which go to the broker.
//! `program.rs` turns both into BPF.

mod program;
mod traps;

use std::os::fd::OwnedFd;

use libc::{EACCES, ENOSYS, EPERM};
use nix::unistd::getpid;

use super::SandboxError;
use crate::model::{ABI_TRUNCATE, Duty, Guarantee, NetworkMode, Position, SocketControl};
use crate::plan::Plan;
use crate::sys::queries::INSIDE_A_LAUNCH;
use crate::sys::{IOPRIO_WHO_PROCESS, notify, numbers};
use program::{Denials, Test};

/// This call is newer than the `libc` crate, and has the same number on every architecture.
const SYS_OPEN_TREE_ATTR: i64 = 467;
/// The `libc` crate does not have this number for every target.
const SYS_SETRLIMIT: i64 = if cfg!(target_arch = "x86_64") {
    160
} else {
    164
};
/// With this in place of an error, the call returns 0 and does nothing.
const SUCCESS: i32 = 0;
/// The id by which a process or thread names itself.
const SELF: i32 = 0;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE_MASK: i32 = 0xf;

const SYSTEM_V_CALLS: [i64; 11] = [
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
];

#[derive(Default)]
pub struct Filter(Denials);

impl Filter {
    pub(super) fn for_command(plan: &Plan) -> Self {
        let closes_unix_sockets = plan.report.socket_control() == SocketControl::AllClosed;
        let lacks_truncation = plan.kernel.abi < ABI_TRUNCATE;

        let mut filter = Self::default();
        filter.mark_as_inside_a_launch();
        // `inbounds review` recognises the processes of a launch by this limit.
        filter.keep_limit(libc::RLIMIT_LOCKS as i32);
        filter.deny_leases();
        filter.deny_mounts();
        filter.limit_socket_families(plan.report.network.mode);
        if !plan.report.network.vsock {
            filter.deny_vsock();
        }
        if closes_unix_sockets {
            filter.deny_unix_sockets();
        } else if plan.holds(Guarantee::Sockets) && plan.broker_does(Duty::Sockets) {
            filter.deny_unix_datagrams();
        }
        if lacks_truncation {
            filter.deny_truncation();
        }
        // Only a read-only mount would stop these.
        if plan.mounts.is_none() || plan.broker_does(Duty::Writes) {
            filter.deny_requests(&numbers::SUBVOLUME_REQUESTS);
        }
        if plan.holds(Guarantee::Privileges) {
            filter.deny_user_namespaces();
        }
        if plan.holds(Guarantee::Privileges)
            || plan.holds(Guarantee::Network)
            || closes_unix_sockets
            || lacks_truncation
        {
            filter.deny_io_uring();
        }
        if plan.holds(Guarantee::Terminal) {
            filter.deny_terminal_input();
        }
        if plan.holds(Guarantee::Signals) {
            filter.deny_changing_groups();
            if !plan.broker_does(Duty::Priorities) {
                filter.deny_changing_other_processes();
            }
        }
        if plan.holds(Guarantee::Ipc) {
            filter.deny_keyrings();
        }
        // With namespaces, the command has System V objects of its own.
        if plan.holds(Guarantee::Ipc) && plan.mounts.is_none() {
            filter.deny_message_queues();
            if !plan.broker_does(Duty::SystemV) {
                filter.0.always(ENOSYS, &SYSTEM_V_CALLS);
            }
        }
        // A nested launch is under the outer launch's traps already.
        if let Some(broker) = plan.own_broker() {
            filter.hand_to_broker(broker);
            if broker.position == Position::Parent || plan.report.supervision.is_some() {
                filter.trap_founding_a_group();
            }
        }
        filter
    }

    /// The proxy reaches no local service. `network` says which families of sockets it may make.
    pub fn for_helper(network: NetworkMode) -> Self {
        let mut filter = Self::for_any_helper();
        filter.deny_truncation();
        filter.0.always(ENOSYS, &SYSTEM_V_CALLS);
        filter.deny_unix_sockets();
        filter.limit_socket_families(network);
        filter.0.always(EPERM, &[libc::SYS_kill]);
        filter
    }

    /// The broker makes only the sockets that its duties need, and changes no process's memory.
    pub fn for_broker(plan: &Plan) -> Self {
        let mut filter = Self::for_any_helper();
        if plan.broker_does(Duty::Network) {
            use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX};
            filter.allow_only_families(&[AF_UNIX, AF_NETLINK, AF_INET, AF_INET6]);
        } else {
            filter.allow_only_families(&[libc::AF_UNIX]);
        }
        if let Some(broker) = plan.own_broker() {
            filter.limit_to_duties(broker);
        }
        filter
    }

    /// A launcher that waits for the command only passes signals on.
    pub fn for_waiting_launcher() -> Self {
        let mut filter = Self::for_any_helper();
        filter.deny_truncation();
        filter.0.always(ENOSYS, &SYSTEM_V_CALLS);
        filter.0.always(EACCES, &[libc::SYS_socket]);
        filter
    }

    /// A helper starts no program, and debugs none.
    fn for_any_helper() -> Self {
        let mut filter = Self::default();
        filter.deny_mounts();
        filter.deny_user_namespaces();
        filter.deny_message_queues();
        filter.deny_keyrings();
        filter.deny_io_uring();
        filter.deny_terminal_input();
        filter.deny_vsock();
        let calls = [
            libc::SYS_execve,
            libc::SYS_execveat,
            libc::SYS_ptrace,
            libc::SYS_process_vm_writev,
        ];
        filter.0.always(EPERM, &calls);
        filter
    }

    /// Puts the filter in force for this process and all that it starts.
    pub fn install(&self) -> Result<(), SandboxError> {
        let program = self.0.compile().map_err(seccompiler::Error::Backend)?;
        Ok(seccompiler::apply_filter(&program)?)
    }

    /// Does the same for a filter with traps, and returns the listener that receives them.
    pub(super) fn install_with_listener(&self) -> Result<OwnedFd, SandboxError> {
        let program = self.0.compile().map_err(seccompiler::Error::Backend)?;
        notify::install_with_listener(&program).map_err(SandboxError::Listener)
    }

    fn mark_as_inside_a_launch(&mut self) {
        self.0.always(INSIDE_A_LAUNCH as i32, &[libc::SYS_acct]);
    }

    /// `resource` is a limit that Linux ignores, and that marks a process. A program that sets all
    /// its limits loses nothing by being told that it has set this one too.
    fn keep_limit(&mut self, resource: i32) {
        let names_it = |argument| Test::equal(argument, resource);
        self.0.when(SUCCESS, SYS_SETRLIMIT, &[names_it(0)]);
        let only_sets_its_own = [Test::equal(0, SELF), names_it(1), Test::null(3)];
        self.0
            .when(SUCCESS, libc::SYS_prlimit64, &only_sets_its_own);
        // A filter cannot fill in the old limit for a call that also asks for that.
        let sets_it = [names_it(1), Test::not_null(2)];
        self.0.when(EPERM, libc::SYS_prlimit64, &sets_it);
    }

    /// A lease needs only read access, and makes every other program wait to open the file.
    fn deny_leases(&mut self) {
        let takes_one = Test::equal(1, libc::F_SETLEASE);
        self.0.when(EACCES, libc::SYS_fcntl, &[takes_one]);
    }

    /// Landlock stops `mount`, but not the newer calls that could make a mount writable again.
    fn deny_mounts(&mut self) {
        let calls = [
            libc::SYS_mount,
            libc::SYS_umount2,
            libc::SYS_pivot_root,
            libc::SYS_chroot,
            libc::SYS_setns,
            libc::SYS_open_by_handle_at,
            libc::SYS_open_tree,
            SYS_OPEN_TREE_ATTR,
            libc::SYS_move_mount,
            libc::SYS_mount_setattr,
            libc::SYS_fsopen,
            libc::SYS_fsconfig,
            libc::SYS_fsmount,
            libc::SYS_fspick,
        ];
        self.0.always(EPERM, &calls);
    }

    /// A new user namespace comes with every capability.
    fn deny_user_namespaces(&mut self) {
        let asks_for_one = Test::masked(0, libc::CLONE_NEWUSER, libc::CLONE_NEWUSER);
        self.0.when(EPERM, libc::SYS_clone, &[asks_for_one]);
        self.0.when(EPERM, libc::SYS_unshare, &[asks_for_one]);
        // The flags of `clone3` are behind a pointer. The C library falls back to `clone`.
        self.0.always(ENOSYS, &[libc::SYS_clone3]);
    }

    /// io_uring opens files and makes sockets without the calls that are filtered here.
    fn deny_io_uring(&mut self) {
        let calls = [
            libc::SYS_io_uring_setup,
            libc::SYS_io_uring_enter,
            libc::SYS_io_uring_register,
        ];
        self.0.always(ENOSYS, &calls);
    }

    /// Connected pairs of stream sockets stay possible, since they can reach nothing else.
    fn deny_unix_sockets(&mut self) {
        self.0
            .when(EACCES, libc::SYS_socket, &[Test::equal(0, libc::AF_UNIX)]);
        self.deny_unix_datagrams();
    }

    /// A datagram socket, or half of a pair, can send to any address. SOCK_RAW means the same.
    fn deny_unix_datagrams(&mut self) {
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            let has_kind = Test::masked(1, SOCKET_TYPE_MASK, kind);
            let is_unix = Test::equal(0, libc::AF_UNIX);
            self.0.when(EACCES, libc::SYS_socket, &[is_unix, has_kind]);
            self.0.when(EACCES, libc::SYS_socketpair, &[has_kind]);
        }
    }

    /// vsock leads to a virtual machine's host, which may serve its files or run commands there.
    fn deny_vsock(&mut self) {
        self.0
            .when(EACCES, libc::SYS_socket, &[Test::equal(0, libc::AF_VSOCK)]);
    }

    /// A network namespace does not contain every family of sockets: vsock leaves it.
    fn limit_socket_families(&mut self, network: NetworkMode) {
        use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX};
        let allowed: &[i32] = match network {
            NetworkMode::Open => return,
            NetworkMode::Allowlist => &[AF_UNIX, AF_NETLINK, AF_INET, AF_INET6],
            NetworkMode::None => &[AF_UNIX, AF_NETLINK],
        };
        self.allow_only_families(allowed);
        // Listing interfaces needs netlink's routing protocol, which only reaches the kernel.
        let is_other_netlink = [
            Test::equal(0, AF_NETLINK),
            Test::unequal(2, libc::NETLINK_ROUTE),
        ];
        self.0.when(EACCES, libc::SYS_socket, &is_other_netlink);
    }

    fn allow_only_families(&mut self, allowed: &[i32]) {
        let is_another: Vec<_> = allowed
            .iter()
            .map(|&family| Test::unequal(0, family))
            .collect();
        self.0.when(EACCES, libc::SYS_socket, &is_another);
        let is_not_unix = Test::unequal(0, libc::AF_UNIX);
        self.0.when(EACCES, libc::SYS_socketpair, &[is_not_unix]);
    }

    /// Below ABI 3, Landlock lets any file be emptied by name, or by an open that does not write.
    fn deny_truncation(&mut self) {
        use libc::{O_ACCMODE, O_RDONLY, O_TRUNC};
        self.0.always(EACCES, &[libc::SYS_truncate]);
        // The flags of `openat2` are behind a pointer.
        self.0.always(ENOSYS, &[libc::SYS_openat2]);
        for mode in [O_RDONLY, O_ACCMODE] {
            let truncates = |argument| Test::masked(argument, O_TRUNC | O_ACCMODE, O_TRUNC | mode);
            self.0.when(EACCES, libc::SYS_openat, &[truncates(2)]);
            #[cfg(target_arch = "x86_64")]
            self.0.when(EACCES, libc::SYS_open, &[truncates(1)]);
        }
    }

    fn deny_terminal_input(&mut self) {
        self.deny_requests(&[libc::TIOCSTI as u32, libc::TIOCLINUX as u32]);
    }

    fn deny_requests(&mut self, requests: &[u32]) {
        for &request in requests {
            self.0
                .when(EPERM, libc::SYS_ioctl, &[Test::equal(1, request as i32)]);
        }
    }

    /// Landlock stops signals, and every call that needs the right to debug its target, such as
    /// `move_pages` and `process_madvise`. These calls need only the same user.
    ///
    /// A filter cannot tell the id of the command's thread from that of an outside process. So
    /// `sched_setaffinity`, `sched_setscheduler` and `sched_setparam` stay open, since the C
    /// library makes them with a thread's id even for the calling thread.
    fn deny_changing_other_processes(&mut self) {
        // A CPU limit on another process is a signal to it.
        self.0
            .when(EPERM, libc::SYS_prlimit64, &[Test::unequal(0, SELF)]);

        // The command keeps this process's id, and a script names itself by that.
        let command = getpid().as_raw();
        let names_another = |argument| {
            [
                Test::unequal(argument, SELF),
                Test::unequal(argument, command),
            ]
        };
        self.0
            .when(EPERM, libc::SYS_sched_setattr, &names_another(0));
        for call in [libc::SYS_setpriority, libc::SYS_ioprio_set] {
            self.0.when(EPERM, call, &names_another(1));
        }
    }

    /// A process group or a user may have processes on both sides.
    fn deny_changing_groups(&mut self) {
        for (call, one_process) in [
            (libc::SYS_setpriority, libc::PRIO_PROCESS as i32),
            (libc::SYS_ioprio_set, IOPRIO_WHO_PROCESS),
        ] {
            let is_for_a_group_or_user = Test::unequal(0, one_process);
            self.0.when(EPERM, call, &[is_for_a_group_or_user]);
        }
    }

    fn deny_keyrings(&mut self) {
        self.0.always(
            ENOSYS,
            &[libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl],
        );
    }

    /// An IPC namespace would separate POSIX message queues too.
    fn deny_message_queues(&mut self) {
        self.0
            .always(ENOSYS, &[libc::SYS_mq_open, libc::SYS_mq_unlink]);
    }
}
