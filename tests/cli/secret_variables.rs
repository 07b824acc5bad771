//! Secrets stay out of the command's environment, and the tools still work.

use serde_json::Value;

use crate::support::*;

const SECRET: &[(&str, &str)] = &[
    ("SSHPASS", "hunter2"),
    ("YARN_NPM_AUTH_IDENT", "u:hunter2"),
    ("BUNDLE_HOST__COM", "u:hunter2"),
    ("ORG_GRADLE_PROJECT_signingKey", "hunter2"),
    ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=hunter2"),
    ("NEUTRAL", "Authorization: Bearer hunter2"),
    ("UPLOAD", "ghp_hunter2hunter2"),
    ("MAVEN_OPTS", "-Dhttps.proxyPassword=hunter2"),
    ("JAVA_TOOL_OPTIONS", "-Xmx1g -Dhttps.proxyPassword=hunter2"),
    ("PIP_INDEX_URL", "https://host.invalid/?token=hunter2"),
    ("DIRENV_DIFF", "hunter2"),
];
const ORDINARY: &[(&str, &str)] = &[
    ("OLDPWD", "/srv/secret"),
    ("BUNDLE_PATH", "vendor"),
    ("BUNDLE_BUILD__PG", "--with-pg-config=/opt/pg"),
    ("ORG_GRADLE_PROJECT_version", "1.2"),
    ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://localhost:4317"),
    ("KERNEL_HEADERS", "/usr/src/linux"),
    ("SUDO_ASKPASS", "/usr/bin/ask"),
    ("MAX_THINKING_TOKENS", "1024"),
    ("LS_COLORS", "rs=0:*.key=01;35:"),
    ("GIT_SSH_COMMAND", "ssh -o PasswordAuthentication=no"),
    ("CC", "ccache gcc"),
    ("CMAKE_CXX_COMPILER_LAUNCHER", "ccache"),
];

fn with(mut cmd: Cmd, variables: &[(&str, &str)]) -> Cmd {
    for (name, value) in variables {
        cmd = cmd.env(name, value);
    }
    cmd
}

fn seen(w: &World, options: Args, variables: &[(&str, &str)]) -> Value {
    let launch = with(w.launch(options, args!["probe", "dump"]), variables);
    launch.run().ok().json()["env"].take()
}

#[test]
fn a_secret_is_dropped_for_its_name_or_its_shape_unless_it_is_passed() {
    for w in World::three_hosts() {
        let env = seen(&w, args![], &[SECRET, ORDINARY].concat());
        assert!(!env.to_string().contains("hunter2"), "{env}");
        for (name, value) in ORDINARY {
            assert_eq!(env[name], *value, "{name}");
        }
        assert!(env["JAVA_TOOL_OPTIONS"].to_string().contains("-Xmx1g"));

        let passing = SECRET.iter().flat_map(|(name, _)| args!["--env", name]);
        let env = seen(&w, passing.collect(), SECRET);
        for (name, value) in SECRET {
            assert_eq!(env[name], *value, "{name}");
        }
    }
}

const GIT_SETTINGS: &[(&str, &str)] = &[
    ("GIT_CONFIG_COUNT", "4"),
    ("GIT_CONFIG_KEY_0", "url.https://x:hunter2@host/.insteadOf"),
    ("GIT_CONFIG_VALUE_0", "https://host/"),
    ("GIT_CONFIG_KEY_1", "user.name"),
    ("GIT_CONFIG_VALUE_1", "Tester"),
    ("GIT_CONFIG_KEY_2", "http.extraHeader"),
    ("GIT_CONFIG_VALUE_2", "X-Any: hunter2"),
    ("GIT_CONFIG_KEY_3", "core.pager"),
    ("GIT_CONFIG_VALUE_3", ""),
    (
        "GIT_CONFIG_KEY_9",
        "url.https://x:hunter2@beyond/.insteadOf",
    ),
    (
        "GIT_CONFIG_PARAMETERS",
        r"'http.extraheader'='Authorization: Bearer hunter2' 'a.b'='it'\''s'",
    ),
];
const SHOW_GIT_SETTINGS: &str = "env; git config --list";

