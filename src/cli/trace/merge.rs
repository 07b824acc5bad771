//! Merging the suggestions for single denials into a few that allow them all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::base::paths::within;
use crate::cli::explain::{Explainer, LaunchOption, Suggestion};

/// This many grants in one directory become a grant of the directory.
const CROWD: usize = 3;

pub fn merge(mut suggestions: BTreeSet<Suggestion>, explainer: &Explainer) -> Vec<Suggestion> {
    for (for_dir, count) in count_by_dir(&suggestions) {
        if count >= CROWD && explainer.is_ordinary(Path::new(&for_dir.value)) {
            suggestions.insert(for_dir);
        }
    }
    let mut merged = Vec::new();
    for suggestion in &suggestions {
        if !is_covered_by_another(suggestion, &suggestions) {
            merged.push(suggestion.clone());
        }
    }
    merged
}

/// Whether `wide` allows everything that `narrow` does.
pub fn covers(wide: &Suggestion, narrow: &Suggestion) -> bool {
    let (Some(wide_tree), Some(narrow_tree)) = (wide.granted_tree(), narrow.granted_tree()) else {
        return wide == narrow;
    };
    let is_as_strong = wide.option == LaunchOption::Write || narrow.option == LaunchOption::Read;
    is_as_strong && within(narrow_tree, wide_tree)
}

/// For the grant of each directory, how many of its entries have the same grant suggested.
fn count_by_dir(suggestions: &BTreeSet<Suggestion>) -> BTreeMap<Suggestion, usize> {
    let mut counts = BTreeMap::new();
    for suggestion in suggestions {
        if let Some(dir) = suggestion.granted_tree().and_then(Path::parent) {
            let for_dir = Suggestion::new(suggestion.option, dir);
            *counts.entry(for_dir).or_default() += 1;
        }
    }
    counts
}

/// It looks up the few suggestions that could cover this one, since there may be thousands in all.
fn is_covered_by_another(suggestion: &Suggestion, all: &BTreeSet<Suggestion>) -> bool {
    let Some(tree) = suggestion.granted_tree() else {
        return false;
    };
    for dir in tree.ancestors() {
        for option in [LaunchOption::Read, LaunchOption::Write] {
            let wide = Suggestion::new(option, dir);
            if wide != *suggestion && covers(&wide, suggestion) && all.contains(&wide) {
                return true;
            }
        }
    }
    false
}
