//! Giving the command the user's settings, in the best way that the host has.

use std::path::Path;

use super::overrides::{advice_on_original, advice_on_stand_ins, rename_everywhere};
use super::stand_ins::StandIns;
use super::{Route, SettingsFile};
use crate::base::scrub::shell::RENAMED;
use crate::base::text::show;
use crate::grant::admit::{Candidate, Checks, Purpose};
use crate::grant::{Grant, Inputs, LauncherPath, Refusal, Substitute};
use crate::host::{Kernel, search_path};
use crate::model::Access;
use crate::model::report::LAUNCH_VARIABLE;
use crate::policy::schema::settings::Syntax;

impl Grant {
    /// With mounts, each copy takes its original's place. Without them, variables lead to the
    /// copies where they can, and the originals that hold no secret are granted.
    pub fn with_settings(mut self, inputs: &Inputs, kernel: &Kernel) -> Result<Self, Refusal> {
        let has_mounts = kernel.namespaces.are_usable();
        self.redirect_recorded_dirs(inputs, has_mounts);
        let mut files = std::mem::take(&mut self.settings.files);
        for file in files
            .iter()
            .filter(|_| inputs.policy.credentials.are_outside())
        {
            if file.contents.text.contains("-----BEGIN CERTIFICATE-----") {
                self.settings.certificates += &format!("{}\n", file.contents.text);
            }
        }
        // An empty copy costs time, which is spent only where git is sure to be used.
        if !self.protection.watchlist.git_dirs.is_empty() {
            files.append(&mut self.settings.absent);
        }
        for name in rename_everywhere(&mut files, has_mounts) {
            // A shell may read a file that uses the variable, and not the one that sets it.
            if let Some(own) = inputs.caller.env.get(&name)
                && !inputs.policy.ceiling.forbids_variable(name.as_ref())
            {
                self.settings
                    .variables
                    .insert(format!("{RENAMED}{name}").into(), own.into());
            }
        }
        // A cover over the home takes a tenth of a launch, which an empty copy alone is not worth.
        if has_mounts && files.iter().any(|file| file.found.exists()) {
            for file in files {
                self.substitutes.push(Substitute {
                    contents: file.contents.bytes(),
                    path: file.found.path,
                    source: file.origin.source,
                });
            }
            return Ok(self);
        }

        let stand_ins = StandIns::plan(inputs, &files, &self);
        for (index, file) in files.iter().enumerate() {
            if !file.contents.had_secret && file.found.exists() {
                self.grant_original(file);
            }
            let advice = advice_on_stand_ins(file, stand_ins.variables.keys());
            self.settings.advice.extend(advice);
            let has_copy = |route: &Route| stand_ins.serves(index, route);
            if let Some(notice) = closed_notice(file) {
                if !self.rules.can_read(&file.found.path)
                    && is_opened_directly(file, inputs, has_copy)
                {
                    self.notices.push(notice);
                }
                continue;
            }
            let advice = advice_on_original(file);
            if !advice.is_empty() && is_opened_directly(file, inputs, has_copy) {
                self.settings.advice.extend(advice);
            }
        }
        self.placements.extend(stand_ins.steps);
        self.settings.variables.extend(stand_ins.variables);
        let access = Access::Read;
        let paths = stand_ins.dir.map(|target| LauncherPath { target, access });
        self.with_launcher_paths(Vec::from_iter(paths))
    }

    fn grant_original(&mut self, file: &SettingsFile) {
        let candidate = Candidate {
            target: file.found.clone(),
            access: Access::Read,
            origin: file.origin.clone(),
            purpose: Purpose::Requested,
        };
        if !self.rules.can_read(&file.found.path) {
            self.grant_if_admitted(candidate);
        }
    }

    /// Grants something that nobody has asked for, and that may be left out.
    pub(in crate::grant) fn grant_if_admitted(&mut self, candidate: Candidate) -> bool {
        let checks = Checks {
            blocked: &self.blocked,
            limits: &self.limits,
            trust: &self.trust,
            rules: &self.rules,
        };
        let admitted = checks
            .admit(candidate)
            .inspect_err(|refusal| tracing::debug!("{refusal}"));
        admitted
            .map(|rules| self.rules.insert(rules, &mut self.trust))
            .is_ok()
    }
}

/// Whether some tool opens the original of `file`, and not a copy. An outer launch has said so.
fn is_opened_directly(
    file: &SettingsFile,
    inputs: &Inputs,
    has_copy: impl Fn(&Route) -> bool,
) -> bool {
    let mut direct = file.uses.iter().filter(|each| !has_copy(&each.route));
    !inputs.caller.is_nested()
        && direct
            .any(|each| is_installed(&inputs.policy.settings[each.tool].table.programs, inputs))
}

fn closed_notice(file: &SettingsFile) -> Option<String> {
    if !file.contents.had_secret {
        return None;
    }
    let path = show(&file.found.path);
    let remedy = match file.contents.syntax {
        Syntax::Shell => format!(
            "keep secrets in a file that is sourced as `[ -n \"${LAUNCH_VARIABLE}\" ] || . FILE`"
        ),
        _ => "move the secret out of it".to_owned(),
    };
    Some(format!(
        "{path} holds a secret, and stays closed on a host without mounts; {remedy}, or add --read \
         {path}"
    ))
}

fn is_installed(programs: &[String], inputs: &Inputs) -> bool {
    let find = |name: &String| search_path::find(&inputs.caller, name.as_ref(), Path::new("/"));
    programs.is_empty() || programs.iter().any(|name| find(name).is_ok())
}
