//! Saved logins: the placeholder login, and the refresh outside.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use super::lab::*;
use crate::audit::records;
use crate::support::*;

const EXPIRED: u64 = 1;
const VALID: u64 = 4_000_000_000_000;
/// Long enough for a refresh that is not held back to show.
const MOMENT: Duration = Duration::from_millis(300);

/// Each refresh token works once, and only the newest access token is accepted.
#[derive(Clone)]
struct Vendor {
    mock: Mock,
    refreshes: Arc<Mutex<u32>>,
    /// Whoever holds this keeps the reply to a refresh back.
    gate: Arc<Mutex<()>>,
}

impl Vendor {
    fn start() -> Self {
        let (refreshes, gate) = (Arc::new(Mutex::new(0)), Arc::new(Mutex::new(())));
        let (count, passage) = (refreshes.clone(), gate.clone());
        let mock = Mock::answering(move |request, connection| {
            let mut number = count.lock().unwrap();
            if request.contains(&bearer(&format!("real-access-{number}"))) {
                return reply(connection, "200 OK", "ok");
            } else if !request.contains(&format!("\"real-refresh-{number}\"")) {
                return reply(connection, "401 No", "");
            }
            *number += 1;
            let tokens = json!({
                "access_token": format!("real-access-{number}"),
                "refresh_token": format!("real-refresh-{number}"),
                "expires_in": 3600,
            });
            drop(number);
            drop(passage.lock());
            reply(connection, "200 OK", &tokens.to_string());
        });
        Self {
            mock,
            refreshes,
            gate,
        }
    }

    fn refreshes(&self) -> u32 {
        *self.refreshes.lock().unwrap()
    }

    /// Logs the user in to claude, with the present tokens.
    fn log_in(&self, w: &World, expiry: u64) -> PathBuf {
        claude_login(w, self.refreshes(), expiry)
    }
}

fn claude_login(w: &World, number: u32, expiry: u64) -> PathBuf {
    let login = json!({
        "claudeAiOauth": {
            "accessToken": format!("real-access-{number}"),
            "refreshToken": format!("real-refresh-{number}"),
            "expiresAt": expiry,
            "subscriptionType": "max",
        },
        "mcpOAuth": {"server": {"accessToken": "real-mcp-token"}},
    });
    let draft = w.file("home/me/.claude/draft", login.to_string());
    let path = draft.with_file_name(".credentials.json");
    fs::rename(draft, &path).unwrap();
    path
}

