//! The system calls that get past Landlock, or that an older Landlock does not know.

use std::collections::BTreeMap;

use libc::{ENOSYS, EPERM};
use nix::errno::Errno;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use crate::previous::plan::Plan;
use crate::previous::plan::guarantee::{ABI_SOCKETS, ABI_TRUNCATE, Guarantee};
use crate::previous::policy::schema::Mode;

/// No kernel answers `acct` with this, so it tells a nested launcher that it is nested.
const INSIDE: i32 = libc::EDOM;
/// Newer than the `libc` crate, and the same on every architecture.
const SYS_OPEN_TREE_ATTR: i64 = 467;

/// Argument, comparison and value. Only the low 32 bits are compared, as the kernel reads no more.
type Test = (u8, SeccompCmpOp, i32);

#[derive(Default)]
pub struct Filter {
    /// Call and error.
    always: Vec<(i64, i32)>,
    /// For each error, the calls that get it when all the tests in one of their lists pass.
    sometimes: BTreeMap<i32, BTreeMap<i64, Vec<Vec<Test>>>>,
}

impl Filter {
    pub fn for_command(plan: &Plan) -> Self {
        let mut filter = Self::default();
        filter.deny(INSIDE, &[libc::SYS_acct]);
        filter.mounts();
        let by_seccomp = plan.holds(Guarantee::Sockets) && plan.host.abi < ABI_SOCKETS;
        filter.sockets(by_seccomp, plan.report.network.mode);
        if plan.host.abi < ABI_TRUNCATE {
            filter.truncation();
        }
        if plan.holds(Guarantee::Privileges) {
            filter.user_namespaces();
        }
        // io_uring opens files and makes sockets without the calls that are filtered here.
        if plan.holds(Guarantee::Privileges)
            || plan.holds(Guarantee::Network)
            || by_seccomp
            || plan.host.abi < ABI_TRUNCATE
        {
            filter.deny(
                ENOSYS,
                &[
                    libc::SYS_io_uring_setup,
                    libc::SYS_io_uring_enter,
                    libc::SYS_io_uring_register,
                ],
            );
        }
        if plan.holds(Guarantee::Terminal) {
            filter.deny_if(EPERM, libc::SYS_ioctl, &[(1, Eq, libc::TIOCSTI as i32)]);
            filter.deny_if(EPERM, libc::SYS_ioctl, &[(1, Eq, libc::TIOCLINUX as i32)]);
        }
        if plan.holds(Guarantee::Signals) {
            filter.other_processes();
        }
        if plan.holds(Guarantee::Ipc) {
            filter.deny(
                ENOSYS,
                &[libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl],
            );
            if plan.layout.is_none() {
                filter.system_v();
            }
        }
        filter
    }

    /// The proxy connects and relays. It starts nothing and reaches no local service.
    pub fn for_proxy() -> Self {
        let mut filter = Self::default();
        filter.mounts();
        filter.user_namespaces();
        filter.truncation();
        filter.system_v();
        filter.sockets(true, Mode::Allowlist);
        filter.deny(
            EPERM,
            &[
                libc::SYS_execve,
                libc::SYS_execveat,
                libc::SYS_ptrace,
                libc::SYS_kill,
            ],
        );
        filter.deny(ENOSYS, &[libc::SYS_io_uring_setup, libc::SYS_keyctl]);
        filter
    }

    fn deny(&mut self, errno: i32, calls: &[i64]) {
        self.always.extend(calls.iter().map(|&call| (call, errno)));
    }

    /// Each call must be given one error only.
    fn deny_if(&mut self, errno: i32, call: i64, tests: &[Test]) {
        self.sometimes
            .entry(errno)
            .or_default()
            .entry(call)
            .or_default()
            .push(tests.to_vec());
    }

    /// Landlock stops `mount`, but not the newer calls that could make a mount writable again.
    fn mounts(&mut self) {
        use libc::*;
        self.deny(
            EPERM,
            &[
                SYS_mount,
                SYS_umount2,
                SYS_pivot_root,
                SYS_chroot,
                SYS_setns,
                SYS_open_by_handle_at,
            ],
        );
        self.deny(
            EPERM,
            &[
                SYS_open_tree,
                SYS_OPEN_TREE_ATTR,
                SYS_move_mount,
                SYS_mount_setattr,
            ],
        );
        self.deny(EPERM, &[SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick]);
    }

    /// A new user namespace comes with every capability.
    fn user_namespaces(&mut self) {
        for call in [libc::SYS_clone, libc::SYS_unshare] {
            self.deny_if(
                EPERM,
                call,
                &[(0, MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)],
            );
        }
        // Its flags are behind a pointer. The C library falls back to `clone`.
        self.deny(ENOSYS, &[libc::SYS_clone3]);
    }

