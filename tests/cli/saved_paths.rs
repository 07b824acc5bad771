//! `inbounds policy allow PATH`, and what it does to the user's policy.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;

use serde_json::Value;

use crate::support::*;

const POLICY: &str = "home/me/.config/inbounds/policy.toml";

pub fn allow(w: &World, words: Args) -> Cmd {
    w.inbounds([args!["policy", "allow"], words].concat())
}

/// Runs, in a shell elsewhere, each command that `text` offers for saving a grant.
#[track_caller]
pub fn paste_commands(w: &World, text: &str) {
    let starts = text.match_indices("inbounds policy allow ");
    let commands = Vec::from_iter(starts.filter_map(|(at, _)| text[at..].lines().next()));
    assert!(!commands.is_empty(), "no command is offered in {text}");
    for command in commands {
        w.bare(args!["bash", "-c", command]).cwd("/").run().ok();
    }
}

/// The lines of an audit log that have this event.
pub fn events(w: &World, log: &str, event: &str) -> Vec<Value> {
    let text = w.read(log);
    let lines = text
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["event"] == event).collect()
}

#[test]
fn a_saved_path_is_granted_in_its_workspace_until_it_is_removed() {
    for w in World::three_hosts() {
        let read = args!["read", w.secret];
        let write = args!["write", w.secret];
        allow(&w, args!["../other"])
            .run()
            .ok()
            .prints(&w.other)
            .silent();
        w.allows(args![], read.clone());
        w.allows(args!["--cwd", w.dir("work/sub")], read.clone());
        w.denies(args!["--cwd", w.dir("workshop")], read.clone());
        w.denies(args![], write.clone());

        allow(&w, args!["--write", "../other/"]).run().ok();
        w.allows(args![], write.clone());
        w.denies(args!["-p", "read-only"], write.clone());
        allow(&w, args!["--remove", "--write", w.other])
            .run()
            .ok()
            .prints("still saved: read");
        w.denies(args![], write);

        allow(&w, args!["--remove", w.other]).run().ok();
        w.denies(args![], read);
        assert_eq!(w.read(POLICY), "version = 1\n");
    }
}

#[test]
fn a_path_that_is_saved_everywhere_is_removed_only_from_everywhere() {
    let w = World::plain();
    let read = args!["read", w.secret];
    // No launch could have this directory for its workspace.
    allow(&w, args!["--everywhere", w.other])
        .cwd("/")
        .run()
        .ok();
    w.allows(args!["--cwd", w.dir("elsewhere")], read.clone());

    let refusal = allow(&w, args!["--remove", w.other])
        .run()
        .refused(&["not saved"]);
    w.allows(args![], read.clone());
    paste_commands(&w, &refusal.stderr);
    w.denies(args![], read);
}

#[test]
fn a_saved_path_that_a_command_has_closed_stops_no_launch() {
    let w = World::plain();
    allow(&w, args!["--everywhere", w.dir("work/outer/inner")])
        .run()
        .ok();
    w.launch(args![], args!["chmod", "0", "outer"]).run().ok();
    let elsewhere = w.launch(args![], args!["true"]).cwd(&w.other);
    elsewhere.run().ok().says("is not granted");
}

#[test]
fn a_saved_path_or_workspace_that_is_gone_stops_no_launch_and_can_be_removed() {
    for w in World::three_hosts() {
        let data = w.dir("data");
        let starred = w.dir("work/a*b");
        allow(&w, args!["--write", data]).run().ok();
        allow(&w, args![w.other, "-C", starred]).run().ok();
        fs::remove_dir(&data).unwrap();
        fs::remove_dir(&starred).unwrap();
        w.launch(args![], args!["true"]).run().ok().omits(&data);
        w.inbounds(args!["policy", "check"]).run().ok();
        assert!(!data.exists());

        allow(&w, args!["--remove", data]).run().ok();
        allow(&w, args!["--remove", w.other, "-C", starred])
            .run()
            .ok();
        assert_eq!(w.read(POLICY), "version = 1\n");
    }
}

