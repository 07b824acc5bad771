//! A package manager's settings without its credentials.

use crate::text::without_userinfo;

const SECRET_KEYS: [&str; 9] =
    ["token", "auth", "authident", "password", "passwd", "secret", "key", "keyfile", "username"];

/// `text` without the lines that set a credential, and without the credentials in its URLs.
/// It suits INI, TOML and simple YAML.
pub fn scrub(text: &str) -> String {
    let (mut kept, mut open_quote) = (String::new(), None);
    for line in text.split_inclusive('\n') {
        if let Some(quote) = open_quote {
            open_quote = (!line.contains(quote)).then_some(quote);
            continue;
        }
        // Every key on the line, since an inline table has several.
        let mut keys = line.match_indices('=').chain(line.match_indices(": ")).map(|(at, _)| &line[..at]);
        let secret = |key: &str| {
            let key = key.trim_end_matches([' ', '\t', '"', '\'', '[', ']']).to_lowercase();
            SECRET_KEYS.iter().any(|ending| key.ends_with(ending))
        };
        if keys.any(secret) {
            open_quote = ["\"\"\"", "'''"].into_iter().find(|quote| line.matches(quote).count() == 1);
        } else {
            kept.push_str(&without_userinfo(line));
        }
    }
    kept
}

#[test]
fn registries_stay_and_every_spelling_of_a_credential_goes() {
    let secrets = "//r/:_authToken=s\n_auth = s\nx = { index = 'i', \"token\" = 's' }\ntoken = \"\"\"\ns\n\"\"\"\nnpmAuthToken: s\n";
    let text = format!("@auth0:registry=https://u:s@r/\n{secrets}init-author-name=me");
    assert_eq!(scrub(&text), "@auth0:registry=https://r/\ninit-author-name=me");
}