fn git_settings(w: &World, options: Args) -> Out {
    with(w.sh(options, SHOW_GIT_SETTINGS), GIT_SETTINGS)
        .run()
        .ok()
}

#[test]
fn a_git_setting_with_a_secret_goes_whole_and_git_reads_the_rest() {
    for w in World::three_hosts().needing(Need::Program("git")) {
        let control = with(w.bare(args!["git", "config", "--list"]), GIT_SETTINGS);
        control.run().ok().prints("hunter2");
        let kept = git_settings(&w, args![]).omits("hunter2");
        kept.prints("user.name=Tester\ncore.pager=\na.b=it's\n");

        let passed = git_settings(&w, args!["--env", "GIT_CONFIG_VALUE_2"]);
        passed.prints("http.extraheader=X-Any").omits("x:hunter2");
        let other_half = args!["--env", "GIT_CONFIG_KEY_2", "--env", "GIT_CONFIG_VALUE_0"];
        git_settings(&w, other_half).omits("hunter2");

        w.user_policy("env.drop = ['GIT_CONFIG_VALUE_1']");
        git_settings(&w, args![])
            .omits("user.name")
            .prints("core.pager=\n");
    }
}

#[test]
fn git_works_under_an_allowlist_whichever_of_its_variables_are_passed() {
    for w in World::three_hosts().needing(Need::Program("git")) {
        let strict = args!["-p", "strict", "--without", "metadata,protect,signals"];
        git_settings(&w, strict.clone()).omits("GIT_CONFIG");
        for name in ["GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_1", "GIT_CONFIG_VALUE_1"] {
            let out = git_settings(&w, [strict.clone(), args!["--env", name]].concat());
            out.omits("hunter2").prints("user.name=Tester");
        }
    }
}

#[test]
fn the_launchers_own_git_settings_follow_those_that_are_kept() {
    let worlds = World::three_hosts().needing(Need::Namespaces);
    for w in worlds.needing(Need::Program("git")) {
        w.file("work/.env", "");
        let out = git_settings(&w, args!["--hide", ".env"]).omits("hunter2");
        out.prints("user.name=Tester\ncore.pager=\ncore.checkstat=minimal");
    }
}

#[test]
fn no_variable_leads_a_build_to_sccache() {
    let wrappers = [
        ("RUSTC_WRAPPER", "sccache"),
        ("RUSTC_WORKSPACE_WRAPPER", "sccache"),
        ("CARGO_BUILD_RUSTC_WRAPPER", "/usr/bin/sccache"),
        ("CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER", "sccache"),
        ("CC", "sccache gcc"),
        ("CMAKE_C_COMPILER_LAUNCHER", "sccache"),
    ];
    for w in World::three_hosts() {
        let env = seen(&w, args![], &wrappers);
        assert!(!env.to_string().contains("sccache"), "{env}");
        // To cargo, an empty variable overrides `build.rustc-wrapper` in any file.
        let env = seen(&w, args![], &[]);
        assert_eq!(env["CARGO_BUILD_RUSTC_WRAPPER"], "");
        assert_eq!(env["CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER"], "");
        let env = seen(&w, args!["--env", "RUSTC_WRAPPER"], &wrappers);
        assert_eq!(env["RUSTC_WRAPPER"], "sccache");
    }
}

#[test]
fn gradles_properties_arrive_without_a_secret_in_any_spelling() {
    let text = "xAuthHeaderValue=hunter2\nstorepass=hunter2\nup=ghp_hunter2hunter2\nkept=1\n";
    for w in World::three_hosts() {
        let original = w.file(w.home.join(".gradle/gradle.properties"), text);
        let copy = w.sh(args![], r#"cat "$GRADLE_USER_HOME/gradle.properties""#);
        assert_eq!(copy.run().ok().stdout, "kept=1\n");
        let read = args!["cat", original];
        w.bare(read.clone()).run().ok().prints("hunter2");
        w.launch(args![], read).run().omits("hunter2");
    }
}
