//! Turning a list of refused and trapped system calls into one BPF program.

use std::collections::BTreeMap;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W,
};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompFilter, sock_filter};

/// x32 calls pass the check of the architecture under other numbers, all with this bit set.
const X32_BIT: u32 = 0x4000_0000;
/// Where the call's number and its arguments are in `struct seccomp_data`. An argument has two
/// words, of which the low one comes first on every architecture that is supported.
const NUMBER_OFFSET: u32 = 0;
const ARGUMENTS_OFFSET: u32 = 16;
const WORD_BYTES: u32 = 4;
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
    Null,
    NotNull,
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
            comparison: Comparison::Null,
            value: 0,
        }
    }

    pub fn not_null(argument: u8) -> Self {
        Self {
            argument,
            comparison: Comparison::NotNull,
            value: 0,
        }
    }

    /// Runs `body` if the test passes, and otherwise jumps past it.
    fn guard(self, body: BpfProgram) -> BpfProgram {
        let low = ARGUMENTS_OFFSET + 2 * WORD_BYTES * u32::from(self.argument);
        let high = low + WORD_BYTES;
        let value = self.value as u32;
        let rest = match self.comparison {
            Comparison::Equal => only_if(BPF_JEQ, value, body),
            Comparison::Unequal => unless_equal(value, body),
            Comparison::EqualUnderMask(mask) => {
                let masking = statement(BPF_ALU | BPF_AND | BPF_K, mask as u32);
                [vec![masking], only_if(BPF_JEQ, value, body)].concat()
            }
            Comparison::Null => {
                let if_high_is_zero = [vec![load(high)], only_if(BPF_JEQ, 0, body)].concat();
                only_if(BPF_JEQ, 0, if_high_is_zero)
            }
            // If the low word is zero, the high word takes its place.
            Comparison::NotNull => {
                [only_if(BPF_JEQ, 0, vec![load(high)]), unless_equal(0, body)].concat()
            }
        };
        [vec![load(low)], rest].concat()
    }
}

/// One answer to a system call, in place of making it: an error, or a trap for the broker.
struct Denial {
    verdict: Verdict,
    /// The answer is given if all of these pass.
    tests: Vec<Test>,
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
        if !denials.iter().any(|earlier| earlier.tests.is_empty()) {
            let tests = tests.to_vec();
            denials.push(Denial { verdict, tests });
        }
    }

    pub fn compile(&self) -> Result<BpfProgram, BackendError> {
        let mut cases = Vec::new();
        for (&call, denials) in &self.0 {
            let mut body: BpfProgram = denials.iter().flat_map(Denial::compile).collect();
            if !denials.iter().any(|denial| denial.tests.is_empty()) {
                body.push(allow());
            }
            let number = call as u32;
            cases.push(Case { number, body });
        }
        let mut program = architecture_check()?;
        program.push(load(NUMBER_OFFSET));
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
    /// If a test fails, the program goes on after these instructions.
    fn compile(&self) -> BpfProgram {
        let answer = vec![end_with(self.verdict)];
        self.tests
            .iter()
            .rfold(answer, |body, test| test.guard(body))
    }
}

/// Kills a process that uses the system calls of another architecture, such as 32-bit x86. This is
/// `seccompiler`'s program without rules, less the instruction that then allows everything.
fn architecture_check() -> Result<BpfProgram, BackendError> {
    let (otherwise, unused) = (SeccompAction::Allow, SeccompAction::Trap);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(BTreeMap::new(), otherwise, unused, architecture)?;
    let mut program = BpfProgram::try_from(filter)?;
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

/// Runs `body` if the word that was loaded last compares so with `number`, and otherwise jumps past it.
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

/// Runs `body` if the word that was loaded last is not `number`, and otherwise jumps past it.
fn unless_equal(number: u32, body: BpfProgram) -> BpfProgram {
    let mut program = only_if(BPF_JEQ, number, body);
    let test = &mut program[0];
    (test.jt, test.jf) = (test.jf, test.jt);
    program
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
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
    use libc::{SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO};

    use super::*;

    const ARCHITECTURE_OFFSET: u32 = 4;

    /// The verdict of `program` on a call whose arguments all have the value `argument`.
    fn run(program: &[sock_filter], architecture: u32, number: u32, argument: u64) -> u32 {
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
                    _ if k % 8 == 0 => argument as u32,
                    _ => (argument >> 32) as u32,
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
    fn each_test_passes_for_exactly_the_values_that_it_names() {
        let native = architecture_check().unwrap()[1].k;
        for value in [
            0,
            1,
            6,
            7,
            1 << 32,
            (1 << 32) + 7,
            u32::MAX.into(),
            u64::MAX,
        ] {
            let low = value as i32;
            for (test, passes) in [
                (Test::equal(1, 7), low == 7),
                (Test::equal(1, -1), low == -1),
                (Test::unequal(2, 7), low != 7),
                (Test::masked(3, 3, 2), low & 3 == 2),
                (Test::null(4), value == 0),
                (Test::not_null(5), value != 0),
            ] {
                let mut denials = Denials::default();
                denials.when(1, 9, &[test]);
                denials.when(1, 10, &[test, Test::unequal(0, 1)]);
                let program = denials.compile().unwrap();
                let refuses = |call| run(&program, native, call, value) != SECCOMP_RET_ALLOW;
                assert_eq!(refuses(9), passes, "{value:#x}");
                assert_eq!(refuses(10), passes && low != 1, "{value:#x}");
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
