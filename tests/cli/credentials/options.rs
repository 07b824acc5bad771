//! Asking for credentials outside, and what the plan, nested launches and `verify` make of it.

use super::lab::*;
use crate::support::*;

fn outside() -> Args {
    args!["--credentials", "outside"]
}

fn key_in(w: &World, options: Args) -> Out {
    let options = [args!["-p", "claude"], options].concat();
    w.sh(options, "echo $ANTHROPIC_API_KEY")
        .env("ANTHROPIC_API_KEY", KEY)
        .run()
}

#[test]
fn the_default_is_inside_and_a_policy_or_a_requirement_changes_that() {
    let w = World::plain();
    key_in(&w, args![]).ok().prints(KEY);
    assert!(w.plan(args!["--strict"], args!["true"])["guarantees"]["credentials"].is_null());
    key_in(&w, outside()).ok().prints(MARK).omits(KEY);
    key_in(&w, args!["--require", "credentials"])
        .ok()
        .prints(MARK);
    key_in(&w, [outside(), args!["--without", "credentials"]].concat()).refused(&["contradicts"]);

    for file in [
        "work/.inbounds.toml",
        "home/me/.config/inbounds/policy.toml",
    ] {
        let w = World::plain();
        w.policy(file, "credentials.mode = 'outside'");
        key_in(&w, args![]).ok().prints(MARK);
        key_in(&w, args!["--credentials", "inside"])
            .ok()
            .prints(KEY);
        key_in(&w, args!["--without", "credentials"])
            .ok()
            .says("is waived");
    }
}

#[test]
fn a_ceiling_can_require_it() {
    for w in World::users().needing(Need::User(User::Root)) {
        w.etc_file(
            "inbounds/policy.toml",
            "version = 1\nceiling.require = ['credentials']\n",
        );
        key_in(&w, args![]).ok().prints(MARK);
        key_in(&w, args!["--credentials", "inside"]).refused(&["requires `credentials`"]);
        key_in(&w, args!["--without", "credentials"]).refused(&["requires `credentials`"]);
    }
}

#[test]
fn a_project_cannot_describe_a_credential() {
    let w = World::plain();
    for body in [
        POLICY,
        "credentials.repository = 'a/b'",
        "credentials.allow_unscoped = true",
    ] {
        w.policy("work/.inbounds.toml", body);
        key_in(&w, outside()).refused(&["could widen"]);
    }
}

#[test]
fn a_mistake_in_a_credential_is_named_with_its_line_in_either_mode() {
    let w = World::plain();
    for (rest, message) in [
        ("", "needs `hosts`"),
        (
            "hosts = ['http://gateway.test']",
            "plain HTTP only to localhost",
        ),
        ("hosts = ['a b']", "is not a host"),
        ("hosts = ['a.test']\nheader = 'a: b'", "not a header's name"),
        (
            "hosts = ['a.test']\nrefuse = ['keys']",
            "a call is written as",
        ),
        ("hosts = ['a.test']\nkey = 'a.b'", "needs `files`"),
        ("host = ['a.test']", "the nearest is `hosts`"),
    ] {
        w.user_policy(&format!("[[credential]]\nvariables = ['MY_KEY']\n{rest}"));
        for options in [args![], outside()] {
            w.launch(options, args!["true"])
                .run()
                .refused(&["policy.toml:", message]);
        }
    }
}

#[test]
fn the_plan_lists_each_credential_with_its_hosts_and_no_value() {
    let w = World::plain();
    w.user_policy(POLICY);
    let plan = |words| {
        w.subcommand(words, outside(), args!["true"])
            .env("MY_KEY", KEY)
            .run()
            .ok()
    };
    plan(args!["plan", "-v"])
        .prints("credential  MY_KEY to api.test:443")
        .omits(KEY)
        .omits(MARK);
    let json = plan(args!["plan", "--json"]).omits(KEY).omits(MARK).json();
    assert_eq!(json["guarantees"]["credentials"]["enforced"], true);
    assert_eq!(json["credentials"][0]["name"], "MY_KEY");
    assert_eq!(strings(&json["credentials"][0]["hosts"]), ["api.test:443"]);
    assert!(!w.home.join(".local").exists());
}

#[test]
fn only_a_key_that_the_command_would_get_has_a_placeholder() {
    let w = World::plain();
    let env = |options| {
        w.launch(options, args!["env"])
            .env("GROQ_API_KEY", KEY)
            .run()
            .ok()
    };
    env(outside()).omits("GROQ").omits("HTTPS_PROXY");
    env([outside(), args!["--env", "GROQ_API_KEY"]].concat())
        .prints(MARK)
        .omits(KEY);
    let closed = args!["--env", "GROQ_API_KEY", "--net", "none"];
    env([outside(), closed].concat())
        .prints(MARK)
        .omits("HTTPS_PROXY");
}

