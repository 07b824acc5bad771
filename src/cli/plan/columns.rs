//! Text in two columns: a label, and items that are wrapped beside it.

const PAGE_WIDTH: usize = 80;
const LABEL_WIDTH: usize = 12;
const ITEMS_WIDTH: usize = PAGE_WIDTH - LABEL_WIDTH;

#[derive(Default)]
pub struct Columns {
    text: String,
}

impl Columns {
    /// Adds a row, unless there are no items. An item is broken only if no line could hold it.
    pub fn row(&mut self, label: &str, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut label = label;
        for line in wrap(items) {
            self.text.push_str(&format!("{label:LABEL_WIDTH$}{line}\n"));
            label = "";
        }
    }

    /// Adds a row that may be broken at any space.
    pub fn sentence(&mut self, label: &str, text: &str) {
        self.row(label, text.split(' '));
    }

    pub fn blank_line(&mut self) {
        self.text.push('\n');
    }

    pub fn into_text(self) -> String {
        self.text
    }
}

fn wrap(items: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        let characters: Vec<char> = item.as_ref().chars().collect();
        for piece in characters.chunks(ITEMS_WIDTH) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + 1 + piece.len() <= ITEMS_WIDTH => {
                    line.push(' ');
                    line.extend(piece);
                }
                _ => lines.push(String::from_iter(piece)),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_broken_only_if_no_line_could_hold_it() {
        let fits = "a".repeat(ITEMS_WIDTH);
        let too_long = format!("{fits}b");
        assert_eq!(wrap(["x", &fits]), ["x", &fits]);
        assert_eq!(wrap([&too_long, "c"]), [&fits, "b c"]);
    }
}
