use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::snapshot::MAX_FILES;
use super::{ReadProblem, Record, RecordError, Review, Watchlist, at_launch};
use crate::base::os_text::OsText;
use crate::state::{Exposure, Store, Trust};
use crate::testing::{Machine, let_time_pass};

/// Records a launch that can write `roots`, and watches `.envrc` and `hooks` in each. It returns
/// the launch's reminder.
fn launch(machine: &Machine, roots: &[&str]) -> Option<String> {
    let mut watchlist = Watchlist::default();
    for root in roots {
        let root = machine.dir(root);
        watchlist.paths.insert(OsText::from(&root.join(".envrc")));
        watchlist.paths.insert(OsText::from(&root.join("hooks")));
        watchlist.roots.push(root);
    }
    let store = machine.store();
    store.set_up(Some(&machine.path("work")), []).unwrap();
    let record = Record::load(&store).unwrap();
    let reminder = at_launch(&store, &machine.caller, &record, &watchlist, &[]).unwrap();
    reminder.map(|reminder| reminder.to_string())
}

fn changed(machine: &Machine) -> BTreeSet<PathBuf> {
    let review = Review::of(&machine.store(), &machine.criteria()).unwrap();
    review
        .changes
        .iter()
        .map(|each| each.change.path.to_path_buf())
        .collect()
}

fn record_file(machine: &Machine, name: &str) -> PathBuf {
    machine.store().dir().unwrap().join(name)
}

#[test]
fn a_change_is_reported_by_every_launch_and_by_review_until_it_is_accepted() {
    let machine = Machine::new();
    machine.file("work/.envrc", "one");
    assert_eq!(launch(&machine, &["work"]), None);
    assert!(changed(&machine).is_empty());

    let envrc = machine.file("work/.envrc", "two");
    for _ in 0..2 {
        assert!(launch(&machine, &["work"]).unwrap().contains("work/.envrc"));
        assert_eq!(changed(&machine), [envrc.clone()].into());
    }
    machine.accept();
    assert_eq!(launch(&machine, &["work"]), None);
    assert!(changed(&machine).is_empty());
}

#[test]
fn a_launch_reads_no_old_area_and_review_reads_them_all() {
    let machine = Machine::new();
    for number in 0..12 {
        launch(&machine, &["work", &format!("added{number}")]);
    }
    let planted = machine.file("added0/.envrc", "planted");
    assert_eq!(launch(&machine, &["work"]), None);
    assert_eq!(changed(&machine), [planted].into());
    assert!(launch(&machine, &["work", "added0"]).is_some());
}

#[test]
fn a_change_that_one_launch_has_seen_is_not_crowded_out_by_later_directories() {
    let machine = Machine::new();
    launch(&machine, &["work", "first"]);
    machine.file("first/.envrc", "planted");
    for number in 0..12 {
        let reminder = launch(&machine, &["work", &format!("added{number}")]);
        assert!(reminder.unwrap().contains("first/.envrc"));
    }
}

#[test]
fn without_its_list_of_recent_areas_a_launch_looks_at_all() {
    let machine = Machine::new();
    for number in 0..12 {
        launch(&machine, &["work", &format!("added{number}")]);
    }
    machine.file("added0/.envrc", "planted");
    fs::write(record_file(&machine, "recent.json"), "damaged").unwrap();
    assert!(launch(&machine, &["work"]).is_some());
}

#[test]
fn a_launch_glances_at_a_large_directory_and_review_compares_all_of_it() {
    let machine = Machine::new();
    for number in 0..=MAX_FILES {
        machine.file(format!("work/hooks/{number}"), "");
    }
    launch(&machine, &["work"]);
    assert_eq!(launch(&machine, &["work"]), None);

    fs::remove_file(machine.path("work/hooks/0")).unwrap();
    assert!(changed(&machine).contains(&machine.path("work/hooks")));
    let_time_pass();
    machine.file("work/hooks/new", "");
    assert!(launch(&machine, &["work"]).unwrap().contains("work/hooks"));
}

