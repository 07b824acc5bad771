//! Reading the files in tests/released/v1.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/released/v1")
        .join(name)
}

pub fn text(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn json(name: &str) -> Value {
    serde_json::from_str(&text(name)).unwrap()
}

/// Each line of a log.
pub fn json_lines(log: &str) -> Vec<Value> {
    let mut lines = Vec::new();
    for line in log.lines() {
        lines.push(serde_json::from_str(line).unwrap());
    }
    lines
}

/// The items of an array that must have some, so that a loop over them checks something.
#[track_caller]
pub fn cases(array: &Value) -> &[Value] {
    let items = array.as_array().expect("an array");
    assert!(!items.is_empty(), "there are no cases");
    items
}

#[track_caller]
pub fn string(value: &Value) -> &str {
    value.as_str().expect("a string")
}
