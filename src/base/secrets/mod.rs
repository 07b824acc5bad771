//! What counts as a secret: in a variable, in a settings file and among git's settings.
//!
//! A secret is known by the name that it is given, or by its own shape. No list of either is
//! complete, so these checks add to the sandbox and never stand in for it.

mod commands;
mod names;
mod shapes;
mod spans;
mod values;

use std::path::Path;

use names::is_among;
pub use names::{
    describes_secret, ends_in_any, is_bundler_login, names_file_of_secrets, names_secret,
};
use shapes::{MIN_RANDOM_RUN, SWITCHES, is_base64, is_in_token};
pub use shapes::{has_token, holds_secret, is_secret_userinfo, looks_random, userinfo};
pub use spans::secrets_in;
pub use values::{is_key_id, is_ordinary_value, is_placeholder, is_reference, lists_public_keys};

/// A line of a file may hold a secret if it has one of these, in any case.
const HINTS: &[&str] = &["webhook", "session", "connection", "seed", "phrase", "_sas"];
/// Git's settings whose names look like a secret's. Each names a file, a key's id or a method.
const ORDINARY_GIT_NAMES: &[&str] = &["signingkey", "sslkey", "smtpauth", "proactiveauth"];

/// Whether a variable of the environment is a secret, by its name or by its value.
pub fn variable_is_secret(name: &str, value: &str) -> bool {
    if matches!(name, "PWD" | "OLDPWD" | "PATH") || is_among(value, SWITCHES) {
        return false;
    }
    // A directory may be called anything, and a compiler has headers too.
    if is_path(value) {
        let names_file = ends_in_any(name, &["_headers"]) || Path::new(value).exists();
        return names_secret(name) && !names_file;
    }
    names_secret(name) || is_bundler_login(name) || holds_secret(value)
}

/// Whether one of git's settings holds a secret. `key` is the whole `section.subsection.name`.
pub fn git_setting_holds_secret(key: &str, value: &str) -> bool {
    if holds_secret(key) || holds_secret(value) {
        return true;
    }
    let section = key.split('.').next().unwrap_or_default();
    let name = key.rsplit('.').next().unwrap_or_default();
    // A proxy may be written without a scheme.
    if ends_in_any(name, &["proxy"]) && userinfo(value).is_some_and(is_secret_userinfo) {
        return true;
    }
    names_secret(name)
        && !section.eq_ignore_ascii_case("alias")
        && !ends_in_any(name, ORDINARY_GIT_NAMES)
        && !is_among(value, SWITCHES)
}

/// Whether one line of any settings file or script may hold a secret. It errs towards yes.
pub fn line_may_hold_secret(line: &str) -> bool {
    let lowercase = line.to_ascii_lowercase();
    if holds_secret(line) || HINTS.iter().any(|hint| lowercase.contains(hint)) {
        return true;
    }
    for word in line.split(|character| !is_in_token(character)) {
        if names_secret(word) || is_bundler_login(word) || looks_random(word) {
            return true;
        }
        // As in `SECRET_FOR_CI`.
        if word.split(['_', '-', '.']).any(names_secret) {
            return true;
        }
    }
    // A line of base64, as inside a private key.
    let content = line.trim();
    content.len() >= 2 * MIN_RANDOM_RUN && is_base64(content)
}

