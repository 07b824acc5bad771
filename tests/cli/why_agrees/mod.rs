//! A seeded property: whatever the files and the grant, the answer of `why` is the kernel's.
//!
//! `INBOUNDS_TEST_SEEDS=N` tries N seeds in each world, for a longer search.

mod cases;
mod launches;
mod tree;

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::support::*;
use launches::Launches;
use tree::{Entry, Kind, Tree};

/// A kind of path, an operation as `why --op` names it, the probe's call that does it, and how many
/// different paths a round asks about.
const ACCESSES: [(Kind, &str, &str, usize); 9] = [
    (Kind::File, "read", "read", 2),
    (Kind::File, "write", "write", 2),
    (Kind::File, "exec", "exec", 3),
    (Kind::Directory, "read", "list", 1),
    (Kind::Directory, "write", "tmpfile", 1),
    (Kind::Missing, "write", "create", 1),
    (Kind::Device, "read", "read", 1),
    (Kind::Device, "write", "write", 1),
    (Kind::Socket, "connect", "connect", 4),
];

/// Where a question is asked, and about which launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Outside, with the options of the launch.
    Outside,
    Inside,
    /// Inside, with the options of the nested launch.
    BeforeNesting,
    Nested,
}

#[derive(Debug)]
struct Question {
    op: &'static str,
    call: &'static str,
    entry: Entry,
}

/// One world's files, launches and questions.
struct Round<'a> {
    w: &'a World,
    tree: Tree,
    launches: Launches,
    questions: Vec<Question>,
}

impl Round<'_> {
    fn new(w: &World, seed: u64) -> Round<'_> {
        let mut rng = Rng::with_seed(seed);
        let tree = Tree::grow(w, &mut rng);
        // Below ABI 9 no socket is reached unless the guarantee is waived.
        let common = match seed % 5 {
            0 | 3 => args!["--without", "sockets"],
            _ => args![],
        };
        let launches = Launches::choose(w, &mut rng, &tree, common);
        let mut questions = Vec::new();
        for (kind, op, call, count) in ACCESSES {
            for entry in rng.choose_multiple(tree.of_kinds(&[kind]), count) {
                let entry = entry.clone();
                questions.push(Question { op, call, entry });
            }
        }
        Round {
            w,
            tree,
            launches,
            questions,
        }
    }

    fn in_launch(&self, command: Args) -> Cmd {
        self.w.launch(self.launches.outer.clone(), command)
    }

    fn in_nested_launch(&self, command: Args) -> Cmd {
        let inner = self.launches.inner.clone();
        self.in_launch([args!["inbounds"], inner, args!["--"], command].concat())
    }

    /// The probe, with a call for each question.
    fn probe(&self) -> Args {
        let mut calls = Vec::new();
        for question in &self.questions {
            calls.push(args![question.call, question.entry.path]);
        }
        [args!["probe"], calls.join(&then())].concat()
    }

    /// What the kernel answers to each question: `ok`, or an errno.
    fn kernel(&self, probe: Cmd) -> Vec<String> {
        let answers = self.lines(probe.run());
        self.tree.remove_new_files();
        answers
    }

    /// What `why` answers to each question: its exit status, then its output, on one line.
    fn why(&self, place: Place) -> Vec<String> {
        let Launches { outer, inner } = &self.launches;
        let why = match place {
            Place::Outside => [self.w.host.flags(), outer.clone()].concat(),
            Place::Inside | Place::Nested => args![],
            // Without an option or a command, the question would be about the running launch.
            Place::BeforeNesting => [args!["--agent", "none"], inner.clone()].concat(),
        };
        let mut script = String::from("set -f\n");
        for Question { op, entry, .. } in &self.questions {
            let path = entry.path.display();
            script += &format!("said=$(inbounds why \"$@\" --op {op} '{path}' 2>&1)\n");
            script += "echo $? $said\n";
        }
        let command = [args!["sh", "-c", script, "sh"], why].concat();
        let cmd = match place {
            Place::Outside => self.w.bare(command),
            Place::Inside | Place::BeforeNesting => self.in_launch(command),
            Place::Nested => self.in_nested_launch(command),
        };
        self.lines(cmd.run().ok())
    }

    fn lines(&self, out: Out) -> Vec<String> {
        let complete = |out: &Out| out.stdout.lines().count() == self.questions.len();
        let out = out.check(complete, "a line for each question");
        out.stdout.lines().map(String::from).collect()
    }
}