#[test]
fn a_link_that_a_command_makes_neither_moves_a_saved_grant_nor_borrows_one() {
    for w in World::three_hosts() {
        allow(&w, args![w.other, "-C", w.dir("work/tree")])
            .run()
            .ok();
        allow(&w, args!["--write", w.dir("data")]).run().ok();
        allow(&w, args![w.dir("data/part")]).run().ok();
        let plant = "rmdir tree ../data/part && ln -s . tree && ln -s ../other ../data/part && \
                     ln -s ../other new";
        w.sh(args![], plant).run().ok();

        w.denies(args![], args!["read", w.secret]);
        allow(&w, args!["new"])
            .run()
            .refused(&["could have planted"]);
    }
}

#[test]
fn every_other_byte_of_the_policy_stays() {
    let w = World::plain();
    for original in [
        "# Mine\nversion = 1 # one\n\n[files]\nread = [\n    '/usr', # why\n]\n\n# The end\n",
        "\u{feff}version = 1\r\nfiles.read = []\r\nenv.pass = ['A']\r\nfiles.hide = []\r\n",
        "version=1\nfiles = { read = [] }\n[workspace.'~'] # home\nenv = { drop = ['B'] }\n",
        "version = 1\n\n[[saved]] # by hand\nworkspace = 'nowhere'\nhosts = []\n\n[env]\n",
    ] {
        w.file(POLICY, original);
        allow(&w, args![w.other]).run().ok();
        allow(&w, args!["--host", "a.test"]).run().ok();
        let saved = w.read(POLICY);
        assert!(saved.starts_with(original), "{saved}");
        if original.contains('\r') {
            assert_eq!(saved.matches('\n').count(), saved.matches("\r\n").count());
        }
        w.allows(args![], args!["read", w.secret]);

        allow(&w, args![w.other]).run().ok().prints("saved already");
        assert_eq!(w.read(POLICY), saved);
        allow(&w, args!["--remove", w.other]).run().ok();
        allow(&w, args!["--remove", "--host", "A.test."]).run().ok();
        assert_eq!(w.read(POLICY), original);
    }
}

#[test]
fn grants_that_were_saved_by_hand_are_changed_where_they_stand() {
    let w = World::plain();
    let project = w.dir("home/me/project");
    let notes = w.dir("home/me/notes");
    for (before, after) in [
        (
            "[[saved]]\nworkspace = '~/project/'\nread = ['~/notes'] # mine\n[env]",
            "[[saved]]\nworkspace = '~/project/'\nread = [\"/usr\"] # mine\n[env]",
        ),
        (
            "saved = [{ workspace = '~/project', read = ['${HOME}/notes', '~/notes'] }]",
            "saved = [{ workspace = '~/project', read = [\"/usr\"] }]",
        ),
    ] {
        w.user_policy(before);
        allow(&w, args!["/usr"]).cwd(&project).run().ok();
        allow(&w, args!["--remove", notes]).cwd(&project).run().ok();
        assert_eq!(w.read(POLICY), format!("version = 1\n{after}\n"));
    }
}

#[test]
fn a_linked_policy_keeps_its_link_and_its_mode_and_a_read_only_one_is_left_alone() {
    for w in World::users() {
        let real = w.file("dotfiles/inbounds.toml", "version = 1");
        w.chmod(&real, 0o640);
        let link = w.link(POLICY, &real);
        allow(&w, args![w.other]).run().ok();
        w.allows(args![], args!["read", w.secret]);
        assert!(link.is_symlink());
        assert_eq!(real.metadata().unwrap().mode() & 0o7777, 0o640);
        assert_eq!(fs::read_dir(w.path("dotfiles")).unwrap().count(), 1);

        w.chmod(&real, 0o444);
        allow(&w, args!["--remove", w.other])
            .run()
            .refused(&["read-only"]);
        w.allows(args![], args!["read", w.secret]);
    }
}

