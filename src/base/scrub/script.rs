//! Taking the secrets out of code or prose. Only the secret itself goes, so the syntax stays whole.

use std::borrow::Cow;

use crate::base::secrets::secrets_in;

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

pub fn without_secrets(text: &str) -> String {
    let text = without_private_keys(text);
    // A bundle of certificates is long, and holds no other kind of secret.
    if is_certificates(&text) {
        return text.into_owned();
    }
    let mut kept = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let mut start = 0;
        for secret in secrets_in(line) {
            kept.push_str(&line[start..secret.start]);
            start = secret.end;
        }
        kept.push_str(&line[start..]);
    }
    kept
}

/// Whether `text` is in PEM, and ends with a certificate.
pub fn is_certificates(text: &str) -> bool {
    text.trim_end().ends_with("-----END CERTIFICATE-----")
}

/// A key that never ends takes the rest of the text with it.
pub fn without_private_keys(text: &str) -> Cow<'_, str> {
    if !text.contains("PRIVATE KEY") {
        return text.into();
    }
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, block)) = rest.split_once(BEGIN) {
        kept.push_str(before);
        let label = block.split('-').next().unwrap_or_default();
        if label.contains("PRIVATE KEY") {
            let last_line = block.split_once(END).map_or("", |(_, line)| line);
            rest = last_line.split_once(DASHES).map_or("", |(_, after)| after);
        } else {
            kept.push_str(BEGIN);
            rest = block;
        }
    }
    kept.push_str(rest);
    kept.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_goes() {
        for text in [
            "let g:api_key = 'DUMMY'",
            "(setq gptel-api-key \"DUMMY\")",
            "(setenv \"NPM_TOKEN\" \"DUMMY-x\")",
            "os.putenv('DB_PASS', 'DUMMY-x')",
            "vim.env.OPENAI_API_KEY = \"DUMMY\"",
            "set-environment -g GH_TOKEN DUMMY",
            "{\"a\":1,\"token\":\"DUMMY\",\"b\":{\"password\": \"DUMMY\"}}",
            "alias x='curl -H \"Authorization: Bearer DUMMY\" -u me:DUMMY https://h/?key=DUMMY'",
            "alias db='PGPASSWORD=DUMMY psql --password DUMMY'",
            "  password: DUMMY\r\n",
            ": ${MY_TOKEN:=DUMMY} \"${DB_PASS:-DUMMY}\"",
            "alias db='mysql -u me -pDUMMY app'; mysqldump -p'DUMMY'",
            "sshpass -p DUMMY ssh -p 70000 host",
            "GITHUB_TOKEN_WORK = \"DUMMY\"",
            "let g:chat_gpt_key='DUMMY'",
        ] {
            let expected = text.replace("DUMMY-x", "").replace("DUMMY", "");
            assert_eq!(without_secrets(text), expected);
        }
        let text = "a ghp_0123456789 https://me:DUMMY@h/ '-----BEGIN EC PRIVATE KEY-----\nx\n\
                    -----END EC PRIVATE KEY-----' b";
        assert_eq!(without_secrets(text), "a  https://h/ '' b");
    }

    #[test]
    fn code_and_prose_about_secrets_hold_none() {
        for text in [
            "read -p \"Password: \" answer \"x\"",
            "The lexer yields a token: one word of the input.",
            "const token = getToken(); f(token=token)",
            "{ key = \"V\", mods = \"Control\" }",
            "bind-key -n C-a send-prefix",
            "\"jsonwebtoken\": \"^9.0.2\",",
            "jsonwebtoken = \"9\"",
            "export API_KEY=<your key> GH_TOKEN=$(gh auth token)",
            "for name in ['GH_TOKEN', 'NPM_TOKEN']:",
            "Set GITHUB_TOKEN before you start.",
            "docker run -u 1000:1000 postgres://app@localhost/db",
            "PasswordAuthentication no",
            "alias token='gh auth token'",
            "Run `API_KEY=test make`.",
            r#"{"csrf-token":"1.0.0-beta.1","generate-password":"workspace:^","a-token":">=1 <3"}"#,
            "mysql -p app; mkdir -p dir; echo ${TOKEN:-} ${TOKEN:?unset}",
            "let g:leader_key='<C-a>' TOKEN_TYPE='word'",
            "https://npm.fury.io/me/",
        ] {
            assert_eq!(without_secrets(text), text);
        }
    }
}
