//! Turning a list of refused system calls into one BPF program.

use std::collections::BTreeMap;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// x32 calls pass the check of the architecture under other numbers, all with this bit set.
const X32_BIT: u32 = 0x4000_0000;
/// Where the call's number is in `struct seccomp_data`.
const NUMBER_OFFSET: u32 = 0;

type Errno = i32;
type CallNumber = i64;

/// A test of one argument. Only its low 32 bits are compared, since the kernel reads no more.
#[derive(Clone, Copy)]
pub struct Test {
    argument: u8,
    comparison: Comparison,
    value: i32,
}

#[derive(Clone, Copy)]
enum Comparison {
    Equal,
    Unequal,
    EqualUnderMask(i32),
}

impl Test {
    pub fn equal(argument: u8, value: i32) -> Self {
        Self {
            argument,
            comparison: Comparison::Equal,
            value,
        }
    }

    pub fn unequal(argument: u8, value: i32) -> Self {
        Self {
            argument,
            comparison: Comparison::Unequal,
            value,
        }
    }

    pub fn masked(argument: u8, mask: i32, value: i32) -> Self {
        Self {
            argument,
            comparison: Comparison::EqualUnderMask(mask),
            value,
        }
    }

    fn condition(self) -> Result<SeccompCondition, BackendError> {
        let operator = match self.comparison {
            Comparison::Equal => SeccompCmpOp::Eq,
            Comparison::Unequal => SeccompCmpOp::Ne,
            Comparison::EqualUnderMask(mask) => SeccompCmpOp::MaskedEq((mask as u32).into()),
        };
        let value = u64::from(self.value as u32);
        SeccompCondition::new(self.argument, SeccompCmpArgLen::Dword, operator, value)
    }
}

#[derive(Default)]
pub struct Denials {
    always: BTreeMap<CallNumber, Errno>,
    /// A call gets the error when all the tests in one of its lists pass.
    conditional: BTreeMap<Errno, BTreeMap<CallNumber, Vec<Vec<Test>>>>,
}

impl Denials {
    pub fn always(&mut self, errno: Errno, calls: &[CallNumber]) {
        self.always.extend(calls.iter().map(|&call| (call, errno)));
    }

    /// Refuses `call` when all of `tests` pass. Each call must be given one error only.
    pub fn when(&mut self, errno: Errno, call: CallNumber, tests: &[Test]) {
        let calls = self.conditional.entry(errno).or_default();
        calls.entry(call).or_default().push(tests.to_vec());
    }

    /// Refusals by number come first. Nothing is allowed before `seccompiler`'s part has checked the
    /// architecture.
    pub fn compile(&self) -> Result<BpfProgram, seccompiler::Error> {
        let mut program = vec![statement(BPF_LD | BPF_W | BPF_ABS, NUMBER_OFFSET)];
        program.extend(refuse_if(BPF_JGE, X32_BIT, libc::ENOSYS));
        for (&call, &errno) in &self.always {
            program.extend(refuse_if(BPF_JEQ, call as u32, errno));
        }

        // `seccompiler` gives one error to a program, and the kernel is slow to load each. So they are
        // joined: in place of its last instruction, which allows, each runs on into the next.
        for (&errno, calls) in &self.conditional {
            program.extend(compile_conditional(errno, calls)?);
            program.pop();
        }
        program.extend(compile_conditional(libc::EPERM, &BTreeMap::new())?);
        Ok(program)
    }
}

fn compile_conditional(
    errno: Errno,
    calls: &BTreeMap<CallNumber, Vec<Vec<Test>>>,
) -> Result<BpfProgram, BackendError> {
    let mut rules_by_call = BTreeMap::new();
    for (&call, lists) in calls {
        let mut rules = Vec::new();
        for tests in lists {
            let conditions = tests.iter().map(|test| test.condition());
            rules.push(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?);
        }
        rules_by_call.insert(call, rules);
    }
    let otherwise = SeccompAction::Allow;
    let on_match = SeccompAction::Errno(errno as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules_by_call, otherwise, on_match, architecture)?.try_into()
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

fn refuse_if(comparison: u32, number: u32, errno: Errno) -> [sock_filter; 2] {
    let skip_unless = sock_filter {
        jf: 1,
        ..statement(BPF_JMP | comparison | BPF_K, number)
    };
    [
        skip_unless,
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | errno as u32),
    ]
}