/// What the kernel and `why` said to one question.
struct Answers<'a> {
    place: Place,
    has_mounts: bool,
    kernel: &'a str,
    why: &'a str,
}

impl Answers<'_> {
    fn why_allows(&self) -> bool {
        self.why.starts_with("0 allowed:")
    }

    fn agree(&self) -> bool {
        if self.kernel == "ok" {
            self.why_allows()
        } else {
            self.why.starts_with("1 denied:")
        }
    }

    /// Inside, most of the host's /tmp does not exist, so there is no access to allow or deny.
    fn are_about_nothing(&self) -> bool {
        self.has_mounts && self.place != Place::Outside && self.kernel == "ENOENT"
    }
}

/// How often the two agreed on each answer.
#[derive(Debug, Default)]
struct Tally {
    allowed: usize,
    denied: usize,
}

impl Tally {
    fn count(&mut self, allowed: bool) {
        if allowed {
            self.allowed += 1;
        } else {
            self.denied += 1;
        }
    }

    /// Each answer is at least a tenth of all.
    fn is_balanced(&self) -> bool {
        10 * self.allowed.min(self.denied) >= self.allowed + self.denied
    }
}

#[derive(Default)]
struct Findings {
    disagreements: Vec<String>,
    by_place: BTreeMap<Place, Tally>,
    by_op: BTreeMap<&'static str, Tally>,
}

impl Findings {
    fn compare(&mut self, round: &Round, seed: u64) {
        let control = round.kernel(round.w.bare(round.probe()));
        for (answer, question) in control.iter().zip(&round.questions) {
            assert_eq!(
                answer, "ok",
                "seed {seed}, without the launcher: {question:?}"
            );
        }

        let launch = round.kernel(round.in_launch(round.probe()));
        let nested = round.kernel(round.in_nested_launch(round.probe()));
        for (place, kernel) in [
            (Place::Outside, &launch),
            (Place::Inside, &launch),
            (Place::BeforeNesting, &nested),
            (Place::Nested, &nested),
        ] {
            let why = round.why(place);
            for (n, question) in round.questions.iter().enumerate() {
                let answers = Answers {
                    place,
                    has_mounts: round.w.has_mounts(),
                    kernel: &kernel[n],
                    why: &why[n],
                };
                if answers.agree() {
                    let allowed = answers.why_allows();
                    self.by_place.entry(place).or_default().count(allowed);
                    self.by_op.entry(question.op).or_default().count(allowed);
                    continue;
                }
                if answers.are_about_nothing() {
                    continue;
                }
                self.disagreements.push(format!(
                    "seed {seed}, {:?} on {:?}, asked {place:?}: {question:?}\n  \
                     kernel: {}\n  why: {}\n  outer: {:?}\n  inner: {:?}",
                    round.w.user,
                    round.w.host,
                    kernel[n],
                    why[n],
                    round.launches.outer,
                    round.launches.inner,
                ));
            }
        }
    }
}

#[test]
fn for_random_trees_and_grants_why_agrees_with_the_kernel() {
    let seeds = match std::env::var("INBOUNDS_TEST_SEEDS") {
        Ok(count) => count.parse().expect("a number of seeds"),
        Err(_) => 1,
    };
    let mut findings = Findings::default();
    let mut seed = 0;
    for _ in 0..seeds {
        for w in World::three_hosts() {
            seed += 1;
            findings.compare(&Round::new(&w, seed), seed);
        }
    }
    let disagreements = findings.disagreements.join("\n");
    assert!(disagreements.is_empty(), "{disagreements}");
    let kinds = [findings.by_place.len(), findings.by_op.len()];
    assert_eq!(kinds, [4, 4], "a place or an operation is missing");
    for (place, tally) in findings.by_place {
        assert!(tally.is_balanced(), "too one-sided {place:?}: {tally:?}");
    }
    for (op, tally) in findings.by_op {
        assert!(tally.is_balanced(), "too one-sided for {op}: {tally:?}");
    }
}
