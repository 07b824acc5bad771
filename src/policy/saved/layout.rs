//! Changing one `[[saved]]` section of a TOML text, and not one other byte of it.
//!
//! `toml_edit` is given only the lines of that section. From a whole policy it would drop the byte
//! order mark and carriage returns, and it would regroup dotted keys such as `files.read`,
//! `env.pass`, `files.hide`.

use std::ops::Range;

use toml_edit::{
    Array, ArrayOfTables, Document, DocumentMut, InlineTable, Item, Table, TableLike, Value,
};

use super::list;

const SECTIONS_KEY: &str = "saved";
const WORKSPACE_KEY: &str = "workspace";

/// Each method returns the whole new text, or `None` if it cannot make the change. Values are given
/// as TOML.
pub struct Layout<'t> {
    text: &'t str,
    document: Document<&'t str>,
}

/// Some whole lines of the text, as a document of their own.
struct Excerpt {
    lines: Range<usize>,
    document: DocumentMut,
    /// The place in `document` of the section that was asked for.
    index: usize,
}

impl<'t> Layout<'t> {
    pub fn of(text: &'t str) -> Option<Self> {
        let document = Document::parse(text).ok()?;
        Some(Self { text, document })
    }

    /// Adds a section after the others, with a list `key` that holds `value`.
    pub fn add_section(&self, workspace: Option<&str>, key: &str, value: &str) -> Option<String> {
        let value: Value = value.parse().ok()?;
        let mut section = InlineTable::new();
        if let Some(dir) = workspace {
            section.insert(WORKSPACE_KEY, dir.parse().ok()?);
        }
        if self.document.get(SECTIONS_KEY).is_some_and(Item::is_array) {
            section.insert(key, Array::from_iter([value]).into());
            let mut excerpt = self.excerpt(0)?;
            let sections = excerpt.document.get_mut(SECTIONS_KEY)?.as_array_mut()?;
            list::push(sections, section.into());
            return Some(self.put_back(&excerpt));
        }

        section.insert(key, list::new(value).into());
        let mut document = DocumentMut::new();
        let sections = ArrayOfTables::from_iter([section.into_table()]);
        document.insert(SECTIONS_KEY, sections.into());
        let last_newline = if self.text.ends_with('\n') { "" } else { "\n" };
        let added = with_line_ends_of(self.text, &format!("{last_newline}\n{document}"));
        Some([self.text, &added].concat())
    }

    /// An inline table gets no new list.
    pub fn add_to_section(&self, index: usize, key: &str, value: &str) -> Option<String> {
        let value = value.parse().ok()?;
        let mut excerpt = self.excerpt(index)?;
        let section = excerpt.section()?;
        if let Some(items) = list_in(section, key) {
            list::push(items, value);
        } else {
            section.as_table_mut()?.insert(key, list::new(value).into());
        }
        Some(self.put_back(&excerpt))
    }

    /// Takes one item out of a section's list `key`. A list and a section that are then empty go
    /// too, unless they hold a comment or are written inline.
    pub fn remove(&self, index: usize, key: &str, item: usize) -> Option<String> {
        let mut excerpt = self.excerpt(index)?;
        let section = excerpt.section()?;
        list::remove(list_in(section, key)?, item)?;

        if let Some(table) = section.as_table_mut() {
            if table.get(key)?.as_array()?.is_empty() && !has_comment(table, key) {
                table.remove(key);
            }
            if is_needless(table) {
                return Some(self.without_section(excerpt.lines));
            }
        }
        Some(self.put_back(&excerpt))
    }

    /// The lines of one section, or of all of them if they are an inline list.
    fn excerpt(&self, index: usize) -> Option<Excerpt> {
        let sections = self.document.get(SECTIONS_KEY)?;
        let (span, index) = match sections.as_array_of_tables() {
            Some(tables) => (span_with_values(tables.get(index)?)?, 0),
            None => (sections.span()?, index),
        };
        let lines = whole_lines(self.text, span);
        Some(Excerpt {
            document: self.text[lines.clone()].parse().ok()?,
            lines,
            index,
        })
    }

    fn put_back(&self, excerpt: &Excerpt) -> String {
        let old = &self.text[excerpt.lines.clone()];
        let mut new = with_line_ends_of(old, &excerpt.document.to_string());
        if !old.ends_with('\n') {
            new.truncate(new.trim_end_matches(['\r', '\n']).len());
        }
        let mut text = self.text.to_owned();
        text.replace_range(excerpt.lines.clone(), &new);
        text
    }

    /// The blank line that was added with the section goes with it.
    fn without_section(&self, lines: Range<usize>) -> String {
        let before = &self.text[..lines.start];
        let shorter = before.strip_suffix("\r\n").or(before.strip_suffix('\n'));
        let shorter = shorter.filter(|shorter| shorter.ends_with('\n'));
        [shorter.unwrap_or(before), &self.text[lines.end..]].concat()
    }
}