fn json_in(path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A launch with claude's state, whose requests carry the token that claude would find.
struct Claude {
    session: Session,
    token: String,
}

impl Claude {
    fn start(w: &World, options: Args) -> Self {
        let session = Session::start(w, [args!["-p", "claude"], options].concat(), &[]);
        let login =
            json_in(session.env["CLAUDE_SECURESTORAGE_CONFIG_DIR"].clone() + "/.credentials.json");
        let token = login["claudeAiOauth"]["accessToken"]
            .as_str()
            .unwrap()
            .to_owned();
        Self { session, token }
    }

    fn ask(&self) -> String {
        self.session.ask(
            "api.anthropic.com",
            "POST /v1/messages",
            &bearer(&self.token),
        )
    }
}

#[test]
fn the_real_login_is_unreadable_and_the_real_home_takes_only_conversations() {
    for w in World::three_hosts() {
        let claude = claude_login(&w, 0, VALID);
        let tokens = json!({"id_token": "e30.e30.real-signature", "access_token": "real-access", "refresh_token": "real-refresh", "account_id": "mine"});
        let codex = w.file(
            "home/me/.codex/auth.json",
            format!("\u{feff}{:#}", json!({"tokens": tokens})),
        );
        w.file("home/me/.codex/auth.json.work", "real-other-account");
        for (agent, login, conversations) in
            [("claude", claude, "projects"), ("codex", codex, "sessions")]
        {
            let home = login.parent().unwrap();
            let instructions = w.file(home.join("NOTES.md"), "mine");
            let outside = args!["--credentials", "outside", "-p", agent];
            w.denies(outside.clone(), args!["read", login]);
            w.keeps(outside.clone(), login.with_file_name("new.sh"));
            w.keeps(outside.clone(), &instructions);
            w.allows(
                outside.clone(),
                args![
                    "read",
                    instructions,
                    then(),
                    "mkdir",
                    home.join(conversations).join("a")
                ],
            );

            let search = search_everything(&w);
            w.sh(args!["-p", agent], &search)
                .stdin("real-")
                .run()
                .prints(&login);
            assert_eq!(w.sh(outside, &search).stdin("real-").run().ok().stdout, "");
        }
    }
}

#[test]
fn the_placeholder_login_has_what_the_agent_needs_and_goes_with_the_real_one() {
    let w = World::plain();
    let login = claude_login(&w, 0, EXPIRED);
    let show = || {
        w.sh(
            args!["--credentials", "outside", "-p", "claude"],
            "cat $CLAUDE_CONFIG_DIR/.credentials.json",
        )
        .run()
    };
    let first = show().ok().says("goes without `mcpOAuth`").json();
    assert_eq!(first["claudeAiOauth"]["subscriptionType"], "max");
    assert!(first["claudeAiOauth"]["refreshToken"].is_null());
    assert_ne!(first, show().json());

    // A login that was made inside an earlier launch is kept outside too.
    let inside = "cat >$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json";
    let text = w.read(&login);
    fs::remove_file(login).unwrap();
    show().fails();
    w.sh(args!["-p", "claude"], inside).stdin(text).run().ok();
    show().ok().prints(MARK);
    let search = w.sh(
        args!["--credentials", "outside", "-p", "claude"],
        &search_everything(&w),
    );
    assert_eq!(search.stdin("real-").run().ok().stdout, "");
}

#[test]
fn a_login_that_a_command_has_made_a_link_is_not_followed() {
    let w = World::plain();
    let other = w.file(
        "other/login.json",
        r#"{"claudeAiOauth": {"accessToken": "of-another-account"}}"#,
    );
    w.sh(
        args!["-p", "claude"],
        &format!("ln -s {other:?} $CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json"),
    )
    .run()
    .ok();
    w.launch(
        args!["--credentials", "outside", "-p", "claude"],
        args!["true"],
    )
    .run()
    .refused(&["planted"]);
}

#[test]
fn an_expired_login_is_refreshed_outside_and_saved_whole() {
    in_own_network(|| {
        let vendor = Vendor::start();
        for w in World::three_hosts().map(with_mock) {
            for network in [args![], args!["-p", "offline-tools"]] {
                let login = vendor.log_in(&w, EXPIRED);
                let log = w.path(format!("audit-{}", vendor.refreshes()));
                let claude = Claude::start(&w, [args!["--audit-log", log], network].concat());
                let before = (
                    vendor.refreshes(),
                    Vec::from_iter(w.snapshot("home/me/.claude").into_keys()),
                );
                has(&claude.ask(), &["200 OK"]);
                has(&claude.ask(), &["200 OK"]);

                let number = before.0 + 1;
                assert_eq!(vendor.refreshes(), number);
                has(
                    &vendor.mock.take(),
                    &[
                        "POST /v1/oauth/token",
                        "host: platform.claude.com\r\n",
                        "client_id",
                    ],
                );
                let saved = json_in(&login);
                assert_eq!(
                    saved["claudeAiOauth"]["refreshToken"],
                    format!("real-refresh-{number}")
                );
                assert_eq!(saved["mcpOAuth"]["server"]["accessToken"], "real-mcp-token");
                assert_eq!(
                    login.metadata().unwrap().permissions().mode() & 0o777,
                    0o600
                );
                assert_eq!(
                    Vec::from_iter(w.snapshot("home/me/.claude").into_keys()),
                    before.1
                );
                assert!(!w.home.join(".claude.lock").exists());
                assert_eq!(
                    records(&w, &log)
                        .iter()
                        .filter(|line| line["refreshed"] == true)
                        .count(),
                    1
                );
                lacks(&w.read(&log), "real-");
            }
        }
    });
}

#[test]
fn launches_at_once_refresh_once_and_accept_each_others_placeholders() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        vendor.log_in(&w, EXPIRED);
        let mut launches = Vec::from_iter((0..6).map(|_| Claude::start(&w, args![])));
        // The first agent has read its stand-in home only after the last launch had written it.
        launches[0].token = launches[5].token.clone();
        thread::scope(|scope| {
            for claude in &launches {
                scope.spawn(|| has(&claude.ask(), &["200 OK"]));
            }
        });
        assert_eq!(vendor.mock.take().matches("grant_type").count(), 1);

        launches[0].token = format!("sk-ant-oat01-made-up_{MARK}");
        has(&launches[0].ask(), &["401"]);
    });
}

#[test]
fn a_refresh_waits_for_the_agents_own_lock_and_takes_its_result() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        for lock in [
            ".claude/.oauth_refresh.lock",
            ".claude.lock",
            ".claude/.storage-write.lock",
        ] {
            vendor.log_in(&w, EXPIRED);
            let claude = Claude::start(&w, args![]);
            let lock = w.dir(w.home.join(lock));
            thread::scope(|scope| {
                scope.spawn(|| has(&claude.ask(), &["200 OK"]));
                thread::sleep(MOMENT);
                // An unconfined claude refreshes meanwhile.
                *vendor.refreshes.lock().unwrap() += 1;
                vendor.log_in(&w, VALID);
                fs::remove_dir(&lock).unwrap();
            });
            lacks(&vendor.mock.take(), "grant_type");
        }

        // A lock whose holder has died is taken over.
        vendor.log_in(&w, EXPIRED);
        let stale = w.dir("home/me/.claude/.oauth_refresh.lock");
        File::open(&stale)
            .unwrap()
            .set_modified(UNIX_EPOCH)
            .unwrap();
        has(&Claude::start(&w, args![]).ask(), &["200 OK"]);
        assert!(!stale.exists());
    });
}

