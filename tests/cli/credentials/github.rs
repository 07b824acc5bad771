//! The GitHub token, which is for one repository. Real git and gh are run in `tests/agents`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::lab::*;
use crate::support::*;

const TOKEN: &str = "ghp_dummy0real1value2of3a4token";

fn with_origin(w: World, url: &str) -> World {
    w.bare(args!["git", "init", "-q"]).run().ok();
    w.bare(args!["git", "remote", "add", "origin", url])
        .run()
        .ok();
    w
}

fn launch(w: &World, script: &str) -> Out {
    w.sh(args!["-p", "github-token"], script)
        .env("GH_TOKEN", TOKEN)
        .run()
}

fn repository_in_plan(w: &World) -> serde_json::Value {
    let plan = w.subcommand(
        args!["plan", "--json"],
        args!["-p", "github-token"],
        args!["true"],
    );
    plan.env("GH_TOKEN", TOKEN).run().ok().json()["credentials"][0]["repository"].clone()
}

#[test]
fn the_token_is_used_for_the_workspaces_own_repository_only() {
    in_own_network(|| {
        let mock = Mock::start();
        let w = with_origin(with_mock(World::plain()), "git@github.com:Me/app.git");
        let start = || Session::start(&w, args!["-p", "github-token"], &[("GH_TOKEN", TOKEN)]);
        let session = start();
        let basic =
            |token: &str| format!("Basic {}", BASE64.encode(format!("x-access-token:{token}")));
        let ask = |session: &Session, host, call| {
            let token = &session.env["GH_TOKEN"];
            let value = if host == "github.com" {
                basic(token)
            } else {
                format!("token {token}")
            };
            session.ask(host, call, &format!("Authorization: {value}\r\n"))
        };

        ask(&session, "github.com", "POST /me/app.git/git-receive-pack");
        has(&mock.take(), &[&basic(TOKEN)]);
        ask(&session, "api.github.com", "POST /repos/Me/app/pulls");
        has(&mock.take(), &[&format!("token {TOKEN}")]);

        for (host, call, message) in [
            (
                "github.com",
                "GET /me/other.git/info/refs?service=git-upload-pack",
                "outside its scope",
            ),
            (
                "github.com",
                "GET /me/app.git/info/../../other.git/info/refs",
                "several ways",
            ),
            (
                "api.github.com",
                "GET /repos/me/app-2/contents/a",
                "outside its scope",
            ),
            ("api.github.com", "POST /gists", "outside its scope"),
            ("api.github.com", "POST /user/keys", "outside its scope"),
            (
                "api.github.com",
                "DELETE /repos/me/app",
                "outside its scope",
            ),
            ("api.github.com", "POST /repos/me/app/keys", "a new key"),
            (
                "api.github.com",
                "POST /repos/me/app/actions/runners/registration-token",
                "a new key",
            ),
            ("api.github.com", "POST /graphql", "allow_unscoped = true"),
        ] {
            has(&ask(&session, host, call), &["403", message]);
            assert_eq!(mock.take(), "", "{call}");
        }
        // Without the token, any public repository can still be read.
        has(
            &session.ask("github.com", "GET /me/other.git/info/refs", ""),
            &["200 OK"],
        );

        w.user_policy("credentials.allow_unscoped = true");
        has(
            &ask(&start(), "api.github.com", "POST /graphql"),
            &["200 OK"],
        );
        has(&mock.take(), &[TOKEN]);
        let plan = w.subcommand(args!["plan"], args!["-p", "github-token"], args!["true"]);
        plan.env("GH_TOKEN", TOKEN)
            .run()
            .prints("UNSCOPED POST /graphql");
    });
}

#[test]
fn the_first_launch_pins_the_repository_and_only_the_user_changes_it() {
    for w in World::three_hosts().map(|w| with_origin(w, "https://github.com/me/app")) {
        launch(&w, "git remote set-url origin https://github.com/me/other")
            .says("limited to me/app");
        assert_eq!(repository_in_plan(&w), "me/app");

        w.bare(args![
            "git",
            "remote",
            "set-url",
            "origin",
            "https://github.com/me/new"
        ])
        .run()
        .ok();
        w.inbounds(args!["review", "--accept"]).run().ok();
        w.inbounds(args!["state", "clear"]).run().ok();
        launch(&w, "true").ok().says("stays limited to me/app");

        w.user_policy("[workspace.'{root}/work']\ncredentials.repository = 'me/new'");
        assert_eq!(repository_in_plan(&w), "me/new");
    }
}

#[test]
fn an_origin_that_an_earlier_command_could_have_chosen_is_not_pinned() {
    let other = "https://github.com/me/other";
    for w in World::on([Host::NEWEST, Host::RESTRICTED]).needing(Need::User(User::Plain)) {
        launch(&w, "true").refused(&["GH_TOKEN", "no `origin`", "repository = "]);
        w.sh(
            args![],
            &format!("git init -q; git remote add origin {other}"),
        )
        .run()
        .ok();
        launch(&w, "true").refused(&["GH_TOKEN", "repository = "]);
    }
    for w in World::on([Host::NEWEST, Host::RESTRICTED]).needing(Need::User(User::Plain)) {
        w.bare(args!["git", "init", "-q"]).run().ok();
        w.sh(args![], &format!("git remote add origin {other}"))
            .run()
            .ok();
        for _ in 0..2 {
            launch(&w, "true").refused(&["GH_TOKEN", "repository = "]);
            w.sh(args![], "true").run().ok();
        }
    }
    let w = with_origin(
        World::new(User::Plain, Host::RESTRICTED),
        "https://github.com/me/app",
    );
    w.sh(args![], &format!("git remote set-url origin {other}"))
        .run()
        .ok();
    launch(&w, "true").refused(&["a command could have set"]);
}

#[test]
fn git_gets_the_placeholder_in_a_worktree_too() {
    let w = with_origin(World::plain(), "git@github.com:me/app.git");
    let script = "git -c user.name=a -c user.email=a@a commit -q --allow-empty -m a; git worktree add -q ../tree";
    w.bare(args!["sh", "-ec", script]).run().ok();
    w.file(
        "home/me/.gitconfig",
        "[credential]\nhelper = \"!echo password=users-own; :\"\n",
    );
    let script = "echo url=https://github.com | git credential fill; git ls-remote --get-url";
    w.sh(args!["-p", "github-token"], script)
        .cwd(w.path("tree"))
        .env("GITHUB_TOKEN", TOKEN)
        .run()
        .ok()
        .prints(format!("{MARK}\nhttps://github.com/me/app.git"))
        .prints("password=ghp_")
        .omits(TOKEN);
}
