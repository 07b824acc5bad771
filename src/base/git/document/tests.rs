use std::process::Command;

use super::*;

fn parse(text: &str) -> Document {
    Document::parse(text.as_bytes()).unwrap()
}

/// `text`, after the edits that lead from `from` to `to`.
fn edit(text: &str, from: &str, to: &str) -> String {
    let edits = parse(from).edits_towards(&parse(to));
    String::from_utf8(parse(text).edited(&edits).unwrap().text).unwrap()
}

#[test]
fn an_edit_keeps_comments_and_layout() {
    let text = "\u{feff}# mine\r\n[Core]\r\n  bare = false ; why\r\n  a = 1\r\n\r\n[b] c";
    let edited = edit(text, "[core]a=1", "[core]a=2\nNew=3\n[b]d=4\n[e \"F\"]g");
    let expected = "\u{feff}# mine\r\n[Core]\r\n  bare = false ; why\r\n\ta = 2\n\tNew = 3\n\
                    \r\n[b] c\n\td = 4\n[e \"F\"]\n\tg\n";
    assert_eq!(edited, expected);
}

#[test]
fn a_section_goes_with_its_last_setting() {
    let text = "[a]\n\tb = 1\n[branch \"x\"]\n\tremote = o\n[c]\n";
    assert_eq!(edit(text, text, "[a]b=1"), "[a]\n\tb = 1\n[c]\n");
}

#[test]
fn an_edit_that_the_last_line_would_swallow_is_refused() {
    let edits = parse("").edits_towards(&parse("[c]d=1"));
    assert!(parse("[a]b=1\\\n").edited(&edits).is_none());
}

#[test]
fn every_spelling_of_a_key_is_the_same_key() {
    let usual = parse("[remote \"o\"]\nurl = a\n");
    for text in ["[Remote.O]\nURL=\"a\"", "[remote\t\"\\o\"]url=a#b"] {
        assert!(usual.edits_towards(&parse(text)).is_empty(), "{text}");
    }
    let key = usual.keys().next().unwrap();
    assert!(key.is_called(OsStr::new("Remote.o.URL")));
    assert!(!key.is_called(OsStr::new("remote.O.url")));
}

/// Whatever both git and this reader accept, they read alike, and so they do after an edit.
#[test]
fn random_files_are_read_as_git_reads_them() {
    let pieces = [
        "[a]",
        "[B \"c.D\"]",
        "[e.F]",
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        "\t",
        "k=",
        "K = v",
        "\nm",
        "\"",
        "\\\n",
        "\\\"",
        "\\n",
        "#",
        ";",
        "\u{b}",
        "\u{c}",
        "x",
    ];
    let mut random = fastrand::Rng::with_seed(13);
    let mut compared = 0;
    while compared < 100 {
        let mut text = "[a]".to_owned();
        for _ in 0..random.usize(..14) {
            text.push_str(pieces[random.usize(..pieces.len())]);
        }
        let Some(document) = Document::parse(text.as_bytes()) else {
            continue;
        };
        let Some(listed) = list_by_git(&document) else {
            continue;
        };
        assert_eq!(list(&document), listed, "{text:?}");
        let empty = parse("");
        let rewritten = empty.edited(&empty.edits_towards(&document)).unwrap();
        assert_eq!(Some(list(&rewritten)), list_by_git(&rewritten), "{text:?}");
        compared += 1;
    }
}

fn list(document: &Document) -> String {
    let mut listed = String::new();
    for entry in document.blocks.iter().flat_map(|block| &block.entries) {
        listed.push_str(&entry.key.sibling(&entry.key.name).to_string());
        if let Some(value) = &entry.value {
            listed.push_str(&format!("\n{}", value.to_str().unwrap()));
        }
        listed.push('\0');
    }
    listed
}

fn list_by_git(document: &Document) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, document.text()).unwrap();
    let mut git = Command::new("git");
    git.args(["config", "--null", "--list", "--file"]);
    let output = git.arg(file.path()).current_dir("/").output().unwrap();
    let is_accepted = output.status.success();
    is_accepted.then(|| String::from_utf8(output.stdout).unwrap())
}