#[test]
fn a_refresh_is_saved_although_the_command_and_its_helpers_are_told_to_end() {
    in_own_network(|| {
        let vendor = Vendor::start();
        for w in World::three_hosts()
            .needing(Need::User(User::Plain))
            .map(with_mock)
        {
            let login = vendor.log_in(&w, EXPIRED);
            let before = vendor.refreshes();
            let claude = Claude::start(&w, args![]);
            let gate = vendor.gate.lock().unwrap();
            let request = format!(
                "GET / HTTP/1.1\r\nHost: api.anthropic.com\r\n{}\r\n",
                bearer(&claude.token)
            );
            let mut connection = claude.session.connect("api.anthropic.com");
            send(&mut connection, &request);
            wait_until("the token is spent", || vendor.refreshes() > before);
            assert!(w.home.join(".claude/.oauth_refresh.lock").is_dir());

            drop(claude);
            for helper in w.helpers() {
                let _ = kill(helper, Signal::SIGTERM);
            }
            wait_until("only the keeper is left", || w.helpers().len() == 1);
            drop(gate);
            wait_until("the keeper has ended", || w.helpers().is_empty());
            has(&w.read(login), &[&format!("real-refresh-{}", before + 1)]);
            assert!(!w.home.join(".claude/.oauth_refresh.lock").exists());
        }
    });
}

#[test]
fn a_new_login_during_a_refresh_is_not_overwritten() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        let login = vendor.log_in(&w, EXPIRED);
        let claude = Claude::start(&w, args![]);
        let gate = vendor.gate.lock().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| has(&claude.ask(), &["200 OK"]));
            wait_until("the token is spent", || vendor.refreshes() == 1);
            *vendor.refreshes.lock().unwrap() = 7;
            vendor.log_in(&w, VALID);
            drop(gate);
        });
        has(&w.read(login), &["real-refresh-7"]);
    });
}

#[test]
fn a_rejected_token_is_refreshed_once_and_a_failure_changes_nothing() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        let login = vendor.log_in(&w, VALID);
        w.file(&login, w.read(&login).replace("real-access-0", "revoked"));
        let claude = Claude::start(&w, args![]);
        // Another launch's keeper may have just saved this token.
        has(&claude.ask(), &["401"]);
        File::open(&login)
            .unwrap()
            .set_modified(UNIX_EPOCH)
            .unwrap();
        has(&claude.ask(), &["503", "send the request again"]);
        has(&claude.ask(), &["200 OK"]);

        // The login is revoked altogether.
        *vendor.refreshes.lock().unwrap() = 9;
        vendor.mock.take();
        has(&claude.ask(), &["401"]);
        lacks(&vendor.mock.take(), "grant_type");
        let before = w.read(claude_login(&w, 1, EXPIRED));
        let claude = Claude::start(&w, args![]);
        has(&claude.ask(), &["502", "log in again"]);
        assert_eq!(w.read(&login), before);

        fs::remove_file(login).unwrap();
        has(&claude.ask(), &["502", "No such file"]);
    });
}

#[test]
fn a_token_is_not_spent_if_its_successor_could_not_be_saved() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        vendor.log_in(&w, EXPIRED);
        let claude = Claude::start(&w, args![]);
        for helper in w.helpers() {
            w.bare(args!["prlimit", "--fsize=100", format!("--pid={helper}")])
                .run()
                .ok();
        }
        has(&claude.ask(), &["502", "could not have been saved"]);
        assert_eq!(vendor.mock.take(), "");
    });
}