impl Excerpt {
    fn section(&mut self) -> Option<&mut Item> {
        self.document.get_mut(SECTIONS_KEY)?.get_mut(self.index)
    }
}

fn list_in<'s>(section: &'s mut Item, key: &str) -> Option<&'s mut Array> {
    TableLike::get_mut(section.as_table_like_mut()?, key)?.as_array_mut()
}

/// Whether a section grants nothing and holds no comment.
fn is_needless(section: &Table) -> bool {
    let is_idle = |key| key == WORKSPACE_KEY && !has_comment(section, key);
    section.iter().all(|(key, _)| is_idle(key)) && !list::text_around(section.decor()).contains('#')
}

/// Whether there is a comment above `key`, after its value, or at the end of its list.
fn has_comment(section: &Table, key: &str) -> bool {
    let Some((key, Item::Value(value))) = section.get_key_value(key) else {
        return false;
    };
    let in_list = value.as_array().and_then(|items| items.trailing().as_str());
    list::text_around(key.leaf_decor()).contains('#')
        || list::text_around(value.decor()).contains('#')
        || in_list.is_some_and(|text| text.contains('#'))
}

/// From a table's heading to its last value.
fn span_with_values(table: &Table) -> Option<Range<usize>> {
    let heading = table.span()?;
    let last_value = table.iter().last().and_then(|(_, value)| value.span());
    Some(heading.start..last_value.map_or(heading.end, |span| span.end))
}

/// The lines that `span` touches, without a byte order mark.
fn whole_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let first_line = text.len() - text.trim_start_matches('\u{feff}').len();
    let start = text[..span.start]
        .rfind('\n')
        .map_or(first_line, |at| at + 1);
    let rest_of_line = text[span.end..].split_inclusive('\n').next();
    start..span.end + rest_of_line.map_or(0, str::len)
}

/// `text`, with each line ending as the first line of `model` does.
fn with_line_ends_of(model: &str, text: &str) -> String {
    match model.split_once('\n') {
        Some((line, _)) if line.ends_with('\r') => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        _ => text.to_owned(),
    }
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
            ("[\n  'a' # c,\n  , 'b'\n]", 0, "[\n  # c,\n   'b'\n]"),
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
                let one = layout(text).add_section(workspace, "read", "'a'").unwrap();
                let two = layout(&one).add_to_section(0, "hosts", "'b'").unwrap();
                assert_eq!(layout(&two).remove(0, "hosts", 0).unwrap(), one);
                assert_eq!(layout(&one).remove(0, "read", 0).unwrap(), text);
            }
        }
    }

    #[test]
    fn a_section_is_changed_in_the_midst_of_text_that_toml_edit_would_reprint() {
        for text in [
            "\u{feff}saved = [{ read = ['a'] }] # c\r\nb.x = 1\r\nc.x = 1\r\nb . y = 1",
            "b.x = 1\r\nc.x = 1\nb.y = 1\n  [[ saved ]] # c\r\n# d\r\nread = [ 'a' ]\r\n# e\n[f]",
            "[w.'a']\n[w.\"a\".b]\n[[saved]]\nread = [\n\t'a', # c\n]\nhosts = []\n[[saved]]",
            "[[saved]]\r\nread = [\r\n  # c\r\n  'a',\r\n\r\n  # d\r\n]",
        ] {
            let added = layout(text).add_to_section(0, "read", "'n'").unwrap();
            assert!(added.contains("'n'"), "{added}");
            assert_eq!(layout(&added).remove(0, "read", 1).unwrap(), text);
        }
    }

    #[test]
    fn an_emptied_section_stays_for_the_sake_of_a_comment() {
        for text in [
            "[[saved]] # c\nread = ['a']\n",
            "[[saved]]\n# c\nread = ['a']\n",
            "[[saved]]\nread = [ # c\n'a']\n",
            "[[saved]]\n# c\nworkspace = 'w'\nread = ['a']\n",
            "[[saved]]\nread = ['a']\nworkspace = 'w' # c\n",
        ] {
            let edited = layout(text).remove(0, "read", 0).unwrap();
            assert!(edited.starts_with("[[saved]]"), "{edited}");
            assert!(
                edited.contains("# c\n") && !edited.contains("'a'"),
                "{edited}"
            );
        }
    }

    #[test]
    fn sections_in_an_inline_list_stay_inline() {
        let one = layout("saved = []\n")
            .add_section(None, "read", "'a'")
            .unwrap();
        assert_eq!(layout(&one).add_to_section(0, "hosts", "'b'"), None);
        assert_eq!(
            layout(&one)
                .add_section(Some("'/w'"), "hosts", "'b'")
                .unwrap(),
            "saved = [{ read = ['a'] }, { workspace = '/w', hosts = ['b'] }]\n"
        );
    }
}
