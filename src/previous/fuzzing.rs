//! What must hold for any input to each parser. `fuzz/run` searches for an input that breaks it,
//! and `cargo test` replays the inputs in fuzz/seeds.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use crate::previous::agent::args;
use crate::previous::caller::Caller;
use crate::previous::grant::git_files;
use crate::previous::policy::agent::Agent;
use crate::previous::policy::file::BUILT_IN;
use crate::previous::policy::{File, Layer, Policy, Scope};
use crate::previous::proxy::HostPattern;
use crate::previous::store::Store;

/// Any text is applied or refused with its place, and a project file never grants anything.
pub fn policy(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else {
        return;
    };
    let caller = Caller {
        home: Some("/nonexistent/home".into()),
        home_links: Vec::new(),
        outer: None,
    };
    let workspace = Some("/nonexistent/work".as_ref());
    let scope = Scope {
        caller: &caller,
        store: &Store::find(&caller, workspace),
        workspace,
    };
    for layer in [Layer::System, Layer::User, Layer::Named, Layer::Project] {
        let file = File::parse(
            layer,
            "fuzz".into(),
            Some("/nonexistent/fuzz.toml".into()),
            text.to_owned().into(),
        );
        match file.and_then(|file| Policy::of([&file], &scope)) {
            Err(error) => assert!(error.to_string().contains(':'), "no place in: {error}"),
            Ok(policy) if layer == Layer::Project => {
                let Policy {
                    wishes,
                    unprotect,
                    except,
                    placements,
                    without,
                    logs,
                    env,
                    network,
                    ..
                } = &policy;
                assert!(
                    wishes.is_empty()
                        && unprotect.is_empty()
                        && except.is_empty()
                        && placements.is_empty()
                );
                assert!(
                    without.is_empty()
                        && logs.is_empty()
                        && env.pass.is_empty()
                        && env.set.is_empty()
                );
                assert!(
                    network.hosts.is_empty()
                        && network.ports.is_empty()
                        && network.private.is_empty()
                );
                assert!(!policy.repository);
            }
            Ok(_) => {}
        }
    }
}

/// The words are separated by newlines. No word has two meanings, and a prompt that reads like a
/// granting option grants nothing.
pub fn agent_arguments(data: &[u8]) {
    static AGENTS: LazyLock<Vec<Agent>> = LazyLock::new(|| {
        let files = BUILT_IN
            .iter()
            .flat_map(|(_, name, text)| File::built_in(name, text));
        files.filter_map(|file| file.document.agent).collect()
    });
    let words = data
        .split(|&byte| byte == b'\n')
        .map(|word| OsStr::from_bytes(word).to_owned());
    let command: Vec<OsString> = std::iter::once("agent".into()).chain(words).collect();
    for agent in AGENTS.iter() {
        let Ok(parsed) = args::parse(&command, &agent.options) else {
            continue;
        };
        let values = parsed
            .options
            .iter()
            .flat_map(|given| &given.values)
            .chain(&parsed.positionals);
        let mut used = std::collections::BTreeSet::new();
        for value in values {
            assert!((1..parsed.end).contains(&value.word) && used.insert(value.word));
            assert!(
                command[value.word]
                    .as_bytes()
                    .ends_with(value.text(&command).as_bytes())
            );
        }
        // The agent's own options end where we think they do, so nothing after that is read.
        if parsed.end < command.len() {
            let longer = [&command[..], &["--add-dir".into(), "/".into()]].concat();
            let again = args::parse(&longer, &agent.options).map(|again| again.options.len());
            assert_eq!(again.ok(), Some(parsed.options.len()));
        }
    }
}

/// A pointer is one usable path, and any value that git could write is read back exactly.
pub fn git_files(data: &[u8]) {
    for prefix in ["", "gitdir: "] {
        if let Some(path) = git_files::pointer(data, prefix) {
            let path = path.as_os_str().as_bytes();
            assert!(!path.is_empty() && !path.contains(&0) && !path.ends_with(b"\n"));
        }
    }
    for (key, _) in git_files::config(data) {
        assert!(key.contains('.') && key == key.to_lowercase());
    }
    if !data.contains(&0) {
        let escaped = data.iter().flat_map(|byte| match byte {
            b'\n' => b"\\n",
            b'"' => b"\\\"",
            b'\\' => b"\\\\",
            _ => std::slice::from_ref(byte),
        });
        let text: Vec<u8> = b"[core]\n\thooksPath = \""
            .iter()
            .chain(escaped)
            .chain(b"\"\n")
            .copied()
            .collect();
        assert_eq!(
            git_files::config(&text),
            [(
                "core.hookspath".to_owned(),
                OsStr::from_bytes(data).to_owned()
            )]
        );
    }
}

/// A pattern, a newline and a host. A pattern survives printing, and matches only on whole labels.
pub fn host_pattern(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else {
        return;
    };
    let (text, host) = text.split_once('\n').unwrap_or((text, text));
    for pattern in text
        .parse()
        .ok()
        .into_iter()
        .chain(HostPattern::from_url(text))
    {
        let printed = pattern.to_string();
        assert_eq!(printed.parse().as_ref(), Ok(&pattern));
        assert!(pattern.covers(&pattern));
        let matches = pattern.matches(host, 443);
        assert_eq!(matches, pattern.matches(&host.to_ascii_uppercase(), 443));
        if let Some(ending) = printed.strip_prefix('*').filter(|_| matches) {
            let host = host.to_ascii_lowercase();
            assert!(
                host.trim_end_matches('.')
                    .ends_with(ending.trim_end_matches(":443"))
            );
        }
        if host
            .parse::<HostPattern>()
            .is_ok_and(|other| pattern.covers(&other) && other.matches(host, 443))
        {
            assert!(matches);
        }
    }
}

#[test]
fn every_seed_and_past_finding_keeps_its_parsers_promises() {
    let targets = [
        policy as fn(&[u8]),
        agent_arguments,
        git_files,
        host_pattern,
    ];
    for (name, target) in ["policy", "agent_arguments", "git_files", "host_pattern"]
        .into_iter()
        .zip(targets)
    {
        let seeds = crate::previous::fs::children(
            &std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("tests/fuzz/seeds")
                .join(name),
        );
        assert!(!seeds.is_empty(), "no seeds for {name}");
        seeds
            .iter()
            .for_each(|seed| target(&std::fs::read(seed).unwrap()));
    }
}
