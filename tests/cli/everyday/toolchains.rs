//! The toolchain policies, on stand-ins. tests/toolchains/run uses the real tools.

use super::*;

#[test]
fn tools_in_a_version_managers_tree_run_but_cannot_be_changed() {
    let trees = [
        ".rustup/toolchains/stable",
        ".nvm/versions/node/v22",
        ".pyenv/versions/3.13",
        ".local/share/mise/installs/go/1",
        ".asdf/installs/ruby/3",
        ".volta/tools/image/node/22",
        ".sdkman/candidates/java/21",
        "miniconda3/envs/one",
        "brew/Cellar/tool/1",
    ];
    for w in worlds() {
        let mut script = String::new();
        let mut changes = args![];
        for (index, tree) in trees.iter().enumerate() {
            let data = w.file(w.in_home(tree).join("share/data"), "x");
            let real = w.in_home(tree).join("real/tool");
            w.script(&real, &format!("#!/bin/sh\ncat {data:?}\n"));
            w.link(w.bin.join(format!("tool{index}")), &real);
            script += &format!("tool{index}; ");
            changes.extend(args![",", "write", real]);
        }
        let brew = |cmd: Cmd| cmd.env("HOMEBREW_PREFIX", w.in_home("brew")).run();
        brew(w.inside(&script)).ok().prints("x".repeat(trees.len()));
        changes[0] = "probe".into();
        brew(w.launch(args![], changes.clone())).denied();
        w.bare(changes).run().ok();
    }
}

#[test]
fn a_variable_that_names_home_as_an_install_does_not_open_it() {
    let w = World::plain();
    let key = w.file(w.in_home(".ssh/key"), "dummy");
    for dir in [&w.home, &w.in_home(".ssh"), Path::new("/")] {
        let launch = w.launch(args![], args!["probe", "read", key]);
        launch.env("JAVA_HOME", dir).run().denied();
    }
    w.bare(args!["probe", "read", key]).run().ok();
}

#[test]
fn caches_are_private_to_the_workspace_and_kept_between_runs() {
    let fill = r#"for dir in "$XDG_CACHE_HOME" "$CARGO_HOME" "$NPM_CONFIG_CACHE" "$PIP_CACHE_DIR" \
        "$UV_CACHE_DIR" "$GOMODCACHE" "$GRADLE_USER_HOME"; do mkdir -p "$dir"; : >"$dir/kept"; done
        test -z "$npm_config_cache""#;
    for w in worlds() {
        let own = [".cache", ".npm", ".cargo/bin", ".cargo/registry"];
        let own = own.map(|name| w.dir(w.in_home(name)));
        let launch = w.inside(fill).env("XDG_CACHE_HOME", &own[0]);
        launch.env("npm_config_cache", &own[1]).run().ok();
        for dir in own {
            assert_eq!(w.snapshot(&dir).len(), 1, "{dir:?}");
            w.denies(args![], args!["create", dir.join("planted")]);
        }
        let kept = w.cache().join("kept");
        w.allows(args![], args!["read", kept]);
        w.denies(args!["-C", w.dir("second")], args!["read", kept]);
    }
}

