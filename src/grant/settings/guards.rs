//! Telling which commands of a start-up file run only outside a launch.

use crate::base::shell_script::{Command, Script};
use crate::model::report::LAUNCH_VARIABLE;

/// How much of a line is searched for a test before a command.
const MAX_TEST_BYTES: usize = 256;

/// An `if` that is still open.
#[derive(Default)]
struct Condition {
    is_outside: bool,
    else_is_outside: bool,
}

/// The commands of `text`, without those that a test of the launch's variable keeps outside.
pub fn commands_inside(text: &str) -> Vec<Command<'_>> {
    let mut commands = Script::parse(text).commands;
    if !text.contains(LAUNCH_VARIABLE) {
        return commands;
    }
    let mut open = Vec::<Condition>::new();
    let mut previous_end = 0;
    commands.retain(|command| {
        let span = command.span();
        let keywords = keywords_in(&text[previous_end..span.start]);
        previous_end = span.end;
        for keyword in &keywords {
            match (*keyword, open.last_mut()) {
                ("if", _) => open.push(Condition::default()),
                ("else" | "elif", Some(last)) => last.is_outside = last.else_is_outside,
                _ => {}
            }
        }
        let is_outside = open.iter().any(|condition| condition.is_outside);
        if matches!(command.name(), "fi" | "end" | "endif") {
            open.pop();
        } else if keywords.contains(&"if")
            && text[span.clone()].contains(LAUNCH_VARIABLE)
            && !text[span.end..].trim_start().starts_with(['&', '|'])
            && let Some(last) = open.last_mut()
        {
            last.is_outside = asks_if_unset(command, &keywords);
            last.else_is_outside = !last.is_outside;
        }
        !is_outside && !is_only_for_outside(&text[..span.start])
    });
    commands
}

/// The keywords in what lies between two commands.
fn keywords_in(gap: &str) -> Vec<&str> {
    let code = gap.lines().filter_map(|line| line.split('#').next());
    code.flat_map(|line| line.split([' ', '\t', ';'])).collect()
}

fn asks_if_unset(test: &Command, keywords: &[&str]) -> bool {
    let words = test
        .0
        .iter()
        .map(|word| word.text)
        .chain(keywords.iter().copied());
    let negations = words.filter(|word| matches!(*word, "-z" | "!" | "not" | "=" | "=="));
    negations.count() % 2 == 1
}

/// Whether the line that `before` ends in starts as `[ -n "$INBOUNDS_LAUNCH" ] ||` does.
fn is_only_for_outside(before: &str) -> bool {
    let start = before
        .bytes()
        .rev()
        .take(MAX_TEST_BYTES)
        .position(|byte| byte == b'\n');
    let length = start.unwrap_or(before.len().min(MAX_TEST_BYTES));
    let line = before.get(before.len() - length..).unwrap_or_default();
    let Some((test, after)) = line.split_once(LAUNCH_VARIABLE) else {
        return false;
    };
    let asks_if_unset = test.contains("-z ");
    after.contains(if asks_if_unset { "&&" } else { "||" })
}
