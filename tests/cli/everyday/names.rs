use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;

fn names() -> impl Iterator<Item = &'static OsStr> {
    let names: [&[u8]; 8] = [
        b" a b ",
        b"a,b",
        b"it's \"so\"",
        b"a\nb",
        b"-dash",
        b"\xff\xfe",
        b"$(x) ${HOME} \\ [*?]",
        b"\x1b[31m",
    ];
    names.into_iter().map(OsStr::from_bytes)
}

#[test]
fn odd_names_work_as_workspace_grant_and_argument() {
    for w in worlds() {
        for name in names() {
            let work = w.dir(w.work.join(name));
            let config = w.file(work.join(".envrc"), "");
            let read = w.file(w.other.join(name), "");
            let options = args!["-C", work, "--read", read];
            w.allows(options.clone(), args!["create", name, ",", "read", read]);
            assert!(work.join(name).exists());
            if w.has_mounts() {
                w.denies(options.clone(), args!["write", config]);
            }
            let seen = w.launch(options, args!["probe", "dump", name]).run().json();
            assert_eq!(seen["argv_bytes"][0], serde_json::json!(name.as_bytes()));
        }
    }
}

#[test]
fn an_agent_is_told_an_odd_name_exactly_or_not_started() {
    let w = World::plain();
    for agent in ["claude", "gemini"] {
        w.fake_agent(agent);
        for name in names() {
            let dir = w.dir(w.other.join(name));
            let out = w.launch(args!["--add-dir", dir], args![agent]).run();
            if out.code == Some(125) {
                assert!(agent != "claude" || name != "a,b", "{}", out.stderr);
                out.refused(&[agent]);
                continue;
            }
            assert!(agent != "gemini" || name != "a,b");
            let argv: Vec<Vec<u8>> =
                serde_json::from_value(out.json()["argv_bytes"].take()).unwrap();
            let exact = [b"=", dir.as_os_str().as_bytes()].concat();
            assert!(argv.iter().any(|word| word.ends_with(&exact)), "{name:?}");
        }
    }
}

#[test]
fn messages_escape_odd_names() {
    let w = World::plain();
    let odd = w.path(OsStr::from_bytes(b"a\nb\x1b[31m\xff"));
    let escaped = |out: Out| out.omits("a\nb").omits("\x1b");
    let missing = w.launch(args!["-C", odd], args!["true"]).run();
    escaped(missing.refused(&["31m"]));
    w.dir(&odd);
    let plan = w.subcommand(args!["plan"], args!["-C", odd], args!["true", odd]);
    escaped(plan.run().ok().prints("31m"));
    escaped(w.launch(args!["-v", "-C", odd], args!["true"]).run().ok());
    escaped(w.inbounds(args!["state", "list"]).run().ok().prints("31m"));
}