    fn sockets(&mut self, no_unix: bool, network: Mode) {
        use libc::*;
        if no_unix {
            self.deny_if(EACCES, SYS_socket, &[(0, Eq, AF_UNIX)]);
            // Half of a datagram pair can be connected to any other socket. SOCK_RAW means the same.
            for kind in [SOCK_DGRAM, SOCK_RAW] {
                self.deny_if(EACCES, SYS_socketpair, &[(1, MaskedEq(0xf), kind)]);
            }
        }
        // A network namespace does not contain every family: vsock leaves it.
        let families: &[i32] = match network {
            Mode::Open => return,
            Mode::Allowlist => &[AF_UNIX, AF_NETLINK, AF_INET, AF_INET6],
            Mode::None => &[AF_UNIX, AF_NETLINK],
        };
        self.deny_if(
            EACCES,
            SYS_socket,
            &families
                .iter()
                .map(|&family| (0, Ne, family))
                .collect::<Vec<_>>(),
        );
        // Listing interfaces needs netlink's routing protocol, which only reaches the kernel.
        self.deny_if(
            EACCES,
            SYS_socket,
            &[(0, Eq, AF_NETLINK), (2, Ne, NETLINK_ROUTE)],
        );
        self.deny_if(EACCES, SYS_socketpair, &[(0, Ne, AF_UNIX)]);
    }

    /// Below ABI 3, Landlock lets any file be emptied by name, or by an open that does not write.
    fn truncation(&mut self) {
        use libc::*;
        self.deny(EACCES, &[SYS_truncate]);
        self.deny(ENOSYS, &[SYS_openat2]);
        #[cfg(target_arch = "x86_64")]
        let opens = [(SYS_openat, 2), (SYS_open, 1)];
        #[cfg(not(target_arch = "x86_64"))]
        let opens = [(SYS_openat, 2)];
        for (call, flags) in opens {
            for mode in [O_RDONLY, O_ACCMODE] {
                self.deny_if(
                    EACCES,
                    call,
                    &[(
                        flags,
                        MaskedEq((O_TRUNC | O_ACCMODE) as u64),
                        O_TRUNC | mode,
                    )],
                );
            }
        }
    }

    /// A CPU limit on another process is a signal to it, and its priority is not ours to change.
    fn other_processes(&mut self) {
        self.deny_if(EPERM, libc::SYS_prlimit64, &[(0, Ne, 0)]);
        self.deny_if(
            EPERM,
            libc::SYS_setpriority,
            &[(0, Ne, libc::PRIO_PROCESS as i32)],
        );
        self.deny_if(EPERM, libc::SYS_setpriority, &[(1, Ne, 0)]);
    }

    fn system_v(&mut self) {
        use libc::*;
        self.deny(
            ENOSYS,
            &[
                SYS_shmget,
                SYS_shmat,
                SYS_shmctl,
                SYS_semget,
                SYS_semop,
                SYS_semtimedop,
                SYS_semctl,
            ],
        );
        self.deny(
            ENOSYS,
            &[
                SYS_msgget,
                SYS_msgsnd,
                SYS_msgrcv,
                SYS_msgctl,
                SYS_mq_open,
                SYS_mq_unlink,
            ],
        );
    }
}

pub fn apply(filter: &Filter) -> Result<(), seccompiler::Error> {
    let instruction = |code: u32, jt, jf, k| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let refuse = |comparison: u32, number: u32, errno: i32| {
        let fail = instruction(
            libc::BPF_RET | libc::BPF_K,
            0,
            0,
            libc::SECCOMP_RET_ERRNO | errno as u32,
        );
        [
            instruction(libc::BPF_JMP | comparison | libc::BPF_K, 0, 1, number),
            fail,
        ]
    };
    // Refusals by number come first. Nothing is allowed before `seccompiler` has checked the
    // architecture, which x32 calls pass under other numbers, all with this bit set.
    let mut program = vec![instruction(
        libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
        0,
        0,
        0,
    )];
    program.extend(refuse(libc::BPF_JGE, 0x4000_0000, ENOSYS));
    program.extend(
        filter
            .always
            .iter()
            .flat_map(|&(call, errno)| refuse(libc::BPF_JEQ, call as u32, errno)),
    );
    // `seccompiler` gives one error to a program, and the kernel is slow to load each. So they are
    // joined: in place of its last instruction, "allow", each runs on into the next.
    let mut allow = None;
    let nothing = BTreeMap::from([(EPERM, BTreeMap::new())]);
    for (&errno, calls) in if filter.sometimes.is_empty() {
        &nothing
    } else {
        &filter.sometimes
    } {
        let rule = |tests: &Vec<Test>| {
            let condition = |(argument, op, value): Test| {
                SeccompCondition::new(
                    argument,
                    SeccompCmpArgLen::Dword,
                    op,
                    u64::from(value as u32),
                )
            };
            SeccompRule::new(
                tests
                    .iter()
                    .cloned()
                    .map(condition)
                    .collect::<Result<_, _>>()?,
            )
        };
        let rules = calls
            .iter()
            .map(|(&call, lists)| Ok((call, lists.iter().map(rule).collect::<Result<_, _>>()?)));
        let rules = rules.collect::<Result<_, seccompiler::BackendError>>()?;
        let denied = SeccompAction::Errno(errno as u32);
        program.extend(BpfProgram::try_from(SeccompFilter::new(
            rules,
            SeccompAction::Allow,
            denied,
            std::env::consts::ARCH.try_into()?,
        )?)?);
        allow = program.pop();
    }
    program.extend(allow);
    seccompiler::apply_filter(&program)
}

/// Whether this process is under the filter of a launch.
pub fn is_inside() -> bool {
    // SAFETY: asks only whether a filter is installed.
    let filtered = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } > 0;
    // SAFETY: the kernel checks the address, which is invalid so that the call can only fail.
    filtered
        && Errno::result(unsafe { libc::syscall(libc::SYS_acct, 1usize) })
            == Err(Errno::from_raw(INSIDE))
}
