//! Planning the links and copies that give a private directory the user's own settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use super::GrantError;
use super::admit::{Candidate, Purpose};
use super::builder::Builder;
use super::settings::UserSettings;
use crate::base::examine::{self, Examined};
use crate::base::files::{self, FileError, SMALL_FILE};
use crate::base::paths::within;
use crate::base::resolve::{Resolved, existing};
use crate::base::scrub::scrub;
use crate::model::{Access, Source};
use crate::policy::{IfMissing, Method, Placement};
use crate::state::{Content, CopyEdits, Original, Reliance, SetupStep};

pub fn plan(
    builder: &mut Builder,
    hidden: Vec<PathBuf>,
    settings: &UserSettings,
) -> Result<Vec<SetupStep>, GrantError> {
    let policy = builder.policy;
    let mut planner = Planner {
        hidden,
        settings,
        builder,
        contents: BTreeMap::new(),
    };
    for request in &policy.requests {
        if request.if_missing == IfMissing::Create
            && planner.builder.store.is_private(&request.path)
        {
            planner.contents.insert(request.path.clone(), Content::Dir);
        }
    }
    for placement in &policy.placements {
        planner.place(placement)?;
    }
    planner.note_writable_agent_state();
    let steps = planner.contents.into_iter();
    Ok(steps
        .map(|(path, content)| SetupStep { path, content })
        .collect())
}

pub fn hidden_paths(builder: &Builder) -> Result<Vec<PathBuf>, GrantError> {
    let mut hidden = Vec::new();
    for pattern in &builder.policy.hide {
        // If a directory cannot be searched, the planning of the protections refuses the launch.
        for path in builder.paths_of(pattern, &mut Vec::new())? {
            hidden.extend(existing(path).map(|found| found.path));
        }
    }
    Ok(hidden)
}

struct Planner<'p, 'b> {
    builder: &'p mut Builder<'b>,
    /// A hidden file must not become readable through a copy.
    hidden: Vec<PathBuf>,
    settings: &'p UserSettings,
    /// If two policies place the same file, the later one wins.
    contents: BTreeMap<PathBuf, Content>,
}

impl Planner<'_, '_> {
    fn place(&mut self, placement: &Placement) -> Result<(), GrantError> {
        let Some(original) = self.original_of(placement)? else {
            return Ok(());
        };
        let is_hidden = self.hidden.iter().any(|dir| within(&original.path, dir));
        let content = match &placement.method {
            Method::Seed(text) => {
                self.seed(original, text);
                return Ok(());
            }
            Method::Link => self.link(placement, original),
            Method::Copy { .. } | Method::Scrub { .. } if is_hidden => Some(Content::Nothing),
            Method::Copy { .. } if !original.exists() => self.withdraw_copy(placement),
            Method::Copy { edits } => self.copy(placement, original, edits)?,
            Method::Scrub { warning } => Some(self.scrub(placement, original, warning.as_ref())?),
        };
        if let Some(content) = content {
            self.contents.insert(placement.to.clone(), content);
        }
        Ok(())
    }

    /// A login makes an agent's real home writable only for as long as it is there. Launches in
    /// every workspace must know afterwards that the settings in it may be a command's.
    fn note_writable_agent_state(&mut self) {
        for rule in self.builder.rules.iter() {
            if matches!(rule.granted().source, Source::Agent(_))
                && rule.access() == Access::Write
                && let Some(note) = self.builder.store.agent_writable_note(rule.path())
            {
                self.contents.insert(note, Content::File(Vec::new()));
            }
        }
    }

    /// Where the original is or would be. `None` if no program of the user's could open it.
    fn original_of(&self, placement: &Placement) -> Examined<Resolved> {
        let from = &placement.from;
        if matches!(placement.method, Method::Link) && self.builder.store.is_private(from) {
            // Whatever a command has left there, only a command will follow the link.
            return Ok(Some(Resolved::unchecked(from)));
        }
        match examine::outcome(from, self.builder.resolver.resolve(from)) {
            Err(path) if path.is_out_of_reach() || path.leads_nowhere() => Ok(None),
            found => found,
        }
    }

    fn seed(&mut self, file: Resolved, text: &str) {
        let builder = &self.builder;
        if !file.exists()
            && builder.rules.can_read(&file.path)
            && builder
                .trust
                .planted_link(&file, Reliance::GrantTarget)
                .is_none()
            && !builder.caller.is_nested()
        {
            self.contents.insert(file.path, Content::File(text.into()));
        }
    }

    fn link(&self, placement: &Placement, original: Resolved) -> Option<Content> {
        if original.exists() || self.builder.rules.can_write(&original.path) {
            return Some(Content::Link(original.path));
        }
        // A link from an earlier launch has lost its original. Anything else there is the agent's.
        placement.to.is_symlink().then_some(Content::Nothing)
    }

    /// A copy goes with its original. A file that has no stamp is the agent's own, and stays.
    fn withdraw_copy(&mut self, placement: &Placement) -> Option<Content> {
        let stamp = self.builder.store.stamp_of_copy(&placement.to);
        let stamp = stamp.filter(|stamp| stamp.exists())?;
        self.contents.insert(stamp, Content::Nothing);
        Some(Content::Nothing)
    }

    fn copy(
        &self,
        placement: &Placement,
        mut original: Resolved,
        edits: &CopyEdits,
    ) -> Result<Option<Content>, GrantError> {
        let opened = self.open_original(placement, &mut original)?;
        Ok(opened.map(|file| {
            Content::Copy(Original {
                file,
                path: placement.from.clone(),
                edits: edits.clone(),
            })
        }))
    }

    fn scrub(
        &mut self,
        placement: &Placement,
        mut original: Resolved,
        warning: Option<&String>,
    ) -> Result<Content, GrantError> {
        if self
            .builder
            .trust
            .planted_link(&original, Reliance::GrantTarget)
            .is_some()
        {
            return Ok(Content::Nothing);
        }
        let Some(file) = self.open_original(placement, &mut original)? else {
            return Ok(Content::Nothing);
        };
        let text =
            files::read_opened(&file, SMALL_FILE).map_err(|cause| unreadable(&original, cause))?;
        let scrubbed = scrub(&String::from_utf8_lossy(&text)).into_bytes();
        if scrubbed != text {
            self.builder.notices.extend(warning.cloned());
        } else if !self.settings.has(&original.path) {
            // Some tools read the original whatever they are told, and it holds no secret.
            self.builder
                .derive(&original, placement.origin.source.clone());
        }
        Ok(Content::File(scrubbed))
    }

    /// Opens a file to copy, unless the command could not be granted it. The launcher reads with
    /// the user's rights, so it must not be led to another file.
    fn open_original(
        &self,
        placement: &Placement,
        original: &mut Resolved,
    ) -> Result<Option<File>, GrantError> {
        if !original.is_file() {
            return Ok(None);
        }
        // An unconfined agent may save its settings anew at any moment, so they are opened first
        // and checked afterwards.
        let opened = original.open_and_update();
        let candidate = Candidate {
            target: original.clone(),
            access: Access::Read,
            origin: placement.origin.clone(),
            purpose: Purpose::Requested,
        };
        if !original.is_file() || self.builder.checks().check(&candidate).is_err() {
            return Ok(None);
        }
        match opened {
            Ok(file) => Ok(Some(file)),
            Err(cause) => Err(unreadable(original, cause.into())),
        }
    }
}

fn unreadable(original: &Resolved, cause: FileError) -> GrantError {
    GrantError::UnreadableOriginal {
        path: original.path.as_path().into(),
        cause,
    }
}
