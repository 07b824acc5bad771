//! Start-up files that set a variable which the launch has set or dropped.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::guards::commands_inside;
use super::{Route, SettingsFile};
use crate::base::scrub::shell::{keeps_present_value, renamed};
use crate::base::text::show;
use crate::model::report::LAUNCH_VARIABLE;
use crate::policy::schema::settings::Syntax;

/// One copy has renamed a variable that it sets, and the others may use that variable. Returns the
/// variables for which they do.
pub fn rename_everywhere(files: &mut [SettingsFile], has_mounts: bool) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for file in files.iter() {
        let is_led_to = file
            .uses
            .iter()
            .any(|each| matches!(each.route, Route::Dir { .. }));
        if has_mounts || is_led_to {
            names.extend(file.contents.overridden.iter().cloned());
        }
    }
    let mut used = BTreeSet::new();
    for file in files
        .iter_mut()
        .filter(|file| file.contents.syntax == Syntax::Shell)
    {
        for name in names.difference(&file.contents.overridden) {
            let text = &file.contents.text;
            let new_text = renamed(text, name);
            if new_text.len() == text.len() {
                continue;
            }
            let moved = |at| renamed(&text[..at], name).len();
            for include in &mut file.includes {
                include.span = moved(include.span.start)..moved(include.span.end);
            }
            file.contents.text = new_text;
            used.insert(name.clone());
        }
    }
    used
}

/// What to change in a file whose original a shell reads.
pub fn advice_on_original(file: &SettingsFile) -> Vec<String> {
    let path = show(&file.found.path);
    let mut advice = Vec::new();
    if let Some(first) = file.contents.overridden.first() {
        advice.push(format!(
            "{path} sets {}, which leads a shell's tools away from the private cache; write \
             {first}=${{{first}:-VALUE}} there",
            listed(&file.contents.overridden)
        ));
    }
    if let Some(first) = file.contents.restored.first() {
        advice.push(format!(
            "{path} sets {}, and so brings back in a shell what the launch has dropped; write \
             `[ -n \"${LAUNCH_VARIABLE}\" ] || export {first}=VALUE` there",
            listed(&file.contents.restored)
        ));
    }
    advice
}

/// What to change in a file that sets one of the `variables` that lead to copies. The variable that
/// leads to the file itself has done its work by then.
pub fn advice_on_stand_ins<'v>(
    file: &SettingsFile,
    variables: impl Iterator<Item = &'v OsString>,
) -> Option<String> {
    if file.contents.syntax != Syntax::Shell {
        return None;
    }
    let leads_here = |name: &str| {
        let mut routes = file.uses.iter().map(|each| &each.route);
        routes.any(|route| matches!(route, Route::Dir { variable, .. } if variable == name))
    };
    let names = variables.filter_map(|name| name.to_str());
    let names = set_inside(&file.contents.text, names.filter(|name| !leads_here(name)));
    let first = names.first()?;
    Some(format!(
        "{} sets {}, which leads a shell's tools away from the copies of your settings; write \
         {first}=${{{first}:-VALUE}} there",
        show(&file.found.path),
        listed(&names)
    ))
}

/// Those of `names` to which the script `text` gives a new value inside a launch.
pub fn set_inside<'n>(text: &str, names: impl Iterator<Item = &'n str>) -> BTreeSet<String> {
    let mentioned = Vec::from_iter(names.filter(|name| text.contains(name)));
    let mut set = BTreeSet::new();
    if mentioned.is_empty() {
        return set;
    }
    for command in commands_inside(text) {
        for assignment in command.assignments() {
            if mentioned.contains(&assignment.name) && !keeps_present_value(&assignment) {
                set.insert(assignment.name.to_owned());
            }
        }
    }
    set
}

fn listed(names: &BTreeSet<String>) -> String {
    Vec::from_iter(names.iter().map(String::as_str)).join(" and ")
}
