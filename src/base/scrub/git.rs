//! Taking the secrets out of git's configuration, and finding its settings in the text.

use std::ops::Range;

use super::script;
use crate::base::git::config::{self, Setting};
use crate::base::secrets::{git_setting_holds_secret, holds_secret, is_ordinary_value};

/// A header of any length may be shared by any number of settings.
const MAX_HEADER_BYTES: usize = 1024;

/// One line, with those that backslashes join to it.
pub struct Line<'a> {
    pub span: Range<usize>,
    /// The header of the section that the line is in, or that it starts.
    pub header: &'a str,
    /// What follows a header on this line, or else all of the line.
    pub body: &'a str,
    pub setting: Option<Setting>,
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut header = "";
    let mut start = 0;
    let mut end = 0;
    for part in text.split_inclusive('\n') {
        end += part.len();
        if is_continued(part) && end < text.len() {
            continue;
        }
        let mut body = &text[start..end];
        if body
            .trim_start_matches(['\u{feff}', ' ', '\t'])
            .starts_with('[')
        {
            (header, body) = body.split_at(header_length(body));
        }
        let known_header = if header.len() <= MAX_HEADER_BYTES {
            header
        } else {
            "[long]"
        };
        lines.push(Line {
            span: start..end,
            header,
            body,
            setting: config::parse(format!("{known_header}{body}").as_bytes()).pop(),
        });
        start = end;
    }
    lines
}

fn is_continued(line: &str) -> bool {
    let content = line.trim_end_matches(['\r', '\n']);
    let backslashes = content.len() - content.trim_end_matches('\\').len();
    backslashes % 2 == 1 && !content.trim_start().starts_with(['#', ';'])
}

fn header_length(line: &str) -> usize {
    let end = line.find("\"]").map(|at| at + 1).filter(|&at| {
        let before_quote = line.split('"').next().unwrap_or_default();
        at > before_quote.len() && !before_quote.contains(']')
    });
    end.or(line.find(']')).map_or(line.len(), |at| at + 1)
}

/// A section whose header holds a secret goes as a whole.
pub fn without_secrets(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut is_secret_section = false;
    for line in lines(text) {
        let own_header = &text[line.span.start..line.span.end - line.body.len()];
        if !own_header.is_empty() {
            is_secret_section = holds_secret(line.header);
        }
        if is_secret_section {
            continue;
        }
        kept.push_str(own_header);
        match &line.setting {
            Some(setting) if sets_secret(setting) => kept.push('\n'),
            Some(_) if !line.body.contains(['#', ';']) => kept.push_str(line.body),
            _ if is_secret_comment(line.header, line.body) => kept.push('\n'),
            _ => kept.push_str(&script::without_secrets(line.body)),
        }
    }
    kept
}

fn sets_secret(setting: &Setting) -> bool {
    let value = setting.value.to_string_lossy();
    git_setting_holds_secret(&setting.key, &value) && !is_ordinary_value(&value)
}

/// Whether `body` is a setting with a secret that has been commented out.
fn is_secret_comment(header: &str, body: &str) -> bool {
    let Some(comment) = body.trim_start().strip_prefix(['#', ';']) else {
        return false;
    };
    let header = header.get(..MAX_HEADER_BYTES).unwrap_or(header);
    let settings = config::parse(format!("{header}{comment}").as_bytes());
    settings.iter().any(sets_secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_stay_in_their_sections_when_secrets_go() {
        let text = "[user]\nsigningKey = ABCD\n[url \"https://x:DUMMY@h/\"]\ninsteadOf = h:\n\
                    [github] token = DUM\\\nMY\nuser = me\n[sendemail]\n# smtpPass = DUMMY\nbare\n";
        let expected = "[user]\nsigningKey = ABCD\n[github]\nuser = me\n[sendemail]\n\nbare\n";
        assert_eq!(without_secrets(text), expected);
        assert_eq!(without_secrets(expected), expected);
    }
}
