//! Runs each page's `console` blocks, and compares what they print with what the page shows.

use super::page::{Block, Directive, Page};
use crate::support::{Host, User, World, cannot_run};

/// Stands for any text inside a line, or for any number of lines when it is a whole line.
const ELLIPSIS: &str = "...";

/// Every launch prints this notice on a host that lacks a guarantee.
const HOST_NOTICE: &str = "inbounds: not enforced on this host";

/// The shell prints this after each command.
const SEPARATOR: &str = "<end of output>\n";

#[test]
fn the_examples_print_what_they_show_on_the_newest_host() {
    check_every_page(Host::NEWEST);
}

#[test]
fn the_examples_print_what_they_show_on_a_desktop_host() {
    check_every_page(Host::DESKTOP);
}

#[test]
fn the_examples_print_what_they_show_on_a_restricted_host() {
    check_every_page(Host::RESTRICTED);
}

#[test]
fn only_an_ellipsis_lets_the_output_differ() {
    assert!(lines_match(&["a ... d"], &["a b c d"]));
    assert!(lines_match(&["a", "...", "d"], &["a", "b", "c", "d"]));
    assert!(lines_match(&["a", "..."], &["a"]));

    assert!(!lines_match(&["a"], &["a b"]));
    assert!(!lines_match(&["a ... d"], &["a b c"]));
    assert!(!lines_match(&["a...a"], &["a"]));
    assert!(!lines_match(&["a"], &["a", "b"]));
    assert!(!lines_match(&["a", "b"], &["a"]));
    assert!(!lines_match(&["...", "b", "..."], &["a", "c"]));
    assert!(!lines_match(&[], &["a"]));
}

/// One shell command, and the output that the page shows for it.
struct Step {
    place: String,
    command: String,
    expected: Vec<String>,
}

fn check_every_page(host: Host) {
    let mut commands_run = 0;
    let mut mismatches = Vec::new();
    for page in Page::all() {
        if !page.blocks.iter().any(|block| block.language == "console") {
            continue;
        }
        let world = World::new(User::Plain, host);
        let steps = steps_of(&page, &world);
        let outputs = run(&steps, &world);
        for (step, output) in steps.iter().zip(&outputs) {
            mismatches.extend(mismatch(step, output));
        }
        commands_run += steps.len();
    }
    assert!(commands_run > 0, "the manual has no console example");
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

/// The steps of a page that apply to this world's host, in order.
fn steps_of(page: &Page, world: &World) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in &page.blocks {
        match &block.directive {
            Some(Directive::SaveAs(path)) => steps.push(save(block, path)),
            Some(Directive::WithNamespaces) if !world.host.namespaces => {}
            Some(Directive::WithNamespaces) if !world.has_mounts() => {
                cannot_run(&format!("{} needs namespaces", block.place));
            }
            Some(Directive::WithoutNamespaces) if world.has_mounts() => {}
            _ if block.language == "console" => steps.extend(commands_in(block)),
            _ => {}
        }
    }
    steps
}

fn save(block: &Block, path: &str) -> Step {
    let text = block.text();
    Step {
        place: block.place.clone(),
        command: format!("mkdir -p \"$(dirname {path})\" && cat > {path} <<'END'\n{text}END"),
        expected: Vec::new(),
    }
}

fn commands_in(block: &Block) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for line in &block.lines {
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step {
                place: block.place.clone(),
                command: command.to_owned(),
                expected: Vec::new(),
            });
        } else if let Some(step) = steps.last_mut() {
            step.expected.push(line.clone());
        } else {
            panic!("{}: the block does not start with a command", block.place);
        }
    }
    steps
}

/// Runs the steps in one shell, and returns what each printed on both streams. The world's root is
/// removed from paths, so that the home is `/home/me`.
fn run(steps: &[Step], world: &World) -> Vec<String> {
    world.script(world.bin.join("claude"), "#!/bin/sh\necho claude \"$@\"\n");
    let project = world.dir(world.home.join("project"));

    let mut script = format!("exec 2>&1\n{}", launcher_function(world.host));
    for step in steps {
        // The exit status is restored, since the next command may be `echo $?`.
        script += &step.command;
        script += &format!("\nstatus=$?; printf '{SEPARATOR}'; (exit $status)\n");
    }
    let out = world.bare(args!["bash", "-c", script]).cwd(project).run();

    let printed = out.stdout.replace(world.root.to_str().unwrap(), "");
    let outputs: Vec<String> = printed
        .split_terminator(SEPARATOR)
        .map(str::to_owned)
        .collect();
    assert_eq!(outputs.len(), steps.len(), "the shell stopped:\n{printed}");
    outputs
}

/// A shell function named `inbounds`, which adds the options that imitate the host.
fn launcher_function(host: Host) -> String {
    let options = host.flags().join(" ".as_ref()).into_string().unwrap();
    format!(
        r#"inbounds() {{
            case $1 in
                review|policy|shim|state|completions) command inbounds "$@" ;;
                plan|why|trace|doctor|verify) command inbounds "$1" {options} "${{@:2}}" ;;
                *) command inbounds {options} "$@" ;;
            esac
        }}
        "#
    )
}

/// A description of the difference, if the output is not what the page shows.
fn mismatch(step: &Step, output: &str) -> Option<String> {
    let expected: Vec<&str> = step.expected.iter().map(String::as_str).collect();
    let mut printed: Vec<&str> = output.lines().collect();
    if !expected.iter().any(|line| line.starts_with(HOST_NOTICE)) {
        printed.retain(|line| !line.starts_with(HOST_NOTICE));
    }
    if lines_match(&expected, &printed) {
        return None;
    }
    Some(format!(
        "{}: $ {}\n--- the page shows\n{}\n--- the command printed\n{output}",
        step.place,
        step.command,
        expected.join("\n"),
    ))
}

fn lines_match(expected: &[&str], printed: &[&str]) -> bool {
    let Some((&first, rest)) = expected.split_first() else {
        return printed.is_empty();
    };
    if first == ELLIPSIS {
        return (0..=printed.len()).any(|skipped| lines_match(rest, &printed[skipped..]));
    }
    match printed.split_first() {
        Some((line, later)) => line_matches(first, line) && lines_match(rest, later),
        None => false,
    }
}

fn line_matches(expected: &str, printed: &str) -> bool {
    let Some((start, rest)) = expected.split_once(ELLIPSIS) else {
        return expected == printed;
    };
    let Some(remainder) = printed.strip_prefix(start) else {
        return false;
    };
    for skipped in 0..=remainder.len() {
        if remainder.is_char_boundary(skipped) && line_matches(rest, &remainder[skipped..]) {
            return true;
        }
    }
    false
}
