//! docs/threat-model.md describes the code as it is.

use std::path::PathBuf;

use crate::support::sources;

const PAGE: &str = include_str!("../../docs/threat-model.md");

fn quoted() -> impl Iterator<Item = &'static str> {
    PAGE.split('`').skip(1).step_by(2)
}

#[test]
fn every_test_that_it_names_exists() {
    let tests = sources::beneath("tests/cli");
    let names: Vec<_> = quoted()
        .filter(|word| word.matches('_').count() >= 3)
        .collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(
            tests
                .iter()
                .any(|source| source.text.contains(&format!("fn {name}()"))),
            "no test is called {name}"
        );
    }
}

#[test]
fn it_lists_exactly_the_files_that_use_unsafe() {
    let uses = |text: &str| {
        ["unsafe {", "unsafe fn", "unsafe("]
            .iter()
            .any(|form| text.contains(form))
    };
    let mut found: Vec<_> = sources::beneath("src")
        .into_iter()
        .filter(|source| uses(&source.text))
        .map(|source| source.path)
        .collect();
    let mut listed: Vec<_> = PAGE
        .lines()
        .filter(|line| line.starts_with("| `src/"))
        .flat_map(|line| line.split('`').nth(1))
        .map(PathBuf::from)
        .collect();
    found.sort();
    listed.sort();
    assert_eq!(listed, found);
}

#[test]
fn it_gives_a_reason_for_every_dependency() {
    let manifest = include_str!("../../Cargo.toml").lines();
    let table = manifest
        .skip_while(|line| *line != "[dependencies]")
        .take_while(|line| !line.is_empty());
    let names: Vec<_> = table
        .filter_map(|line| Some(line.split_once(" = ")?.0))
        .collect();
    assert!(!names.is_empty());
    let (_, reasons) = PAGE.split_once("## Dependencies").unwrap();
    for name in names {
        assert!(
            reasons.contains(&format!("`{name}`")),
            "{name} has no reason"
        );
    }
}
