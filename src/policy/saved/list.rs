//! Adding and removing an item of a TOML list, in the list's own style and keeping its comments.
//!
//! To `toml_edit`, a comment after an item's comma belongs to the next item. Its own `push` and
//! `remove` would therefore move or lose comments.

use toml_edit::{Array, Decor, RawString, Value};

const INDENT: &str = "  ";

/// A list that has a line for each item.
pub fn new(item: Value) -> Array {
    let mut list = Array::new();
    list.set_trailing("\n");
    push(&mut list, item);
    list
}

/// The new item gets a line of its own if the closing bracket has one.
pub fn push(list: &mut Array, item: Value) {
    let mut end = text(Some(list.trailing())).to_owned();
    let mut indent = INDENT.to_owned();
    let has_comma = list.trailing_comma();
    if let Some(last) = list.iter_mut().last() {
        if let Some((_, own)) = text(last.decor().prefix()).rsplit_once('\n') {
            indent = own.to_owned();
        }
        if !has_comma {
            end.insert_str(0, text(last.decor().suffix()));
            last.decor_mut().set_suffix("");
        }
    }

    if let Some((comments, bracket_indent)) = end.rsplit_once('\n') {
        list.push_formatted(item.decorated(format!("{comments}\n{indent}"), ""));
        list.set_trailing_comma(true);
        list.set_trailing(format!("\n{bracket_indent}"));
    } else {
        let space = if list.is_empty() { "" } else { " " };
        list.push_formatted(item.decorated(space, ""));
        list.set_trailing(end);
    }
}

/// `None` if there is no such item.
pub fn remove(list: &mut Array, index: usize) -> Option<()> {
    let decor = list.get(index)?.decor().clone();
    list.remove(index);
    let before = text(decor.prefix());
    let after = text(decor.suffix());
    if let Some(next) = list.get_mut(index) {
        let after = [after, text(next.decor().prefix())].concat();
        next.decor_mut().set_prefix(close_gap(before, &after));
    } else {
        let after = [after, text(Some(list.trailing()))].concat();
        let end = if before.contains('\n') {
            // The item before this one ends a line, so its comma stays there.
            list.set_trailing_comma(true);
            close_gap(before, &after)
        } else {
            after
        };
        list.set_trailing(end);
    }
    Some(())
}

/// Joins the white space and comments from both sides of an item. Its line goes if that is blank.
fn close_gap(before: &str, after: &str) -> String {
    let Some((rest_of_line, later_lines)) = after.split_once('\n') else {
        return before.to_owned();
    };
    match before.rsplit_once('\n') {
        Some((earlier_lines, _)) if rest_of_line.trim().is_empty() => {
            format!("{earlier_lines}\n{later_lines}")
        }
        _ => format!("{before}{}\n{later_lines}", rest_of_line.trim_start()),
    }
}

/// The white space and comments on both sides of a key, a value or a heading.
pub fn text_around(decor: &Decor) -> String {
    [text(decor.prefix()), text(decor.suffix())].concat()
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Up to three items, with any white space or comment on either side of each.
    fn random_list(random: &mut fastrand::Rng) -> String {
        let mut gap = || {
            random
                .choice(["", " ", "\n", "\n\n\t", " # ,]\n", "\n# c\n  "])
                .unwrap()
        };
        let items = ["'a'", "'b'", "'c'"].map(|item| format!("{}{item}{}", gap(), gap()));
        let end = gap();
        let count = random.usize(..=items.len());
        let comma = if count > 0 && random.bool() { "," } else { "" };
        format!("[{}{comma}{end}]", items[..count].join(","))
    }

    fn parse(text: &str) -> Array {
        text.parse::<Value>().unwrap().as_array().unwrap().clone()
    }

    /// The items and the number of comments.
    fn content(text: &str) -> (String, usize) {
        let items = String::from_iter(parse(text).iter().filter_map(Value::as_str));
        (items, text.matches('#').count())
    }

    #[test]
    fn whatever_the_layout_only_one_item_changes_and_no_comment_is_lost() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let text = random_list(&mut random);
            let (items, comments) = content(&text);
            let mut longer = parse(&text);
            push(&mut longer, "n".into());
            assert_eq!(
                content(&longer.to_string()),
                (format!("{items}n"), comments),
                "{text}"
            );

            for (index, item) in items.char_indices() {
                let mut shorter = parse(&text);
                remove(&mut shorter, index).unwrap();
                let others = items.replace(item, "");
                assert_eq!(content(&shorter.to_string()), (others, comments), "{text}");
            }
        }
    }
}
