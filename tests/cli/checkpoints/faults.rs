//! A kill, a full disk or damage, at any moment, loses nothing.

use super::*;

/// The system calls by which a checkpoint or an undo changes anything.
const STEPS: [&str; 8] = [
    "write",
    "copy_file_range",
    "fdatasync",
    "/^renameat",
    "/^unlink",
    "mkdirat",
    "symlinkat",
    "/chmod",
];
const FAULTS: [&str; 2] = ["signal=KILL", "error=ENOSPC"];

/// `inbounds WORDS` under strace, which can make a system call fail.
pub fn traced(w: &World, options: Args, words: Args) -> Cmd {
    let strace = args!["strace", "-qq", "-o", w.path("calls")];
    w.bare([strace, options, args![w.bin.join("inbounds")], words].concat())
}

/// Has `attempt` run `inbounds` with each fault at each call of each of the steps. It gets the options
/// for strace. There is no later call once a run has met no fault.
fn at_every_moment(w: &World, mut attempt: impl FnMut(Args)) {
    let mut faults = 0;
    for fault in FAULTS {
        for step in STEPS {
            for call in 1.. {
                let inject = format!("inject={step}:{fault}:when={call}");
                attempt(args!["-e", format!("trace={step}"), "-e", inject]);
                let calls = w.read("calls");
                if !calls.contains("INJECTED") && !calls.contains("killed by SIGKILL") {
                    break;
                }
                faults += 1;
            }
        }
    }
    assert!(faults > 2 * STEPS.len(), "only {faults} faults");
}

fn furnished() -> Option<World> {
    let w = World::plain();
    w.file("work/large", noise(1, 1 << 20));
    as_user(&w, "mkdir dir; echo a >dir/a; chmod 555 dir; ln -s a link");
    w.meets(Need::Program("strace")).then_some(w)
}

fn numbers(w: &World) -> Vec<u64> {
    let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse().ok();
    let mut numbers = Vec::from_iter(stored(w, ".list").iter().filter_map(number));
    numbers.sort();
    numbers
}

#[test]
fn an_interrupted_undo_is_finished_by_running_it_again_and_can_still_be_undone() {
    let Some(w) = furnished() else { return };
    let before = tree(&w, "work");
    run(
        &w,
        "chmod 755 dir; rm -r dir link; echo b >large; echo new >new",
    );
    let edited = tree(&w, "work");
    let lists = stored(&w, "");

    at_every_moment(&w, |inject| {
        let first = traced(&w, inject, args!["review", "--undo"]).run();
        if first.code == Some(0) {
            assert_same(&tree(&w, "work"), &before);
        }
        undo(&w, args![]).ok();
        assert_same(&tree(&w, "work"), &before);
        // The first state that was saved is the one from before any of this.
        undo(&w, args!["--from", numbers(&w)[1].to_string()]).ok();
        assert_same(&tree(&w, "work"), &edited);

        for file in stored(&w, "").iter().filter(|file| !lists.contains(file)) {
            fs::remove_file(file).unwrap();
        }
    });
}

#[test]
fn a_second_try_names_the_state_from_before_the_first() {
    let Some(w) = furnished() else { return };
    run(&w, "rm link large");
    let kill = args!["-e", "inject=symlinkat:signal=KILL"];
    traced(&w, kill, args!["review", "--undo"]).run();
    undo(&w, args![])
        .ok()
        .prints("an earlier undo was interrupted; `inbounds review --undo --from 2`");
    undo(&w, args![]).ok().omits("interrupted");
}

#[test]
fn an_interrupted_checkpoint_starts_nothing_and_harms_no_other() {
    let Some(w) = furnished() else { return };
    let before = tree(&w, "work");
    run(&w, "true");
    let mut round = 0;
    at_every_moment(&w, |inject| {
        round += 1;
        w.file("work/small", noise(round, 100));
        w.file("work/large", noise(round, 1 << 20));
        let edited = tree(&w, "work");
        let newest = numbers(&w).pop();

        let launch = args!["-q", "--no-namespaces", "--checkpoint", "rm", "small"];
        traced(&w, inject, launch).run();
        let has_run = !exists(w.path("work/small"));
        let is_saved = numbers(&w).pop() != newest;
        assert!(is_saved || !has_run);
        if is_saved {
            undo(&w, args![]).ok();
            assert_same(&tree(&w, "work"), &edited);
            // The first checkpoint must not expire.
            for list in stored(&w, ".list")
                .iter()
                .filter(|it| !it.ends_with("1.list"))
            {
                fs::remove_file(list).unwrap();
            }
        }
    });
    undo(&w, args!["--from", "1"]).ok();
    assert_same(&tree(&w, "work"), &before);
    assert_eq!(stored(&w, ".draft"), [] as [PathBuf; 0]);
}

#[test]
fn on_a_disk_that_is_really_full_nothing_starts_and_the_space_is_given_back() {
    let worlds = World::users().needing(Need::User(User::Root));
    for w in worlds.needing(Need::RealRoot) {
        w.file("work/a", noise(1, 1 << 20));
        w.file("work/b", noise(2, 2 << 20));
        let script = "mount -t tmpfs -o size=2m,mode=700 none $HOME
            inbounds --checkpoint touch ran || echo status $?
            find $HOME -path '*/checkpoints/*'";
        let out = w.bare(args!["sh", "-ec", script]).bind(&w.home, &w.home);
        let out = out.run().ok().says("No space left");
        assert_eq!(out.stdout, "status 125\n");
        assert!(!exists(w.path("work/ran")));
    }
}

fn flip_byte(file: &Path, from_start: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(file).unwrap();
    let at = from_start(bytes.len());
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[test]
fn damage_is_reported_and_is_never_restored() {
    type Damage = fn(&Path);
    let cases: [(&str, Damage); 5] = [
        (".list", |file| flip_byte(file, |length| length - 50)),
        (".list", |file| fs::write(file, "").unwrap()),
        (".pack", |file| flip_byte(file, |_| 0)),
        (".pack", |file| fs::write(file, "cut").unwrap()),
        (".file", |file| flip_byte(file, |_| 0)),
    ];
    for (ending, damage) in cases {
        let w = World::plain();
        let name = if ending == ".file" { "large" } else { "small" };
        w.file("work/large", noise(1, 1 << 20));
        w.file("work/small", "mine");
        run(&w, &format!("echo agent >{name}"));
        damage(&stored(&w, ending)[0]);
        undo(&w, args![]).refused(&["damaged"]);
        assert_eq!(w.read(w.work.join(name)), "agent\n");

        // It does not stall a later launch.
        run(&w, &format!("rm {name}"));
        undo(&w, args![]).ok();
        assert_eq!(w.read(w.work.join(name)), "agent\n");
    }
}

#[test]
fn a_damaged_copy_is_replaced_when_the_file_is_read_again() {
    for (ending, size) in [(".pack", 100), (".file", 1 << 20)] {
        let w = World::plain();
        w.file("work/file", noise(1, size));
        let before = tree(&w, "work");
        run(&w, "touch file");
        flip_byte(&stored(&w, ending)[0], |_| 0);
        run(&w, "rm file");
        undo(&w, args![]).ok();
        assert_same(&tree(&w, "work"), &before);
    }
}
