//! Turning a list of refused and trapped system calls into one BPF program.

use std::collections::BTreeMap;

use libc::{BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// x32 calls pass the check of the architecture under other numbers, all with this bit set.
const X32_BIT: u32 = 0x4000_0000;
/// Where the call's number is in `struct seccomp_data`.
const NUMBER_OFFSET: u32 = 0;
const MAX_CASES_IN_A_ROW: usize = 3;

type Errno = i32;
type CallNumber = i64;
/// What a filter returns to the kernel.
type Verdict = u32;

/// A test of one argument. Of an integer, only the low 32 bits are compared, since the kernel reads
/// no more.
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
    EqualAsPointer,
    UnequalAsPointer,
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

    pub fn null(argument: u8) -> Self {
        Self {
            argument,
            comparison: Comparison::EqualAsPointer,
            value: 0,
        }
    }

    pub fn not_null(argument: u8) -> Self {
        Self {
            argument,
            comparison: Comparison::UnequalAsPointer,
            value: 0,
        }
    }

    fn condition(self) -> Result<SeccompCondition, BackendError> {
        let operator = match self.comparison {
            Comparison::Equal | Comparison::EqualAsPointer => SeccompCmpOp::Eq,
            Comparison::Unequal | Comparison::UnequalAsPointer => SeccompCmpOp::Ne,
            Comparison::EqualUnderMask(mask) => SeccompCmpOp::MaskedEq((mask as u32).into()),
        };
        let value = u64::from(self.value as u32);
        let width = match self.comparison {
            Comparison::EqualAsPointer | Comparison::UnequalAsPointer => SeccompCmpArgLen::Qword,
            _ => SeccompCmpArgLen::Dword,
        };
        SeccompCondition::new(self.argument, width, operator, value)
    }
}

/// One answer to a system call, in place of making it: an error, or a trap for the broker.
struct Denial {
    verdict: Verdict,
    /// The call is refused when all the tests in one of these lists pass. Without any list, it is
    /// always refused.
    conditions: Vec<Vec<Test>>,
}

/// Of the denials of one call, the first that applies gives the answer.
#[derive(Default)]
pub struct Denials(BTreeMap<CallNumber, Vec<Denial>>);

/// The instructions that decide one system call. Every way through them ends in a verdict.
struct Case {
    number: u32,
    body: BpfProgram,
}

impl Denials {
    pub fn always(&mut self, errno: Errno, calls: &[CallNumber]) {
        for &call in calls {
            self.0.remove(&call);
            self.add(failing_with(errno), call, &[]);
        }
    }

    /// Refuses `call` when all of `tests` pass, unless an earlier denial has answered it.
    pub fn when(&mut self, errno: Errno, call: CallNumber, tests: &[Test]) {
        self.add(failing_with(errno), call, tests);
    }

    /// Hands each of `calls` to the broker, unless an earlier denial has answered it.
    pub fn trap(&mut self, calls: &[CallNumber]) {
        for &call in calls {
            self.trap_when(call, &[]);
        }
    }

    pub fn trap_when(&mut self, call: CallNumber, tests: &[Test]) {
        self.add(libc::SECCOMP_RET_USER_NOTIF, call, tests);
    }

    fn add(&mut self, verdict: Verdict, call: CallNumber, tests: &[Test]) {
        let denials = self.0.entry(call).or_default();
        match denials.last_mut() {
            Some(last) if last.conditions.is_empty() => {}
            _ if tests.is_empty() => denials.push(Denial {
                verdict,
                conditions: Vec::new(),
            }),
            Some(last) if last.verdict == verdict => last.conditions.push(tests.to_vec()),
            _ => denials.push(Denial {
                verdict,
                conditions: vec![tests.to_vec()],
            }),
        }
    }

    pub fn compile(&self) -> Result<BpfProgram, BackendError> {
        let mut cases = Vec::new();
        for (&call, denials) in &self.0 {
            let mut body = Vec::new();
            for denial in denials {
                go_on_instead_of_allowing(&mut body);
                body.extend(denial.compile(call)?);
            }
            let number = call as u32;
            cases.push(Case { number, body });
        }
        let mut program = architecture_check()?;
        program.push(statement(BPF_LD | BPF_W | BPF_ABS, NUMBER_OFFSET));
        program.extend(only_if(
            BPF_JGE,
            X32_BIT,
            vec![end_with(failing_with(libc::ENOSYS))],
        ));
        program.extend(search(&cases));
        Ok(program)
    }
}

