//! Each JSON output still has every field that the release gave it, with the same type.

use std::mem::discriminant;

use serde_json::{Value, json};

use super::fixtures::{self, cases};
use super::stage::Stage;
use crate::support::*;

/// The options of the launch that wrote launch.json and audit.jsonl.
pub fn recorded_options() -> Args {
    args![
        "--add-dir",
        "/srv/lib",
        "--allow-host",
        "api.example.com",
        "--allow-port",
        "8123"
    ]
}

#[track_caller]
pub fn assert_keeps_fields(what: &str, old: &Value, new: &Value) {
    assert_eq!(first_difference(what, old, new), None, "in {new:#}");
    assert_eq!(new["version"], old["version"], "the version of {what}");
}

/// The first place where `new` lacks a field of `old`, or has it with another type.
fn first_difference(place: &str, old: &Value, new: &Value) -> Option<String> {
    if discriminant(old) != discriminant(new) || old.is_u64() != new.is_u64() {
        return Some(format!("{place} was {old}, and is {new}"));
    }
    let mut pairs = Vec::new();
    if let Some(fields) = old.as_object() {
        for (name, old_field) in fields {
            let Some(new_field) = new.get(name) else {
                return Some(format!("{place}.{name} is gone"));
            };
            pairs.push((format!("{place}.{name}"), old_field, new_field));
        }
    }
    if let (Some(old_item), Some(new_items)) = (old.get(0), new.as_array()) {
        if new_items.is_empty() {
            return Some(format!("{place} is empty"));
        }
        for new_item in new_items {
            pairs.push((format!("{place}[]"), old_item, new_item));
        }
    }
    for (place, old, new) in pairs {
        if let Some(difference) = first_difference(&place, old, new) {
            return Some(difference);
        }
    }
    None
}

#[test]
fn the_comparison_allows_additions_and_refuses_removals_and_new_types() {
    let old = json!({ "list": [{ "port": 1 }], "agent": null });
    let added = json!({ "list": [{ "port": 2, "more": true }], "agent": null, "more": 1 });
    assert_eq!(first_difference("", &old, &added), None);
    for broken in [
        json!({ "list": [{ "port": 1 }] }),
        json!({ "list": [{ "port": 1 }, {}], "agent": null }),
        json!({ "list": [{ "port": "1" }], "agent": null }),
        json!({ "list": [], "agent": null }),
    ] {
        assert!(first_difference("", &old, &broken).is_some(), "{broken}");
    }
}

#[test]
fn the_file_that_describes_a_launch_keeps_its_fields() {
    let Some(stage) = Stage::new(User::Plain) else {
        return;
    };
    stage.step("before_launch");
    let launch = stage.inbounds([recorded_options(), args!["claude"]].concat());
    let out = launch.env("FAKE_DO", r#"cat "$INBOUNDS_LAUNCH""#).run();
    let old = fixtures::json("launch.json");
    assert_keeps_fields("launch", &old, &out.ok().json());
}

#[test]
fn verify_keeps_its_fields_and_its_words_for_results() {
    let Some(stage) = Stage::new(User::Plain) else {
        return;
    };
    let verify = stage.inbounds(args!["verify", "--json", "--net", "none"]);
    let new = verify.run().ok().json();
    let old = fixtures::json("verify.json");
    assert_keeps_fields("verify", &old, &new);

    let old_files = &old["guarantees"]["files"];
    let new_files = &new["guarantees"]["files"];
    assert_eq!(new_files["result"], old_files["result"]);
    let mut outcomes = Vec::new();
    for attempt in cases(&new_files["attempts"]) {
        outcomes.push(&attempt["outcome"]);
    }
    for attempt in cases(&old_files["attempts"]) {
        assert!(outcomes.contains(&&attempt["outcome"]), "{attempt}");
    }
}
