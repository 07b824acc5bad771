//! The examples that are not run: policies are checked, and command lines are parsed.

use super::page::{Block, Page};
use crate::support::World;

#[test]
fn every_code_block_has_a_known_language() {
    // A misspelt language would take a block out of the other tests.
    let known = [
        "console", "sh", "toml", "text", "python", "rust", "json", "yaml",
    ];
    let mut checked = 0;
    for page in Page::all() {
        for block in &page.blocks {
            let language = block.language.as_str();
            assert!(known.contains(&language), "{}: {language:?}", block.place);
            checked += 1;
        }
    }
    assert!(checked > 0, "the manual has no code block");
}

#[test]
fn every_policy_passes_policy_check() {
    for block in Block::all_in("toml") {
        let world = World::plain();
        let text = block.text();
        for string in text.split('"').skip(1).step_by(2) {
            if let Some(beneath_home) = string.strip_prefix("~/") {
                world.dir(world.home.join(beneath_home));
            }
        }
        // The file is named after the block, so that a failure says which example is wrong.
        let name = block.place.replace(['/', ':'], "-");
        let policy = world.file(format!("{name}.toml"), text);
        world
            .inbounds(args!["policy", "check", policy])
            .run()
            .ok()
            .prints(": ok")
            .omits("not checked");
    }
}

#[test]
fn every_inbounds_command_line_parses() {
    let mut parsed = 0;
    for block in Block::all_in("sh") {
        for line in &block.lines {
            let mut words = first_command(line);
            while words.first().is_some_and(|word| word.contains('=')) {
                words.remove(0);
            }
            if words.first().map(String::as_str) != Some("inbounds") {
                continue;
            }
            if let Err(error) = inbounds::command().try_get_matches_from(words) {
                // Clap reports `--help` and `--version` as errors that go to standard output.
                assert!(!error.use_stderr(), "{}: {line}\n{error}", block.place);
            }
            parsed += 1;
        }
    }
    assert!(parsed > 0, "no sh block runs inbounds");
}

#[test]
fn a_command_line_is_split_as_a_shell_splits_it() {
    let words = first_command(r#"inbounds  --hide '.env*' claude -p "fix it; #1" # a comment"#);
    let expected = ["inbounds", "--hide", ".env*", "claude", "-p", "fix it; #1"];
    assert_eq!(words, expected);
}

/// The words of a line, without their quotes, up to a comment or a shell operator.
fn first_command(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut open_quote = None;
    for character in line.chars() {
        match (open_quote, character) {
            (Some(quote), _) if character == quote => open_quote = None,
            (Some(_), _) => word.push(character),
            (None, '\'' | '"') => open_quote = Some(character),
            (None, '#' | '|' | '&' | ';' | '<' | '>') => break,
            (None, ' ') => words.push(std::mem::take(&mut word)),
            (None, _) => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