impl Denial {
    fn compile(&self, call: CallNumber) -> Result<BpfProgram, BackendError> {
        if self.conditions.is_empty() {
            return Ok(vec![end_with(self.verdict)]);
        }
        let mut rules = Vec::new();
        for tests in &self.conditions {
            let conditions = tests.iter().map(|test| test.condition());
            rules.push(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?);
        }
        refuse_by_rules(BTreeMap::from([(call, rules)]), self.verdict)
    }
}

/// Makes `program` jump to its end wherever it would allow the call, so that another can follow.
fn go_on_instead_of_allowing(program: &mut BpfProgram) {
    for (distance_to_end, instruction) in program.iter_mut().rev().enumerate() {
        if *instruction == allow() {
            *instruction = statement(BPF_JMP | BPF_JA, distance_to_end as u32);
        }
    }
}

/// A whole program from `seccompiler`, which allows whatever `rules` do not refuse.
fn refuse_by_rules(
    rules: BTreeMap<CallNumber, Vec<SeccompRule>>,
    verdict: Verdict,
) -> Result<BpfProgram, BackendError> {
    // `seccompiler` has no action for a listener, so another stands in for the verdict.
    let stand_in = SeccompAction::Trap;
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, stand_in, architecture)?;
    let mut program = BpfProgram::try_from(filter)?;
    for instruction in &mut program {
        if *instruction == end_with(libc::SECCOMP_RET_TRAP) {
            *instruction = end_with(verdict);
        }
    }
    Ok(program)
}

/// Kills a process that uses the system calls of another architecture, such as 32-bit x86. This is
/// `seccompiler`'s program without rules, less the instruction that then allows everything.
fn architecture_check() -> Result<BpfProgram, BackendError> {
    let mut program = refuse_by_rules(BTreeMap::new(), failing_with(libc::EPERM))?;
    program.pop();
    Ok(program)
}

/// A binary search for the call's number among `cases`, which are sorted. Any other call is
/// allowed.
///
/// To load a filter, the kernel runs it for every number. A plain list would make that take three
/// times as long, which is a twentieth of a launch.
fn search(cases: &[Case]) -> BpfProgram {
    if cases.len() > MAX_CASES_IN_A_ROW {
        let (lower, upper) = cases.split_at(cases.len() / 2);
        let mut program = only_if(BPF_JGE, upper[0].number, search(upper));
        program.extend(search(lower));
        return program;
    }
    let mut program = Vec::new();
    for case in cases {
        program.extend(only_if(BPF_JEQ, case.number, case.body.clone()));
    }
    program.push(allow());
    program
}

/// Runs `body` if the call's number compares so with `number`, and otherwise jumps past it.
fn only_if(comparison: u32, number: u32, body: BpfProgram) -> BpfProgram {
    let test = statement(BPF_JMP | comparison | BPF_K, number);
    let mut program = match u8::try_from(body.len()) {
        Ok(length) => vec![sock_filter { jf: length, ..test }],
        // Only an unconditional jump reaches further than 255 instructions.
        Err(_) => vec![
            sock_filter { jt: 1, ..test },
            statement(BPF_JMP | BPF_JA, body.len() as u32),
        ],
    };
    program.extend(body);
    program
}

fn allow() -> sock_filter {
    end_with(libc::SECCOMP_RET_ALLOW)
}