#[test]
fn saving_does_not_accept_a_policy_that_a_command_could_have_changed() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.link(POLICY, w.file("work/inbounds.toml", "version = 1\n"));
    w.sh(args![], "echo 'env.pass = [\"*\"]' >> inbounds.toml")
        .run()
        .ok();

    allow(&w, args![w.other])
        .run()
        .ok()
        .prints("inbounds review --accept");
    w.launch(args![], args!["true"]).run().refused(&["review"]);
    w.inbounds(args!["review", "--accept"]).run().ok();
    w.allows(args![], args!["read", w.secret]);
}

#[test]
fn saves_at_the_same_time_lose_nothing() {
    let w = World::plain();
    let dirs = Vec::from_iter((0..16).map(|number| w.dir(format!("data/{number}"))));
    let saves = Vec::from_iter(dirs.iter().map(|dir| allow(&w, args![dir]).spawn()));
    for save in saves {
        save.wait().ok();
    }
    let plan = w.plan(args![], args!["true"]);
    for dir in dirs {
        assert_eq!(access(&plan, dir), ["read"]);
    }
}

#[test]
fn what_a_launch_would_refuse_is_not_saved_and_nothing_is_made() {
    let w = World::plain();
    let keys = w.dir("home/me/.ssh");
    let not_text = w.dir(OsStr::from_bytes(b"\xff"));
    let _listener = UnixListener::bind(w.path("socket")).unwrap();
    let before = w.snapshot("home");
    for (words, reason) in [
        (args!["missing"], "does not exist"),
        (args!["example.com"], "--host example.com"),
        (args![keys], "credential"),
        (args!["--everywhere", w.home], "credential"),
        (args!["--write", "/etc"], "blocked system directory"),
        (args!["--write", "/dev/null"], "device"),
        (args!["../socket"], "files.sockets"),
        (args!["/proc/self"], "one process"),
        (args![not_text], "UTF-8"),
        (args![w.other, "-C", "/"], "too broad"),
        (args![w.other, "-C", "missing"], "missing"),
        (args![" "], "blank"),
        (args![], "required"),
        (args!["--host", "https://a.test/"], "not a host"),
        (args!["--host", "a.test", "--write"], "cannot be used with"),
        (args!["--host", "a.test", w.other], "cannot be used with"),
        (args!["--remove", w.other], "not saved"),
    ] {
        allow(&w, words).run().refused(&[reason]);
    }
    assert_eq!(w.snapshot("home"), before);
    allow(&w, args![w.other]).run().ok();
}

#[test]
fn policy_check_looks_at_the_saved_grants_of_every_workspace() {
    let w = World::plain();
    w.user_policy("[[saved]]\nworkspace = '{root}/other'\nwrite = ['/etc']");
    let check = w.inbounds(args!["policy", "check"]);
    check.clone().run().refused(&["policy.toml:4", "/etc"]);
    allow(&w, args!["--remove", "/etc", "-C", w.other])
        .run()
        .ok();
    check.run().ok();
}

#[test]
fn a_broken_policy_is_named_and_left_as_it_is() {
    let w = World::plain();
    w.user_policy("files.raed = []");
    allow(&w, args![w.other])
        .run()
        .refused(&["policy.toml:2", "raed"]);
    assert_eq!(w.read(POLICY), "version = 1\nfiles.raed = []\n");
}

#[test]
fn a_grant_that_would_stop_another_workspaces_launches_is_refused() {
    let w = World::plain();
    w.dir("shop");
    w.user_policy("[workspace.'{root}/shop']\naudit.log = '{root}/other/log'");
    allow(&w, args!["--write", "--everywhere", w.other])
        .run()
        .refused(&["audit log"]);
    allow(&w, args!["--write", w.other]).run().ok();
}

