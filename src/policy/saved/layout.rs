//! Changing the `[[saved]]` sections of a TOML text, and not one other byte of it.
//!
//! The parser says where each value is, and the text is spliced there. Printing a parsed document
//! instead would lose its byte order mark and line endings, and would regroup its dotted keys.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

const SECTIONS_KEY: &str = "saved";
const WORKSPACE_KEY: &str = "workspace";
const INDENT: &str = "  ";

type Value<'t> = Spanned<DeValue<'t>>;

/// Each method returns the whole new text. Values are given as TOML.
pub struct Layout<'t> {
    text: &'t str,
    root: DeTable<'t>,
    /// How the text's first line ends.
    newline: &'static str,
}

impl<'t> Layout<'t> {
    pub fn of(text: &'t str) -> Option<Self> {
        let has_returns = text.split('\n').next()?.ends_with('\r');
        Some(Self {
            text,
            root: DeTable::parse(text).ok()?.into_inner(),
            newline: if has_returns { "\r\n" } else { "\n" },
        })
    }

    /// Adds a section after the others, with a list `key` that holds `value`.
    pub fn add_section(&self, workspace: Option<&str>, key: &str, value: &str) -> String {
        let workspace = workspace.map(|dir| format!("{WORKSPACE_KEY} = {dir}"));
        if let Some(sections) = self.root.get(SECTIONS_KEY)
            && self.is_inline_list(sections)
        {
            let pairs = Vec::from_iter(workspace.into_iter().chain([format!("{key} = [{value}]")]));
            return self.append(sections, &format!("{{ {} }}", pairs.join(", ")));
        }
        let mut lines = vec![String::new(), format!("[[{SECTIONS_KEY}]]")];
        lines.extend(workspace);
        lines.extend(new_list(key, value));
        self.insert_lines(self.text.len(), &lines)
    }

    /// `None` if the section is an inline table that has no such list.
    pub fn add_to_section(&self, index: usize, key: &str, value: &str) -> Option<String> {
        let section = self.section(index)?;
        let table = section.get_ref().as_table()?;
        if let Some(list) = table.get(key) {
            return Some(self.append(list, value));
        }
        if self.is_inline_table(section) {
            return None;
        }
        let last_value = table.values().map(|value| value.span().end).max();
        let end = self.end_of_line(last_value.unwrap_or(section.span().start));
        Some(self.insert_lines(end, &new_list(key, value)))
    }

    /// Takes one item out of a section's list `key`. A list and a section that are then empty go
    /// too, unless they hold a comment.
    pub fn remove(&self, section: usize, key: &str, item: usize) -> Option<String> {
        let list = self.section(section)?.get_ref().get(key)?;
        let mut text = self.without_item(list, item)?;
        if let Some(shorter) = Layout::of(&text)?.without_empty_list(section, key) {
            text = shorter;
        }
        if let Some(shorter) = Layout::of(&text)?.without_empty_section(section) {
            text = shorter;
        }
        Some(text)
    }

    fn section(&self, index: usize) -> Option<&Value<'t>> {
        items_of(self.root.get(SECTIONS_KEY)?).get(index)
    }

    fn is_inline_table(&self, table: &Value) -> bool {
        self.text[table.span()].starts_with('{')
    }

    fn is_inline_list(&self, tables: &Value) -> bool {
        let first = items_of(tables).first();
        first.is_none_or(|table| self.is_inline_table(table))
    }

    /// The new item gets a line of its own if the closing bracket has one.
    fn append(&self, list: &Value, item: &str) -> String {
        let bracket = list.span().end - 1;
        let last = items_of(list).last().map(Spanned::span);
        if self.indent_before(bracket).is_none() {
            return match last {
                Some(last) => splice(self.text, last.end..last.end, &format!(", {item}")),
                None => splice(self.text, bracket..bracket, item),
            };
        }
        let indent = last
            .as_ref()
            .and_then(|last| self.indent_before(last.start));
        let line = format!("{}{item},", indent.unwrap_or(INDENT));
        let text = self.insert_lines(self.start_of_line(bracket), &[line]);
        match last {
            Some(last) if self.comma_after(last.end).is_none() => {
                splice(&text, last.end..last.end, ",")
            }
            _ => text,
        }
    }

    fn without_item(&self, list: &Value, index: usize) -> Option<String> {
        let items = items_of(list);
        let item = items.get(index)?.span();
        if let Some(comma) = self.comma_after(item.end) {
            let text = splice(self.text, comma..self.skip_spaces(comma + 1), "");
            return Some(cut(&text, item));
        }
        // The last item has no comma. Where it shares a line with the one before, that one's goes.
        match items[..index].last().map(Spanned::span) {
            Some(before) if !self.text[before.end..item.start].contains('\n') => {
                Some(splice(self.text, before.end..item.end, ""))
            }
            _ => Some(cut(self.text, item)),
        }
    }

    fn without_empty_list(&self, index: usize, key: &str) -> Option<String> {
        let section = self.section(index)?;
        let list = section.get_ref().get(key)?;
        let span = list.span();
        let lines = self.start_of_line(span.start)..self.end_of_line(span.end);
        let is_needless = items_of(list).is_empty()
            && !self.is_inline_table(section)
            && !self.text[lines.clone()].contains('#');
        is_needless.then(|| splice(self.text, lines, ""))
    }

    fn without_empty_section(&self, index: usize) -> Option<String> {
        let section = self.section(index)?;
        let table = section.get_ref().as_table()?;
        if self.is_inline_table(section) || table.keys().any(|key| key.get_ref() != WORKSPACE_KEY) {
            return None;
        }
        let heading = section.span().start;
        let mut start = self.start_of_line(heading);
        let workspace = table
            .get(WORKSPACE_KEY)
            .map_or(heading..heading, Spanned::span);
        let end = self.end_of_line(workspace.end);
        if self.text[start..workspace.start].contains('#')
            || self.text[workspace.end..end].contains('#')
        {
            return None;
        }
        // The blank line that was added with the section goes with it.
        if self.text[..start].ends_with(&self.newline.repeat(2)) {
            start -= self.newline.len();
        }
        Some(splice(self.text, start..end, ""))
    }

    /// `at` is the start of a line, or the end of a text whose last line may be unfinished.
    fn insert_lines(&self, at: usize, lines: &[String]) -> String {
        let mut inserted = String::new();
        if !self.text[..at].ends_with('\n') {
            inserted.push_str(self.newline);
        }
        for line in lines {
            inserted.push_str(line);
            inserted.push_str(self.newline);
        }
        splice(self.text, at..at, &inserted)
    }

    /// The comma that follows an item of a list, past any white space and comments.
    fn comma_after(&self, mut at: usize) -> Option<usize> {
        loop {
            match self.text.as_bytes().get(at)? {
                b',' => return Some(at),
                b'#' => at = self.end_of_line(at),
                byte if byte.is_ascii_whitespace() => at += 1,
                _ => return None,
            }
        }
    }

    fn skip_spaces(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_start_matches([' ', '\t']).len()
    }

    /// `None` unless only white space comes before `at` in its line.
    fn indent_before(&self, at: usize) -> Option<&'t str> {
        let before = &self.text[self.start_of_line(at)..at];
        before.trim().is_empty().then_some(before)
    }

    fn start_of_line(&self, at: usize) -> usize {
        line_around(self.text, at).start
    }

    fn end_of_line(&self, at: usize) -> usize {
        line_around(self.text, at).end
    }
}