fn failing_with(errno: Errno) -> Verdict {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

fn end_with(verdict: Verdict) -> sock_filter {
    statement(BPF_RET | BPF_K, verdict)
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

#[cfg(test)]
mod tests {
    use libc::{BPF_ALU, BPF_AND, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO};

    use super::*;

    const ARCHITECTURE_OFFSET: u32 = 4;

    /// The verdict of `program` on a call whose arguments all have the value `argument`.
    fn run(program: &[sock_filter], architecture: u32, number: u32, argument: u32) -> u32 {
        let mut accumulator = 0;
        let mut next = 0;
        loop {
            let sock_filter { code, jt, jf, k } = program[next];
            let code = u32::from(code);
            next += 1;
            if code == BPF_RET | BPF_K {
                return k;
            } else if code == BPF_LD | BPF_W | BPF_ABS {
                accumulator = match k {
                    NUMBER_OFFSET => number,
                    ARCHITECTURE_OFFSET => architecture,
                    _ => argument,
                };
            } else if code == BPF_ALU | BPF_AND | BPF_K {
                accumulator &= k;
            } else if code == BPF_JMP | BPF_JA {
                next += k as usize;
            } else if code == BPF_JMP | BPF_JEQ | BPF_K {
                next += usize::from(if accumulator == k { jt } else { jf });
            } else {
                assert_eq!(code, BPF_JMP | BPF_JGE | BPF_K);
                next += usize::from(if accumulator >= k { jt } else { jf });
            }
        }
    }

    #[test]
    fn the_first_denial_that_applies_gives_the_answer() {
        let native = architecture_check().unwrap()[1].k;
        let mut denials = Denials::default();
        denials.when(1, 9, &[Test::equal(0, 7)]);
        denials.when(2, 9, &[Test::unequal(0, 0)]);
        let program = denials.compile().unwrap();
        assert_eq!(run(&program, native, 9, 7), SECCOMP_RET_ERRNO | 1);
        assert_eq!(run(&program, native, 9, 8), SECCOMP_RET_ERRNO | 2);
        assert_eq!(run(&program, native, 9, 0), SECCOMP_RET_ALLOW);
    }

    #[test]
    fn only_what_no_earlier_denial_refuses_is_trapped() {
        let native = architecture_check().unwrap()[1].k;
        let mut denials = Denials::default();
        denials.when(1, 9, &[Test::equal(0, 7)]);
        denials.always(2, &[10]);
        denials.trap(&[9, 10]);
        denials.trap_when(11, &[Test::equal(0, 7)]);
        let program = denials.compile().unwrap();
        assert_eq!(run(&program, native, 9, 7), SECCOMP_RET_ERRNO | 1);
        assert_eq!(run(&program, native, 9, 8), libc::SECCOMP_RET_USER_NOTIF);
        assert_eq!(run(&program, native, 10, 8), SECCOMP_RET_ERRNO | 2);
        assert_eq!(run(&program, native, 11, 7), libc::SECCOMP_RET_USER_NOTIF);
        assert_eq!(run(&program, native, 11, 8), SECCOMP_RET_ALLOW);
    }

    #[test]
    fn a_program_refuses_exactly_the_calls_that_it_was_given() {
        let native = architecture_check().unwrap()[1].k;
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut denials = Denials::default();
            // For each call: its error, and whether that needs the first argument to be 7.
            let mut expected = BTreeMap::new();
            for _ in 0..seed * 6 {
                let errno = random.i32(1..100);
                expected.insert(random.u32(..500), (errno, random.u8(..6) == 0));
            }
            for (&call, &(errno, is_conditional)) in &expected {
                if is_conditional {
                    denials.when(errno, call.into(), &[Test::equal(0, 7)]);
                } else {
                    denials.always(errno, &[call.into()]);
                }
            }
            let program = denials.compile().unwrap();

            for number in 0..512 {
                for argument in [0, 7] {
                    let verdict = match expected.get(&number) {
                        Some(&(errno, is_conditional)) if !is_conditional || argument == 7 => {
                            SECCOMP_RET_ERRNO | errno as u32
                        }
                        _ => SECCOMP_RET_ALLOW,
                    };
                    assert_eq!(
                        run(&program, native, number, argument),
                        verdict,
                        "seed {seed}"
                    );
                }
                assert_ne!(
                    run(&program, native, number | X32_BIT, 0),
                    SECCOMP_RET_ALLOW
                );
                assert_eq!(
                    run(&program, native + 1, number, 0),
                    libc::SECCOMP_RET_KILL_PROCESS
                );
            }
        }
    }
}
