//! Putting the release's state directory back, beside the workspaces that it describes.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::fixtures::{self, cases, string};
use super::stage::Stage;
use crate::support::*;

pub const STATE: &str = "home/me/.local/state/inbounds";
/// The directories in `STATE` of /srv/work and /srv/pending.
pub const WORK: &str = "workspaces/add4cb61bb1402f9";
pub const PENDING: &str = "workspaces/08da783dd39753d7";

/// Seconds and nanoseconds, on the file system's clock.
type Time = (i64, i64);

/// A stage with the state as the release left it.
pub fn restore() -> Option<Stage> {
    let stage = Stage::new(User::Plain)?;
    stage.step("before_launch");
    let launched = now(&stage);
    stage.step("accepted");
    let accepted = now(&stage);
    stage.step("pending");

    copy_state(&stage.world);
    for workspace in [WORK, PENDING] {
        let record = format!("{STATE}/{workspace}/review.json");
        let text = redate(&stage, stage.world.read(&record), launched, accepted);
        stage.world.file(record, text);
    }
    Some(stage)
}

/// Runs `check` on three copies of the state: as the release left it, and after each of the two
/// commands that may convert what is stored.
pub fn before_and_after_conversion(check: impl Fn(&Stage)) {
    let Some(untouched) = restore() else { return };
    println!("before any launch");
    check(&untouched);

    let Some(launched) = restore() else { return };
    for workspace in ["/srv/work", "/srv/pending"] {
        launched.inbounds_in(workspace, args!["true"]).run().ok();
    }
    println!("after a launch");
    check(&launched);

    // Nothing is pending in /srv/work, so accepting there must change no answer.
    let Some(accepted) = restore() else { return };
    accepted.inbounds(args!["review", "--accept"]).run().ok();
    println!("after an accept");
    check(&accepted);
}

fn copy_state(world: &World) {
    let entries = fixtures::json("state.json");
    for entry in cases(&entries) {
        let name = string(&entry["path"]);
        let path = Path::new(STATE).join(name);
        match string(&entry["kind"]) {
            "directory" => world.dir(&path),
            "file" => world.file(&path, fixtures::text(&format!("state/{name}"))),
            _ => world.link(&path, string(&entry["target"])),
        };
        if let Some(mode) = entry["mode"].as_str() {
            world.chmod(&path, u32::from_str_radix(mode, 8).unwrap());
        }
    }
}

/// A time that no change so far is after, and that every later change is after.
fn now(stage: &Stage) -> Time {
    let read_clock = || {
        let meta = stage.world.file("clock", "tick").metadata().unwrap();
        (meta.ctime(), meta.ctime_nsec())
    };
    let time = read_clock();
    wait_until("the clock moves on", || read_clock() > time);
    time
}

/// Gives a record the times and inode numbers of this stage. Every other byte stays.
fn redate(stage: &Stage, mut text: String, launched: Time, accepted: Time) -> String {
    let record: Value = serde_json::from_str(&text).unwrap();
    let mut replace = |old: &Value, new: Value| {
        assert!(text.contains(&old.to_string()), "{old} is not in {text}");
        text = text.replace(&old.to_string(), &new.to_string());
    };
    for first_writable in record["roots"].as_object().unwrap().values() {
        replace(first_writable, json!(launched));
    }
    if !record["accepted"].is_null() {
        replace(&record["accepted"], json!(accepted));
    }
    for (path, snapshot) in record["files"].as_object().unwrap() {
        if let Some(stamp) = snapshot["content"].get("stamp") {
            replace(stamp, json!(stamp_of(&stage.world, Path::new(path))));
        }
    }
    text
}

/// The stamp that the release gives a large file or directory under /srv.
fn stamp_of(world: &World, path: &Path) -> String {
    let top = world.path(path.strip_prefix("/srv").unwrap());
    if top.is_file() {
        return file_stamp(&top.metadata().unwrap());
    }
    let mut lines = Vec::new();
    let mut pending = vec![top];
    while let Some(next) = pending.pop() {
        if next.is_dir() {
            pending.extend(sorted_children(&next));
            continue;
        }
        let seen_at = Path::new("/srv").join(next.strip_prefix(&world.root).unwrap());
        let stamp = file_stamp(&next.metadata().unwrap());
        lines.push(format!("{seen_at:?} {stamp}\n"));
    }
    format!("{} files, {:016x}", lines.len(), fnv_1a(&lines.concat()))
}

fn file_stamp(meta: &Metadata) -> String {
    format!(
        "inode {}, {} bytes, changed at {}.{:09}",
        meta.ino(),
        meta.len(),
        meta.ctime(),
        meta.ctime_nsec()
    )
}

fn sorted_children(dir: &Path) -> Vec<PathBuf> {
    let mut children = Vec::new();
    for entry in fs::read_dir(dir).unwrap() {
        children.push(entry.unwrap().path());
    }
    children.sort();
    children
}

fn fnv_1a(text: &str) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in text.bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    hash
}
