//! A package manager's settings without its credentials.

use crate::previous::text::without_userinfo;

const SECRET_KEYS: &str =
    "token auth authident password passphrase passwd secret key keyfile username httpheaders";

/// `text` without the entries that set a credential, and without the credentials in its URLs.
/// It suits INI, TOML, Java properties, and simple YAML and XML.
pub fn scrub(text: &str) -> String {
    let is_xml = text
        .trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('<');
    without_path_tokens(&without_userinfo(&if is_xml {
        elements(text)
    } else {
        lines(text)
    }))
}

fn is_secret(key: &str) -> bool {
    let key = key
        .trim_end_matches([' ', '\t', '"', '\'', '[', ']'])
        .to_lowercase();
    SECRET_KEYS.split(' ').any(|ending| key.ends_with(ending))
}

fn lines(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut kept, mut lines) = (String::new(), text.split_inclusive('\n').peekable());
    while let Some(mut line) = lines.next() {
        // Every key on the line, since an inline table has several.
        let keys = line
            .match_indices('=')
            .chain(line.match_indices(": "))
            .map(|(at, _)| &line[..at]);
        // Properties and .yarnrc also put only a space or a colon after theirs.
        let word = line
            .split_whitespace()
            .next()
            .filter(|word| !word.starts_with('['))
            .unwrap_or_default();
        let word = word.split('=').next().unwrap_or_default();
        if !keys
            .chain(word.split(':').filter(|_| !word.contains('@')))
            .any(is_secret)
        {
            kept.push_str(line);
            continue;
        }
        // The value may go on: in triple quotes, after a backslash, or indented.
        if let Some(quote) = ["\"\"\"", "'''"]
            .into_iter()
            .find(|quote| line.matches(quote).count() == 1)
        {
            lines.find(|line| line.contains(quote));
        }
        let depth = indent(line);
        while let Some(next) = lines.next_if(|next| {
            line.trim_end().ends_with('\\') || (!next.trim().is_empty() && indent(next) > depth)
        }) {
            line = next;
        }
    }
    kept
}

fn elements(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = text.split_once('<') {
        kept.push_str(before);
        let tag = after.split('>').next().unwrap_or_default();
        let name = tag.split_whitespace().next().unwrap_or_default();
        if is_secret(name) && !name.starts_with('/') && !tag.ends_with('/') {
            let closed = after
                .split_once(&format!("</{name}"))
                .and_then(|(_, rest)| rest.split_once('>'));
            text = closed.map_or("", |(_, rest)| rest);
        } else {
            kept.push('<');
            text = after;
        }
    }
    kept + text
}

/// conda writes its token as `https://HOST/t/TOKEN/CHANNEL`.
fn without_path_tokens(text: &str) -> String {
    let ends = |c: char| c.is_whitespace() || "/\"'<,".contains(c);
    let clean = |part: &str| {
        let (host, path) = part.split_at(part.find(ends).unwrap_or(part.len()));
        let path = path
            .strip_prefix("/t/")
            .map_or(path, |token| token.trim_start_matches(|c| !ends(c)));
        [host, path].concat()
    };
    text.split("://").map(clean).collect::<Vec<_>>().join("://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_stay_and_every_spelling_of_a_credential_goes() {
        let secrets = "//r/:_authToken=s\n_auth = s\nx = { index = 'i', \"token\" = 's' }\n\
            token = \"\"\"\ns\n\"\"\"\nnpmAuthToken:\n  s\n\"//r/:_authToken\" \"s\"\na.key:s\\\ns\n";
        let text = format!("@auth0:registry=https://u:s@r/t/s/x\n{secrets}init-author-name=me");
        assert_eq!(
            scrub(&text),
            "@auth0:registry=https://r/x\ninit-author-name=me"
        );
    }

    #[test]
    fn settings_without_a_credential_are_unchanged() {
        let text = "[registries.key]\r\nprovider = \"cargo:token\"\n\nindex-url=https://r/token\n  https://r:1/a\n";
        assert_eq!(scrub(text), text);
    }

    #[test]
    fn xml_loses_whole_elements_and_stays_well_formed() {
        let text = "<s><id>a</id><password x='1'>\ns</password ><passphrase/></s>";
        assert_eq!(scrub(text), "<s><id>a</id><passphrase/></s>");
        assert_eq!(scrub("<s><password>s"), "<s>");
    }
}