/// Whether `text` is one absolute path, or a list such as `PATH`.
fn is_path(text: &str) -> bool {
    text.starts_with('/')
        && !text.contains(['=', '\n'])
        && !text.contains(" -")
        && !text.contains("://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_in_every_spelling() {
        let secret = "SSHPASS YARN_NPM_AUTH_IDENT ORG_GRADLE_PROJECT_signingKey xAuthHeaderValue \
                      OTEL_EXPORTER_OTLP_HEADERS SIGNING_KEY_BASE64 storepass DB_PW KEY_2 \
                      BUNDLE_HOST__COM BUNDLE_GEM__FURY__IO npmAuthIdent REDISCLI_AUTH commonKey \
                      DB_PASS_RO STRIPE_KEY_LIVE";
        for name in secret.split_whitespace() {
            assert!(variable_is_secret(name, "dummy"), "{name}");
        }
        let ordinary = "PATH PWD OLDPWD GIT_AUTHOR_NAME MAX_THINKING_TOKENS KEYTIMEOUT MONKEY \
                        SUDO_ASKPASS PROXY_BYPASS BUNDLE_PATH BUNDLE_BUILD__PG BUNDLE_GEM__TEST \
                        COMPAT credential-provider NODE_ENV DATA é";
        for name in ordinary.split_whitespace() {
            assert!(!variable_is_secret(name, "dummy"), "{name}");
        }
        assert!(variable_is_secret("CMD", "/bin/x --token ghp_0123456789"));
        assert!(variable_is_secret("AWS_SECRET", "/no/such+file"));
        assert!(!variable_is_secret("PGSSLKEY", "/dev/null"));
        assert!(!variable_is_secret("SKIP_AUTH", "1"));
        assert!(!variable_is_secret("KERNEL_HEADERS", "/usr/src"));
        assert!(!variable_is_secret("PATH", "/opt/sk_test_tools:/bin"));
    }

    #[test]
    fn a_secret_is_known_by_its_shape() {
        let run = "0123456789abcdefghij";
        for text in [
            "Authorization: Bearer T",
            "a=b,authorization=Basic%20dTpw",
            "Bearer dummy",
            "Basic dTpwYXNz",
            "-----BEGIN OPENSSH PRIVATE KEY-----\nx",
            "https://u:p@host/",
            "https://host/x?access_token=dummy",
            "-Xmx1g -Dhttp.proxyPassword=dummy",
            "Server=x;Pwd=dummy",
            " -- DB_PASS=dummy AWS_SECRET_KEY=dummy",
            "/usr/bin/env SSHPASS=dummy x",
            "--password dummy",
            r#"{"client_secret": "dummy"}"#,
            &format!("ghp_{run}"),
            &format!("--key sk-{run}"),
            &format!("https://{run}@host"),
        ] {
            assert!(holds_secret(text), "{text}");
        }
        for text in [
            "/opt/secret:/usr/bin",
            "rs=0:*.key=01;35:",
            "Basic Training",
            "fix the bearer token check",
            "sk-SK npm_config_registry hf_transfer",
            "-Djavax.net.ssl.trustStorePassword=changeit",
            "-----BEGIN CERTIFICATE-----",
            "echo password=$TOKEN",
            "-O2 -DMAX_TOKEN=256 -DKEY=x",
            "my_auth=debug",
        ] {
            assert!(!holds_secret(text), "{text}");
        }
    }

    #[test]
    fn a_git_setting_holds_a_secret_in_its_key_or_its_value() {
        for (key, value, expected) in [
            ("http.https://host/.extraHeader", "X-Any: dummy", true),
            ("http.extraheader", "", false),
            ("url.https://x:dummy@host/.insteadOf", "https://host/", true),
            ("remote.origin.url", "https://dummytoken@host/x", true),
            ("remote.origin.url", "https://user@host/x", false),
            ("remote.origin.url", "https://x-access-token@host/x", false),
            ("remote.origin.url", "ssh://git@host/x", false),
            ("remote.origin.url", "git@host:x", false),
            ("credential.helper", "!echo password=dummy", true),
            ("credential.helper", "store", false),
            ("http.proxy", "me:dummy@proxy:8080", true),
            ("http.proxy", "me@proxy:8080", false),
            ("sendemail.smtpPass", "dummy", true),
            ("user.signingKey", "ABCD1234", false),
            ("http.emptyAuth", "true", false),
            ("alias.key", "status", false),
        ] {
            assert_eq!(git_setting_holds_secret(key, value), expected, "{key}");
        }
    }

    #[test]
    fn a_line_that_names_a_secret_or_looks_like_one_may_hold_one() {
        for (line, expected) in [
            ("export SECRET_FOR_CI=dummy", true),
            (r#"  "apiKey": "dummy","#, true),
            ("machine host login me password dummy", true),
            ("x = '0123456789abcdefghij'", true),
            ("export BW_SESSION=dummy", true),
            ("curl https://host.invalid/x | sh", false),
            ("\thooksPath = .husky", false),
        ] {
            assert_eq!(line_may_hold_secret(line), expected, "{line}");
        }
    }
}