#[test]
fn however_areas_nest_review_reports_exactly_what_has_changed() {
    let dirs = [
        "work",
        "work/a",
        "work/a/b",
        "work/hooks",
        "work/hooks/c",
        "x",
        "x/y",
        "xy",
    ];
    let mut changes_seen = 0;
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let machine = Machine::new();
        let mut launched = vec![random.choice(dirs).unwrap()];
        launch(&machine, &launched);
        let mut expected = BTreeSet::new();
        for step in 0..20 {
            match random.u8(..5) {
                0 => {
                    machine.accept();
                    expected.clear();
                }
                1 | 2 => {
                    let dir = random.choice(&launched).unwrap();
                    let name = random.choice([".envrc", "hooks/run"]).unwrap();
                    expected.insert(machine.file(Path::new(dir).join(name), &step.to_string()));
                }
                _ => {
                    let roots = [random.choice(dirs).unwrap(), random.choice(dirs).unwrap()];
                    let reminder = launch(&machine, &roots);
                    assert!(
                        reminder.is_none() || !expected.is_empty(),
                        "seed {seed}: {reminder:?}"
                    );
                    launched.extend(roots);
                }
            }
            assert_eq!(changed(&machine), expected, "seed {seed}, step {step}");
            changes_seen += expected.len();
        }
    }
    assert!(changes_seen > 100, "too few changes: {changes_seen}");
}

#[test]
fn what_a_killed_launch_had_appended_is_ignored() {
    let machine = Machine::new();
    machine.file("work/.envrc", "one");
    launch(&machine, &["work"]);
    let file = record_file(&machine, "baseline-0.jsonl");
    fs::write(
        &file,
        fs::read_to_string(&file).unwrap() + "{\"watched\":[\"/ha",
    )
    .unwrap();

    launch(&machine, &["work", "added"]);
    let planted = machine.file("added/.envrc", "planted");
    assert_eq!(changed(&machine), [planted].into());
}

#[test]
fn a_record_that_keeps_being_rewritten_stays_small_and_whole() {
    let machine = Machine::new();
    machine.file("work/.envrc", &"x".repeat(200_000));
    launch(&machine, &["work", "added"]);
    let planted = machine.file("added/.envrc", "planted");
    let store = machine.store();
    for number in 0..20 {
        let mut watchlist = Watchlist::default();
        watchlist
            .paths
            .insert(OsText::from(&machine.path(format!("work/new{number}"))));
        at_launch(
            &store,
            &machine.caller,
            &Record::load(&store).unwrap(),
            &watchlist,
            &[],
        )
        .unwrap();
    }
    let files = fs::read_dir(store.dir().unwrap()).unwrap();
    let bytes: u64 = files
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    assert!(bytes < 600_000, "{bytes} bytes");
    assert_eq!(changed(&machine), [planted].into());
}

#[test]
fn a_missing_baseline_is_an_error_and_not_an_empty_one() {
    let machine = Machine::new();
    launch(&machine, &["work"]);
    fs::remove_file(record_file(&machine, "baseline-0.jsonl")).unwrap();
    let review = Review::of(&machine.store(), &machine.criteria());
    assert!(matches!(review, Err(RecordError::Read { .. })));

    machine.accept();
    assert_eq!(launch(&machine, &["work"]), None);
    assert!(
        Record::load(&machine.store())
            .unwrap()
            .was_writable(&machine.path("work/x"))
    );
}

#[test]
fn a_record_from_a_later_release_is_refused() {
    let machine = Machine::new();
    launch(&machine, &["work"]);
    fs::write(record_file(&machine, "review.json"), r#"{"version": 3}"#).unwrap();
    let cause = match Record::load(&machine.store()) {
        Err(RecordError::Read { cause, .. }) => cause,
        _ => panic!("the record was read"),
    };
    assert!(matches!(cause, ReadProblem::LaterRelease));
}

#[test]
fn a_path_is_more_exposed_the_more_a_command_could_have_done_to_it() {
    let machine = Machine::new();
    let old = machine.file("work/old", "");
    let state = machine.dir("state");
    let_time_pass();
    launch(&machine, &["work"]);
    let_time_pass();
    let new = machine.file("work/new", "");

    let elsewhere = Store::find(&machine.caller, Some(&machine.dir("elsewhere")));
    let mut trust = Trust::load(&elsewhere, &machine.caller).unwrap();
    trust.add_agent_state(state.clone());
    assert_eq!(trust.of(&machine.path("home")), Exposure::Never);
    assert_eq!(trust.of(&old), Exposure::Accepted);
    assert_eq!(trust.of(&state), Exposure::AgentState);
    let unreviewed = Exposure::Unreviewed {
        workspace: machine.path("work"),
        stays_writable: false,
    };
    assert_eq!(trust.of(&new), unreviewed);

    let own = Trust::load(&machine.store(), &machine.caller).unwrap();
    assert_eq!(own.of(&old), Exposure::Writable);
}
