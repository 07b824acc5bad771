//! Taking the secrets out of settings files, URLs and lists of options.
//!
//! A text that holds no secret comes back unchanged, which is how callers tell.

mod entries;
pub mod git;
pub mod script;
pub mod shell;
mod urls;
mod xml;

use super::secrets::{holds_secret, variable_is_secret};
pub use urls::{has_login, without_userinfo};

/// `text` without the entries that set a credential, and without the credentials in its URLs.
///
/// It suits INI, TOML, Java properties, and simple YAML and XML.
pub fn scrub(text: &str) -> String {
    let text = urls::without_path_tokens(&without_userinfo(text));
    let text = script::without_private_keys(&text);
    if xml::is_xml(&text) {
        script::without_secrets(&xml::without_secret_elements(&text))
    } else {
        entries::without_secret_lines(&text)
    }
}

/// A list of options, such as Java's, without those that hold a secret.
pub fn without_secret_words(text: &str) -> String {
    // A quoted secret may go on in the next word.
    if text.contains(['"', '\'']) && holds_secret(text) {
        return String::new();
    }
    let mut words: Vec<_> = text.split(' ').collect();
    words.retain(|word| !holds_secret(word) && !assigns_secret_name(word));
    let kept = words.join(" ");
    if holds_secret(&kept) {
        String::new()
    } else {
        kept
    }
}

