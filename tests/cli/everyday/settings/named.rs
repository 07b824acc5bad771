//! Files that a setting or a variable names.

use super::*;

const PRIVATE_KEY: &str = "-----BEGIN PRIVATE KEY-----\nDUMMY\n-----END PRIVATE KEY-----\n";
const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nPUBLIC\n-----END CERTIFICATE-----\n";

#[test]
fn a_file_that_a_setting_names_is_readable() {
    for w in hosts() {
        let mut script = "cat".to_owned();
        for (number, (file, text)) in [
            (".npmrc", "\u{feff}cafile = FILE\r\n"),
            (".config/pip/pip.conf", "[global]\ncert = FILE\n"),
            (".cargo/config.toml", "[http]\ncainfo = \"FILE\" # ours\n"),
            (".curlrc", "cacert \"FILE\"\n"),
            (
                ".gitconfig",
                "[http \"https://a.invalid\"]\nsslCAInfo = FILE\n",
            ),
        ]
        .into_iter()
        .enumerate()
        {
            let named = w.file(w.in_home(&format!("my certs/{number}.pem")), CERTIFICATE);
            w.file(
                w.in_home(file),
                text.replace("FILE", named.to_str().unwrap()),
            );
            script += &format!(" {named:?}");
        }
        w.inside(&script).run().ok().prints(CERTIFICATE.repeat(5));
        w.denies(
            args![],
            args!["read", w.file(w.in_home("my certs/key"), "x")],
        );
    }
}

#[test]
fn a_file_that_a_kept_variable_names_is_readable() {
    for w in hosts() {
        let preload = w.file(w.in_home("pre.js"), "require('./more')\n");
        w.file(w.in_home("more.js"), "more\n");
        let event = w.file("other/event.json", "event\n");
        let launch = |options| {
            w.sh(options, "cat ~/pre.js ~/more.js ../other/event.json")
                .env(
                    "NODE_OPTIONS",
                    format!("--no-warnings --require {}", preload.display()),
                )
                .env("GITHUB_EVENT_PATH", &event)
                .run()
        };
        launch(args![]).ok().prints("more\nevent\n");
        let dropping = w.policy("drop.toml", "env.drop = ['NODE_OPTIONS', 'GITHUB_*']");
        assert_eq!(launch(args!["-p", dropping]).fails().stdout, "");
    }
}

#[test]
fn a_named_file_loses_its_key_and_opens_no_credentials() {
    for w in hosts() {
        let bundle = w.file("other/both.pem", format!("{PRIVATE_KEY}{CERTIFICATE}"));
        let key = w.file(w.in_home(".ssh/id"), "DUMMY\n");
        w.file(w.in_home(".npmrc"), "cafile=~/.ssh/id\n");
        let script = r#"cat "$SSL_CERT_FILE" ../other/both.pem ~/.ssh/id"#;
        let launch = w.inside(script).env("SSL_CERT_FILE", &bundle);
        let launch = launch.env("BASH_ENV", &key).env("PYTHONPATH", &w.home);
        launch.run().fails().prints("PUBLIC").omits("DUMMY");
        w.outside(script)
            .env("SSL_CERT_FILE", &bundle)
            .run()
            .ok()
            .prints("DUMMY");
    }
}

#[test]
fn a_users_policy_can_describe_another_tool() {
    for w in hosts() {
        w.user_policy(
            "[[settings]]\nfiles = ['${ACME_RC:-~/.acmerc}']\nnames = ['theme']\nincludes = ['load']",
        );
        w.file(w.in_home(".acmerc"), "token = DUMMY\nload = more.rc\n");
        w.file(
            w.in_home("more.rc"),
            "password = DUMMY\ntheme = ~/dark.theme\n",
        );
        w.file(w.in_home("dark.theme"), "dark\n");
        let script = r#"cd; cat "$(sed -n 's/^load = //p' "${ACME_RC:-.acmerc}")" dark.theme"#;
        let out = w.inside(script).run().ok().omits("DUMMY");
        out.prints("theme = ~/dark.theme\ndark\n");
    }
}

#[test]
fn a_mistake_in_a_settings_table_is_refused_with_its_line() {
    let w = World::plain();
    for (table, word) in [
        ("above = ['../x']", ":3"),
        ("files = ['${A']", ":3"),
        ("name = ['x']", "`names`"),
        ("syntax = 'lisp'", "shell"),
    ] {
        w.user_policy(&format!("[[settings]]\n{table}"));
        w.inside("true").run().refused(&[word]);
    }
}

#[test]
fn ssh_follows_its_includes() {
    for w in hosts()
        .needing(Need::OwnMounts)
        .needing(Need::Program("ssh"))
    {
        w.passwd();
        w.file(w.in_home(".ssh/config"), "Include config.d/*\n");
        w.file(
            w.in_home(".ssh/config.d/work"),
            "Host short\n  HostName long.invalid\n",
        );
        w.file(w.in_home(".ssh/id_rsa"), "DUMMY");
        let socket = w.path("other/agent");
        let _agent = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        let launch = w.sh(
            args!["-p", "ssh-agent"],
            "ssh -G short; ! cat ~/.ssh/id_rsa",
        );
        let out = launch.env("SSH_AUTH_SOCK", socket).run().ok();
        out.prints("hostname long.invalid").omits("DUMMY");
    }
}

#[test]
fn ordinary_settings_are_not_taken_for_secrets() {
    for w in hosts() {
        let npmrc = "always-auth=true\n//npm.invalid/:_authToken=${NPM_TOKEN}\n";
        let mise = "[tools]\n1password = \"latest\"\n";
        let maven = "<settings><!-- your <password> --><offline>true</offline></settings>\n";
        w.file(w.in_home(".npmrc"), npmrc);
        w.file(w.in_home(".config/mise/config.toml"), mise);
        w.file(w.in_home(".m2/settings.xml"), maven);
        let script = r#"cd; cat .npmrc .config/mise/config.toml .m2/settings.xml
            echo "$DATABASE_URL [${NPM_TOKEN?}]""#;
        let url = "postgres://app@localhost/db";
        let launch = w.inside(script).env("DATABASE_URL", url);
        let out = launch.env("NPM_TOKEN", "DUMMY").run().ok();
        assert_eq!(out.stdout, format!("{npmrc}{mise}{maven}{url} []\n"));
    }
}

#[test]
fn a_named_directory_opens_no_more_than_the_setting_needs() {
    for w in hosts() {
        w.file(w.in_home("certs/ca.pem"), CERTIFICATE);
        w.link(w.in_home("certs/0a1b2c3d.0"), "ca.pem");
        w.file(w.in_home("certs/my.key"), PRIVATE_KEY);
        w.file(w.in_home("docs/diary"), "DUMMY");
        w.file(w.in_home("Downloads/statement"), "DUMMY");
        w.file(w.in_home(".npmrc"), "cafile=~/docs\n");
        w.file(
            w.in_home(".config/pip/pip.conf"),
            "find-links = ~/Downloads\n",
        );
        let script = "cd; cat certs/*.0 certs/my.key docs/diary Downloads/statement";
        let launch = w.inside(script).env("SSL_CERT_DIR", w.in_home("certs"));
        let out = launch.run().fails().prints("PUBLIC").omits("DUMMY");
        assert!(one_line(&out, &["Downloads stays closed", "--read"]));
        w.outside(script).run().ok().prints("DUMMY");
    }
}