#[test]
fn the_ceiling_binds_what_is_saved_and_its_log_records_each_change() {
    for w in World::users().needing(Need::RealRoot) {
        let data = w.dir("data");
        allow(&w, args!["--write", data]).run().ok();
        w.file("logs/audit", "");
        let ceiling = "version = 1\n[ceiling]\nworkspace_roots = ['{root}/work']\n\
                       block = ['{root}/other']\naudit_log = '{root}/logs/audit'\n\
                       allow_hosts = ['*.a.test']\n";
        w.etc_file("inbounds/policy.toml", ceiling);
        allow(&w, args!["--remove", data]).run().ok();

        allow(&w, args![w.other]).run().refused(&["blocked by"]);
        allow(&w, args!["--write", data])
            .run()
            .refused(&["workspace roots"]);
        allow(&w, args!["--host", "b.test"])
            .run()
            .refused(&["system policy"]);
        allow(&w, args!["--everywhere", data]).run().ok();

        let [removed, added] = &events(&w, "logs/audit", "saved")[..] else {
            panic!("{}", w.read("logs/audit"));
        };
        assert_eq!(removed["change"], "removed");
        assert_eq!(removed["write"], data.to_str().unwrap());
        assert_eq!(removed["workspace"], w.work.to_str().unwrap());
        assert_eq!(added["change"], "added");
        assert_eq!(added["read"], data.to_str().unwrap());
        assert_eq!(added["workspace"], Value::Null);
    }
}

#[test]
fn a_change_that_cannot_be_logged_is_not_made() {
    let w = World::plain();
    w.user_policy("audit.log = '{root}/logs/audit'");
    let before = w.read(POLICY);
    allow(&w, args![w.other]).run().refused(&["audit log"]);
    assert_eq!(w.read(POLICY), before);
    w.dir("logs");
    allow(&w, args![w.other]).run().ok();
}

#[test]
fn a_command_cannot_save_a_grant_nor_can_its_project() {
    for w in World::three_hosts() {
        allow(&w, args!["--host", "a.test"]).run().ok();
        let before = w.read(POLICY);
        for script in [
            "inbounds policy allow ../other",
            "inbounds policy allow --remove --host a.test",
            "XDG_CONFIG_HOME=$PWD inbounds policy allow --everywhere --host b.test",
        ] {
            w.sh(args![], script)
                .run()
                .refused(&["outside the sandbox"]);
        }
        w.sh(
            args![],
            "env -i \"$(command -v inbounds)\" policy allow ../other",
        )
        .run()
        .exits(125);
        let journal = w.home.join(".local/state/inbounds/saved-hosts.jsonl");
        w.denies(
            args![],
            args!["write", journal, ",", "write", w.path(POLICY)],
        );
        assert_eq!(w.read(POLICY), before);

        w.policy("work/.inbounds.toml", "[[saved]]\nread = ['../other']");
        w.launch(args![], args!["true"])
            .run()
            .refused(&["could widen"]);
    }
}

#[test]
fn the_command_that_why_prints_works_when_pasted_whatever_the_names_hold() {
    for w in World::three_hosts() {
        let workspace = w.dir("it's ${HOME} $(touch c) \"w\"");
        for name in [
            "~",
            "$A $${B} `touch c` ! *",
            "-a\\b\tc\n\u{1b}\u{7f}\u{202e}é",
        ] {
            let file = w.file(w.other.join(name), "");
            let why = args!["inbounds", "why", "--op", "write", file];
            let answer = w
                .launch(args!["--cwd", workspace], why)
                .run()
                .exits(1)
                .omits("\u{1b}");
            paste_commands(&w, &answer.stdout);
            w.allows(args!["--cwd", workspace], args!["write", file]);
        }
        assert!(!w.read(POLICY).contains(['\u{1b}', '\u{202e}']));
    }
}

#[test]
fn why_offers_only_a_command_that_would_help() {
    let w = World::plain();
    let why = |options: Args| w.inbounds([args!["why"], options, args![w.secret]].concat());
    let read_only = why(args!["-p", "read-only", "--op", "write"]);
    read_only.run().prints("--write").omits("policy allow");

    // A nested launch reads no user policy, so the grant is saved for the launch around it.
    w.dir("work/sub");
    let nested = "cd sub && inbounds inbounds why ../../other/secret";
    paste_commands(&w, &w.sh(args![], nested).run().exits(1).stdout);
    why(args![]).run().ok();
}
