//! The manual's links lead somewhere.

use std::path::Path;

use super::page::{PACKAGE, Page};

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut checked = 0;
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in relative_links(&page) {
            if !resolves(&page, &link) {
                broken.push(format!("{}: {link}", page.name.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 0, "the manual has no link");
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn the_readme_links_to_every_other_page() {
    let readme = Page::read("README.md");
    let links = relative_links(&readme);
    for page in Page::all() {
        let is_linked = links.iter().any(|link| Path::new(link) == page.name);
        assert!(is_linked || page.name == readme.name, "{:?}", page.name);
    }
}

fn relative_links(page: &Page) -> Vec<String> {
    let mut links = Vec::new();
    for line in &page.prose {
        for after_text in line.split("](").skip(1) {
            let target = after_text.split(')').next().unwrap();
            if !target.contains("://") {
                links.push(target.to_owned());
            }
        }
    }
    links
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        page.name.clone()
    } else {
        page.name.with_file_name(file)
    };
    if !Path::new(PACKAGE).join(&target).exists() {
        return false;
    }
    if anchor.is_empty() {
        return true;
    }
    let prose = Page::read(target).prose;
    prose
        .iter()
        .any(|line| line.starts_with('#') && anchor_of(line) == anchor)
}

/// The anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase();
    let mut anchor = String::new();
    for character in title.chars() {
        if character == ' ' {
            anchor.push('-');
        } else if character.is_alphanumeric() || matches!(character, '-' | '_') {
            anchor.push(character);
        }
    }
    anchor
}
