//! A review's findings as one list, for scripts and for a supervisor's summary.

use serde::Serialize;

use super::report::Report;
use super::{diff, views};
use crate::base::os_text::OsText;
use crate::state::review::{Finding, Review};

/// Its JSON is a promise to scripts.
#[derive(Serialize)]
pub struct Item {
    kind: &'static str,
    /// It makes `review` exit with 1.
    pub alarm: bool,
    path: Option<OsText>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    keys: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

impl Item {
    fn alarm(kind: &'static str, path: Option<OsText>, detail: Option<String>) -> Self {
        Self {
            kind,
            alarm: true,
            path,
            keys: Vec::new(),
            detail,
            diff: None,
        }
    }
}

/// Everything in `report` that has not been accepted.
pub fn list(report: &Report) -> Vec<Item> {
    let mut items = of_review(&report.found);
    for held in report.views.held() {
        let file = OsText::from(&held.file);
        items.push(Item {
            alarm: !held.is_accepted,
            diff: Some(views::diff_of(held)),
            ..Item::alarm("only-inside", Some(file), Some(held.subject.to_string()))
        });
    }
    match &report.running {
        Ok(processes) => items.extend(
            (processes.iter()).map(|each| Item::alarm("running", None, Some(each.to_string()))),
        ),
        Err(unknown) => items.push(Item::alarm("running", None, Some(unknown.to_string()))),
    }
    items
}

pub fn of_review(review: &Review) -> Vec<Item> {
    let mut items = Vec::new();
    for Finding { change, meaning } in &review.changes {
        items.push(Item {
            kind: diff::verb(change),
            alarm: !meaning.is_inert,
            path: Some(change.path.clone()),
            keys: meaning.keys.clone(),
            detail: None,
            diff: Some(diff::between(change.before.as_ref(), change.after.as_ref())),
        });
    }
    for (link, target) in &review.new_links {
        let target = OsText::from(target).to_string();
        items.push(Item {
            alarm: false,
            ..Item::alarm("new-link", Some(link.into()), Some(target))
        });
    }
    for repository in &review.destroyed {
        let loss = repository.lost.loss().to_string();
        let git_dir = repository.git_dir.clone();
        items.push(Item::alarm("destroyed", Some(git_dir), Some(loss)));
    }
    for path in &review.uncovered {
        items.push(Item::alarm("uncovered", Some(path.clone()), None));
    }
    for (path, unexamined) in &review.unexamined {
        let obstacle = unexamined.obstacle.to_string();
        items.push(Item::alarm(
            "unexamined",
            Some(path.clone()),
            Some(obstacle),
        ));
    }
    items
}

/// A few words for each finding that raises an alarm.
pub fn headlines(report: &Report) -> Vec<String> {
    let mut headlines = Vec::new();
    for item in list(report).into_iter().filter(|item| item.alarm) {
        let about = item.path.map(|path| path.to_string()).or(item.detail);
        headlines.push(format!("{} ({})", about.unwrap_or_default(), item.kind));
    }
    headlines
}