fn items_of<'v, 't>(list: &'v Value<'t>) -> &'v [Value<'t>] {
    list.get_ref().as_array().map_or(&[], |items| items)
}

fn new_list(key: &str, value: &str) -> [String; 3] {
    [
        format!("{key} = ["),
        format!("{INDENT}{value},"),
        "]".to_owned(),
    ]
}

fn splice(text: &str, range: Range<usize>, replacement: &str) -> String {
    [&text[..range.start], replacement, &text[range.end..]].concat()
}

/// Takes out `range`, and its line too if that leaves it blank.
fn cut(text: &str, range: Range<usize>) -> String {
    let start = range.start;
    let text = splice(text, range, "");
    let line = line_around(&text, start);
    if text[line.clone()].trim().is_empty() {
        return splice(&text, line, "");
    }
    text
}

/// The line that holds `at`, with its newline.
fn line_around(text: &str, at: usize) -> Range<usize> {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[at..]
        .find('\n')
        .map_or(text.len(), |newline| at + newline + 1);
    start..end
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(text: &str) -> Layout<'_> {
        Layout::of(text).unwrap()
    }

    #[test]
    fn an_item_is_added_in_the_style_of_its_list() {
        for (before, after) in [
            ("[]", "['n']"),
            ("['a'] # c", "['a', 'n'] # c"),
            ("[ 'a', ]", "[ 'a', 'n', ]"),
            ("[\n\t'a' # c, ]\n]", "[\n\t'a', # c, ]\n\t'n',\n]"),
            ("[\n  'a' # c\n  ,\n ]", "[\n  'a' # c\n  ,\n  'n',\n ]"),
            ("[ # c\n]", "[ # c\n  'n',\n]"),
        ] {
            let text = format!("[[saved]]\nread = {before}\n");
            let edited = layout(&text).add_to_section(0, "read", "'n'").unwrap();
            assert_eq!(edited, format!("[[saved]]\nread = {after}\n"));
        }
    }

    #[test]
    fn an_item_is_removed_and_every_comment_stays() {
        for (before, index, after) in [
            ("['a', 'b']", 0, "['b']"),
            ("['a', 'b']", 1, "['a']"),
            ("['a'] # c", 0, "[] # c"),
            ("[\n  'a', # c\n  'b',\n]", 0, "[\n  # c\n  'b',\n]"),
            ("[\n  'a', # c\n  'b'\n]", 1, "[\n  'a', # c\n]"),
            ("[\n  'a' # c,\n  , 'b'\n]", 0, "[\n   # c,\n  'b'\n]"),
        ] {
            let text = format!("[[saved]]\nread = {before}\n");
            let edited = layout(&text).remove(0, "read", index).unwrap();
            assert_eq!(edited, format!("[[saved]]\nread = {after}\n"));
        }
    }

    #[test]
    fn removing_what_was_added_gives_the_text_back() {
        for text in [
            "version = 1\n",
            "\u{feff}version = 1\r\nfiles.read = []\r\nenv.pass = []\r\nfiles.hide = [] # é\r\n",
            "version = 1\n\n[files]\n# The end\n\n",
        ] {
            for workspace in [None, Some("'/w#'")] {
                let one = layout(text).add_section(workspace, "read", "'a'");
                let two = layout(&one).add_to_section(0, "hosts", "'b'").unwrap();
                assert_eq!(layout(&two).remove(0, "hosts", 0).unwrap(), one);
                assert_eq!(layout(&one).remove(0, "read", 0).unwrap(), text);
            }
        }
    }

    #[test]
    fn sections_in_an_inline_list_stay_inline() {
        let one = layout("saved = []\n").add_section(None, "read", "'a'");
        assert_eq!(layout(&one).add_to_section(0, "hosts", "'b'"), None);
        assert_eq!(
            layout(&one).add_section(Some("'/w'"), "hosts", "'b'"),
            "saved = [{ read = ['a'] }, { workspace = '/w', hosts = ['b'] }]\n"
        );
    }
}