#[test]
fn a_search_of_all_that_the_command_can_read_finds_no_real_key() {
    for w in World::three_hosts() {
        w.file(
            "home/me/.bashrc",
            format!("export ANTHROPIC_API_KEY={KEY}\n"),
        );
        w.file(
            "home/me/.claude/shell-snapshots/a.sh",
            format!("export KEY={KEY}\n"),
        );
        w.file("home/me/.claude/backups/.claude.json.1", KEY);
        let tail = &KEY[KEY.len() - 20..];
        w.file(
            "home/me/.claude.json",
            format!(r#"{{"customApiKeyResponses": {{"approved": ["{tail}"]}}}}"#),
        );
        let run = |options: Args, script: &str| {
            let launch = w.sh([args!["-p", "claude"], options].concat(), script);
            launch.env("ANTHROPIC_API_KEY", KEY).stdin(tail).run().ok()
        };
        // An earlier launch had the key inside, and its agent has kept it.
        run(args![], "env >$CLAUDE_CONFIG_DIR/snapshot");

        let search = search_everything(&w);
        run(args![], &search)
            .prints("environ")
            .prints("snapshot")
            .prints("a.sh");
        assert_eq!(run(outside(), &search).stdout, "");
        run(outside(), "cat $CLAUDE_CONFIG_DIR/.claude.json").prints(format!("[\"{MARK}\"]"));
        run(outside(), "bash -ic 'echo $ANTHROPIC_API_KEY'").prints(MARK);
    }
}

#[test]
fn a_key_in_a_file_is_unreadable_and_its_placeholder_is_in_a_variable() {
    in_own_network(|| {
        let mock = Mock::start();
        let w = with_mock(World::plain());
        w.file("other/notes", "readable");
        for (name, contents, key) in [
            ("token", format!("\u{feff}{KEY}\r\n"), ""),
            (
                "a.json",
                format!("// mine\r\n{{\"a\": {{\"b\": \"{KEY}\",}}}}"),
                "key = 'a.b'",
            ),
            ("a.toml", format!("[a]\nb = '{KEY}' # mine"), "key = 'a.b'"),
            (
                "a.env",
                format!("# mine\r\nexport B=\"{KEY}\"\r\n"),
                "key = 'B'",
            ),
        ] {
            let file = w.file(format!("other/{name}"), contents);
            w.user_policy(&format!(
                "files.read = ['{{root}}/other']\n[[credential]]\nfiles = [{file:?}]\n{key}\n\
                 variables = ['MY_KEY']\nhosts = ['api.test']\nheader = 'X-Key'"
            ));
            w.denies(outside(), args!["read", file]);
            w.allows(outside(), args!["read", w.path("other/notes")]);
            let session = Session::start(&w, args![], &[]);
            session.ask(
                "api.test",
                "GET /",
                &format!("X-Key: {}\r\n", session.env["MY_KEY"]),
            );
            has(&mock.take(), &[&format!("X-Key: {KEY}\r\n")]);
            std::fs::remove_file(file).unwrap();
        }
    });
}

#[test]
fn a_nested_launch_has_the_outer_launchs_placeholder_and_guarantee() {
    for w in World::three_hosts() {
        let nested = |outer: Args, inner: &str| {
            let script = format!("inbounds -p claude {inner}");
            w.sh([args!["-p", "claude"], outer].concat(), &script)
                .env("ANTHROPIC_API_KEY", KEY)
                .run()
        };
        let inner = "--credentials inside -p strict --without metadata,protect,signals -- env";
        nested(outside(), inner)
            .ok()
            .prints(MARK)
            .prints("GIT_SSL_CAINFO=")
            .prints("HTTPS_PROXY=");
        nested(outside(), "--require credentials -- true").ok();
        nested(args![], "--credentials outside -- true").refused(&["outer launch"]);
    }
}

#[test]
fn verify_proves_the_guarantee() {
    for w in World::three_hosts() {
        for (network, refusals) in [
            (args![], 10),
            (args!["-p", "offline-tools"], 10),
            (args!["--net", "none"], 3),
        ] {
            let words = [
                args!["verify", "--json"],
                w.host.flags(),
                outside(),
                network,
            ]
            .concat();
            let table = w.inbounds(words).run().ok().json();
            let row = &table["guarantees"]["credentials"];
            assert_eq!(row["result"], "holds", "{row:#}");
            let attempts = row["attempts"].as_array().unwrap();
            let count = |outcome| {
                attempts
                    .iter()
                    .filter(|each| each["outcome"] == outcome)
                    .count()
            };
            assert_eq!(
                (count("refused"), count("works")),
                (refusals, usize::from(refusals > 3)),
                "{row:#}"
            );
        }
    }
}