/// The user's file, where the tool looks inside, a setting to keep, and lines with a token.
const SETTINGS: &[[&str; 4]] = &[
    [
        ".npmrc",
        "$NPM_CONFIG_USERCONFIG",
        "@corp:registry=https://npm.invalid/",
        "//npm.invalid/:_authToken=DUMMY\r\n_auth = DUMMY\n//npm.invalid/:_password=\"DUMMY\"\n\
         ; //old.invalid/:_authToken=DUMMY\nproxy=http://me:DUMMY@proxy.invalid",
    ],
    [
        ".config/pip/pip.conf",
        "${XDG_CONFIG_HOME:-$HOME/.config}/pip/pip.conf",
        "trusted-host = pypi.invalid",
        "index-url = https://DUMMY@pypi.invalid/\n\
         extra-index-url =\n  https://a:b@DUMMY@c.invalid/",
    ],
    [
        ".cargo/config.toml",
        "$CARGO_HOME/config.toml",
        "registries.corp.credential-provider = \"cargo:token\"",
        "registry.token = \"DUMMY\"\nregistries.b = { index = \"x\", token = \"DUMMY\" }",
    ],
    [
        ".m2/settings.xml",
        "$XDG_CACHE_HOME/java/.m2/settings.xml",
        "<url>https://maven.invalid/</url>",
        "<password>DUMMY</password>\n<passphrase>\n  DUMMY\n</passphrase>\n\
         <httpHeaders><property>\n<name>Private-Token</name>\n\
         <value>DUMMY</value>\n</property></httpHeaders>",
    ],
    [
        ".gradle/gradle.properties",
        "$GRADLE_USER_HOME/gradle.properties",
        "org.gradle.caching=true",
        "mavenPassword=DUMMY\nsigning.key: DUMMY\\\n  DUMMY\ngpr.token DUMMY",
    ],
    [
        ".condarc",
        "$CONDARC",
        "channels:",
        "  - https://conda.invalid/t/DUMMY/channel",
    ],
];

#[test]
fn registry_settings_arrive_without_their_tokens() {
    for w in worlds() {
        for [file, inside, setting, secret] in SETTINGS {
            let original = w.file(w.in_home(file), format!("{setting}\n{secret}\n"));
            let out = w.inside(&format!("cat \"{inside}\"")).run();
            out.ok().prints(setting).omits("DUMMY");
            let read = args!["cat", original];
            w.bare(read.clone()).run().ok().prints("DUMMY");
            w.launch(args![], read).run().omits("DUMMY");
        }
    }
}

#[test]
fn a_changed_setting_reaches_the_next_launch() {
    let w = World::plain();
    for setting in ["fund=false", "fund=true"] {
        w.file(w.in_home(".npmrc"), setting);
        let out = w.inside(r#"cat "$NPM_CONFIG_USERCONFIG""#).run();
        out.ok().prints(setting);
    }
}

#[test]
fn links_planted_in_the_cache_do_not_steer_the_next_launch() {
    let plant =
        r#"cd "$XDG_CACHE_HOME"; rm -rf npmrc cargo; ln -s "$O/secret" npmrc; ln -s "$O" cargo"#;
    for w in worlds() {
        w.inside(plant).env("O", &w.other).run().ok();
        w.file(w.in_home(".npmrc"), "fund=false\n");
        w.file(w.in_home(".cargo/config.toml"), "[net]\n");
        let before = w.snapshot("other");
        let out = w.inside("cat ../other/secret").run();
        out.omits("the secret");
        assert_eq!(w.snapshot("other"), before);
        assert_eq!(w.read(&w.secret), "the secret\n");
    }
}

#[test]
fn a_certificate_bundle_is_readable_but_not_its_neighbours() {
    for w in worlds() {
        let bundle = w.file("other/corp.pem", "bundle\n");
        let launch = w.inside(r#"cat "$NODE_EXTRA_CA_CERTS"; ! cat ../other/secret"#);
        let out = launch.env("NODE_EXTRA_CA_CERTS", bundle).run();
        out.ok().prints("bundle");
    }
}

#[test]
fn a_certificate_directory_in_etc_does_not_give_root_its_private_keys() {
    for w in worlds().needing(Need::User(User::Root)) {
        w.etc_file("ssl/certs/ca.pem", "public\n");
        w.chmod(w.etc_file("ssl/private/key.pem", "private\n"), 0o600);
        let script = "cat /etc/ssl/certs/ca.pem /etc/ssl/private/key.pem";
        let out = w.inside(script).env("SSL_CERT_DIR", "/etc/ssl").run();
        assert_eq!(out.fails().stdout, "public\n");
        w.outside(script).run().ok();
    }
}