fn assigns_secret_name(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, value)| variable_is_secret(name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_stay_and_every_spelling_of_a_credential_goes() {
        let secrets = [
            "//r/:_authToken=s\n",
            "_auth = s\n",
            "x = { index = 'i', \"token\" = 's' }\n",
            "token = \"\"\"\ns\n\"\"\"\n",
            "npmAuthToken:\n  s\n",
            "\"//r/:_authToken\" \"s\"\n",
            "a.key:s\\\ns\n",
            "xAuthHeaderValue=s\n",
            "neutral=ghp_0123456789\n",
        ]
        .concat();
        let text = format!("@auth0:registry=https://u:s@r/t/s/x\n{secrets}init-author-name=me");
        let expected = "@auth0:registry=https://r/x\ninit-author-name=me";
        assert_eq!(scrub(&text), expected);
    }

    #[test]
    fn settings_without_a_credential_are_unchanged() {
        let text = "[registries.key]\r\nprovider = \"cargo:token\"\n\n\
                    index-url=https://r/token\n  https://r:1/a\n@auth:registry=r\n\
                    providers = [\n  \"cargo:token\",\n]\n";
        assert_eq!(scrub(text), text);
    }

    #[test]
    fn a_value_ends_where_the_indentation_returns_to_that_of_its_key() {
        let text = "r:\n  password:\n      s\n    s\n  url: u\n";
        assert_eq!(scrub(text), "r:\n  url: u\n");
        let text = "maven {\n  credentials {\n    s\n  }\n}\n";
        assert_eq!(scrub(text), "maven {\n}\n");
    }

    #[test]
    fn a_triple_quote_that_is_never_closed_takes_the_rest() {
        assert_eq!(scrub("a = 1\ntoken = '''\ns\nb = 2\n"), "a = 1\n");
    }

    #[test]
    fn xml_loses_whole_elements_and_stays_well_formed() {
        let text = "<s><id>a</id><password x='1'>\ns</password ><passphrase/></s>";
        assert_eq!(scrub(text), "<s><id>a</id><passphrase/></s>");
        assert_eq!(scrub("<s><password>s"), "<s>");
    }

    #[test]
    fn a_list_of_options_loses_only_those_with_a_secret() {
        let options = "-Xmx1g -Dhttp.proxyPassword=s -Dsigning.key=s -Da=b";
        assert_eq!(without_secret_words(options), "-Xmx1g -Da=b");
        assert_eq!(without_secret_words("-Xmx1g -Dpassword='a b'"), "");
        assert_eq!(without_secret_words("/a  b"), "/a  b");
    }

    #[test]
    fn urls_lose_their_credentials_and_nothing_else() {
        let text = "https://u:p@a/x@y https://token@b ssh://git@c ssh://u:p@d";
        let expected = "https://a/x@y https://b ssh://git@c ssh://d";
        assert_eq!(without_userinfo(text), expected);
    }

    #[test]
    fn an_ordinary_value_under_a_secrets_name_is_no_secret() {
        for text in [
            "always-auth=true\r\n",
            "npmAlwaysAuth: true # for the mirror\n",
            "[tools]\n1password = \"latest\"\npass = '1.7.4'\n",
            "[tools]\n1password = { version = \"2\" }\n",
            "//r/:_authToken=${NPM_TOKEN}\n",
            "npmAuthToken: \"${NPM_TOKEN:-}\"\n",
            "index-url = https://${USER}:${TOKEN}@r/\n",
            "username = me\nkeyfile=/x\n",
            "key = \"~/.ssh/id.pub\"\npassword =\n",
            "# To get a token: ask the team\n",
            "url = postgres://app@localhost/db\n",
            "<s><!-- your <password> --><id>a</id></s>",
            "<s><password>${env.PASSWORD}</password><username>me</username></s>",
        ] {
            assert_eq!(scrub(text), text);
        }
    }

    #[test]
    fn a_secret_is_found_beside_an_ordinary_value() {
        for text in [
            "token=${A:-DUMMY}\n",
            "token=${A}DUMMY\n",
            "registry=https://npm.fury.io/DUMMY/me/\n",
            "[env]\nGITHUB_TOKEN_WORK=\"DUMMY\"\n",
            "password=true DUMMY\n",
            "password=on#DUMMY\n",
            "# password: DUMMY\n",
            "user = \"me:DUMMY\"\nproxy = me:DUMMY@host:80\n",
            "BUNDLE_GEMS__EXAMPLE__COM: \"me:DUMMY\"\n",
            "x = { auth = true, token = 'DUMMY' }\n",
            "tokens = 1\ntoken = [\n'DUMMY',\n]\n",
            "k = '''\n-----BEGIN PRIVATE KEY-----\nDUMMY\n-----END PRIVATE KEY-----\n'''\n",
            "<s><!-- <password>DUMMY</password> --></s>",
            "<s><!-- <password> --><password>DUMMY</password></s>",
            "<s><add key=\"ClearTextPassword\" value=\"DUMMY\" /></s>",
            "<s><server password=\"DUMMY\">a</server></s>",
        ] {
            assert!(!scrub(text).contains("DUMMY"), "{text}");
        }
    }

    #[test]
    fn a_long_secret_goes_as_a_whole() {
        let secret = "aB3".repeat(2000);
        for text in ["token = \"S\"\nb", "token=S\nb", "x https://me:S@h/\nb"] {
            let kept = script::without_secrets(&text.replace('S', &secret));
            assert!(!kept.contains("aB3") && kept.ends_with("\nb"), "{text}");
        }
    }

    #[test]
    fn a_token_survives_no_jumble_of_syntax() {
        let parts = "'|\"|\\|\n|\r\n| |=|: |$(|${|}|)|(|<<E|#|;|é|[|]|<|>|<!--|-->|://|@|token|\
                     export |set -x |A_KEY|<password>|user|bearer |\u{feff}";
        let parts: Vec<_> = parts.split('|').collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut jumble = || String::from_iter((0..8).map(|_| parts[random.usize(..parts.len())]));
        for _ in 0..2000 {
            let text = format!("{} ghp_0123456789 {}", jumble(), jumble());
            let as_shell = shell::scrub(&text, &|_, _| shell::Treatment::Kept).text;
            for kept in [scrub(&text), git::without_secrets(&text), as_shell] {
                assert!(!kept.contains("ghp_0123456789"), "{text:?} gives {kept:?}");
            }
        }
    }
}