#[test]
fn a_codex_login_expires_by_its_own_claim_and_is_saved_under_codexs_locks() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        let expired = format!("e30.{}.real", URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
        let tokens = json!({"access_token": expired, "refresh_token": "real-refresh-0", "account_id": "mine"});
        let login = w.file(
            "home/me/.codex/auth.json",
            json!({"tokens": tokens}).to_string(),
        );
        w.file(
            "home/me/.codex/config.toml",
            "chatgpt_base_url = 'https://api.test'",
        );
        let lock = File::open(w.file("home/me/.codex/auth.json.lock", "")).unwrap();

        let session = Session::start(&w, args!["-p", "codex"], &[]);
        let stand_in = json_in(session.env["CODEX_HOME"].clone() + "/auth.json");
        assert_eq!(stand_in["tokens"]["account_id"], "mine");
        let header = bearer(stand_in["tokens"]["access_token"].as_str().unwrap());
        let gate = vendor.gate.lock().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| has(&session.ask("api.test", "GET /", &header), &["200 OK"]));
            wait_until("the token is spent", || vendor.refreshes() == 1);
            // Codex would give up on its own save if this were held while the server is asked.
            lock.try_lock().unwrap();
            drop(gate);
            thread::sleep(MOMENT);
            has(&w.read(&login), &["real-refresh-0"]);
            lock.unlock().unwrap();
        });
        has(&w.read(&login), &["real-refresh-1", "last_refresh", "mine"]);
    });
}

#[test]
fn a_login_that_is_mounted_by_itself_is_not_refreshed() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        let login = vendor.log_in(&w, EXPIRED);
        let inside = "token=$(grep -o '[^\"]*placeholder' $CLAUDE_CONFIG_DIR/.credentials.json)
                      curl -sS -H \"Authorization: Bearer $token\" https://api.anthropic.com";
        w.sh(args!["--credentials", "outside", "-p", "claude"], inside)
            .bind(&login, &login)
            .run()
            .prints("mount its directory");
        assert_eq!(vendor.mock.take(), "");
    });
}

#[test]
fn a_command_cannot_hold_a_lock_that_a_refresh_needs() {
    let w = World::plain();
    w.file(
        "home/me/.codex/auth.json",
        r#"{"tokens": {"access_token": "real"}}"#,
    );
    for name in ["auth.lock", "auth.json.lock"] {
        let lock = w.file(w.home.join(".codex").join(name), "");
        w.denies(
            args!["--credentials", "outside", "-p", "codex"],
            args!["read", lock],
        );
    }
}

#[test]
fn a_save_that_fails_is_tried_again_while_the_locks_stay_held() {
    in_own_network(|| {
        let vendor = Vendor::start();
        let w = with_mock(World::plain());
        let login = vendor.log_in(&w, EXPIRED);
        let (claude, text) = (Claude::start(&w, args![]), w.read(&login));
        let gate = vendor.gate.lock().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| claude.ask());
            wait_until("the token is spent", || vendor.refreshes() == 1);
            w.file(&login, "{");
            drop(gate);
        });
        assert!(w.home.join(".claude/.oauth_refresh.lock").is_dir());
        w.file(&login, text);
        wait_until("it is saved", || w.read(&login).contains("real-refresh-1"));
    });
}

#[test]
fn a_provider_with_its_own_key_gets_neither_codexs_login_nor_another_key() {
    let w = World::plain();
    w.file(
        "home/me/.codex/auth.json",
        r#"{"tokens": {"access_token": "real-access"}}"#,
    );
    let with_host = |setting: &str| {
        let provider = "model_provider = 'a'\n[model_providers.a]\nbase_url = 'https://third.test'";
        w.file(
            "home/me/.codex/config.toml",
            format!("{provider}\n{setting}"),
        );
        let plan = w.inbounds(args![
            "plan",
            "--json",
            "--credentials",
            "outside",
            "-p",
            "codex"
        ]);
        let plan = plan.env("OPENAI_API_KEY", KEY).run().ok().json();
        let all = plan["credentials"].as_array().unwrap().iter();
        all.filter(|each| each["hosts"].to_string().contains("third.test"))
            .count()
    };
    assert_eq!(with_host(""), 2);
    assert_eq!(with_host("env_key = 'OPENAI_API_KEY'"), 1);
    assert_eq!(with_host("env_key = 'THIRD_KEY'"), 0);
}

#[test]
fn what_is_no_login_stops_no_launch_and_no_notice_suggests_granting_a_real_one() {
    let w = World::plain();
    let outside = || {
        w.launch(
            args!["--credentials", "outside", "-p", "claude"],
            args!["true"],
        )
        .run()
    };
    let junk = "echo junk >$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json";
    w.sh(args!["-p", "claude"], junk).run().ok();
    outside().ok().says("is left out");

    let only_servers = r#"{"mcpOAuth": {"a": {"accessToken": "real-mcp-token"}}}"#;
    w.file("home/me/.claude/.credentials.json", only_servers);
    outside().ok().says("goes without `mcpOAuth`");

    let w = World::plain();
    claude_login(&w, 0, VALID);
    let kept = w.dir("home/me/dotfiles").join("claude");
    fs::rename(w.home.join(".claude"), &kept).unwrap();
    std::os::unix::fs::symlink(kept, w.home.join(".claude")).unwrap();
    let launch = w.launch(
        args!["--credentials", "outside", "-p", "claude"],
        args!["true"],
    );
    launch.run().ok().omits("--read");
}
