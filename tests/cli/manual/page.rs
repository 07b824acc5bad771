//! Reads the manual's Markdown: the prose, and the fenced code blocks.

use std::fs;
use std::path::{Path, PathBuf};

pub const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

pub struct Page {
    /// The path from the top of the package.
    pub name: PathBuf,
    /// The lines outside code blocks.
    pub prose: Vec<String>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// `PAGE:LINE` of the opening fence.
    pub place: String,
    pub language: String,
    pub directive: Option<Directive>,
    pub lines: Vec<String>,
}

/// What a `<!-- test: ... -->` comment says about the block below it.
#[derive(PartialEq)]
pub enum Directive {
    WithNamespaces,
    WithoutNamespaces,
    SaveAs(String),
}

impl Page {
    /// The pages at the top of the package, and every page in docs/.
    pub fn all() -> Vec<Page> {
        let mut pages = Vec::new();
        for name in ["README.md", "SECURITY.md", "CONTRIBUTING.md"] {
            pages.push(Page::read(name));
        }
        for entry in fs::read_dir(Path::new(PACKAGE).join("docs")).unwrap() {
            let name = Path::new("docs").join(entry.unwrap().file_name());
            if name.extension() == Some("md".as_ref()) {
                pages.push(Page::read(name));
            }
        }
        pages
    }

    pub fn read(name: impl AsRef<Path>) -> Page {
        let name = name.as_ref();
        let text = fs::read_to_string(Path::new(PACKAGE).join(name)).unwrap();
        let mut page = Page {
            name: name.to_owned(),
            prose: Vec::new(),
            blocks: Vec::new(),
        };
        let mut open_block: Option<Block> = None;
        let mut directive = None;
        for (index, line) in text.lines().enumerate() {
            let place = format!("{}:{}", name.display(), index + 1);
            if let Some(block) = &mut open_block {
                if line.trim() == "```" {
                    page.blocks.extend(open_block.take());
                } else {
                    block.lines.push(line.to_owned());
                }
            } else if let Some(language) = line.trim().strip_prefix("```") {
                open_block = Some(Block {
                    place,
                    language: language.to_owned(),
                    directive: directive.take(),
                    lines: Vec::new(),
                });
            } else {
                assert!(directive.is_none(), "{place}: expected a code block");
                directive = Directive::parse(line, &place);
                page.prose.push(line.to_owned());
            }
        }
        assert!(open_block.is_none(), "{name:?} ends inside a code block");
        page
    }

    /// The code spans in the first cell of every table row.
    pub fn table_terms(&self) -> Vec<String> {
        let mut terms = Vec::new();
        for line in &self.prose {
            let Some(row) = line.strip_prefix("| ") else {
                continue;
            };
            let first_cell = row.split(" | ").next().unwrap();
            for span in first_cell.split('`').skip(1).step_by(2) {
                terms.push(span.to_owned());
            }
        }
        terms
    }
}

impl Block {
    /// Every block of the manual in this language. There is at least one.
    pub fn all_in(language: &str) -> Vec<Block> {
        let mut blocks = Vec::new();
        for page in Page::all() {
            blocks.extend(page.blocks);
        }
        blocks.retain(|block| block.language == language);
        assert!(!blocks.is_empty(), "the manual has no {language} block");
        blocks
    }

    pub fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }
}

impl Directive {
    fn parse(line: &str, place: &str) -> Option<Directive> {
        let comment = line.strip_prefix("<!-- test:")?;
        let words = comment.trim_end_matches("-->").trim();
        if let Some(path) = words.strip_prefix("save as ") {
            return Some(Directive::SaveAs(path.to_owned()));
        }
        match words {
            "with namespaces" => Some(Directive::WithNamespaces),
            "without namespaces" => Some(Directive::WithoutNamespaces),
            _ => panic!("{place}: unknown directive {words:?}"),
        }
    }
}
