//! What is done around a run: the checkpoint before it, and its supervision.

use std::time::Duration;

use super::layering::Layering;
use super::reader::Reader;
use super::schema::{self, Text};
use super::{PolicyError, Problem, Requirement};
use crate::base::os_text::OsText;
use crate::model::{Guarantee, Layer, Options, Origin, Source, parse_timeout};

#[derive(Default)]
pub struct CheckpointPolicy {
    /// Who has asked for a checkpoint, if anyone has.
    pub asked_by: Option<Source>,
    pub rebuildable: Vec<OsText>,
    pub keep: Vec<OsText>,
    pub skip: Vec<OsText>,
    pub limit_mib: u64,
    /// The first request to leave something out that is the user's own.
    narrowed_by: Option<Origin>,
}

impl Layering<'_> {
    pub fn add_supervision(
        &mut self,
        reader: Reader,
        supervise: bool,
        timeout: Option<&Text>,
    ) -> Result<(), PolicyError> {
        if let Some(text) = timeout {
            let timeout = parse_timeout(&text.value)
                .map_err(|cause| reader.error(text, Problem::Timeout(cause)))?;
            self.supervise(Some(timeout), reader.file.source());
        } else if supervise {
            self.supervise(None, reader.file.source());
        }
        Ok(())
    }

    /// A command that could send signals outside could stop its supervisor.
    fn supervise(&mut self, timeout: Option<Duration>, by: Source) {
        let supervision = self.policy.supervision.get_or_insert_default();
        if let Some(timeout) = timeout {
            supervision.limit_to(timeout);
        }
        let guarantee = Guarantee::Signals;
        self.policy.require.push(Requirement { guarantee, by });
    }

    pub fn add_checkpoint(
        &mut self,
        reader: Reader,
        wanted: &schema::Checkpoint,
    ) -> Result<(), PolicyError> {
        let checkpoint = &mut self.policy.checkpoint;
        if wanted.enabled {
            checkpoint.asked_by = Some(reader.file.source());
        }
        if let Some(limit) = wanted.limit_mib {
            checkpoint.limit_mib = limit.get().into();
        }
        for name in &wanted.rebuildable {
            if name.value.contains('/') {
                return Err(reader.error(name, Problem::PathAmongNames));
            }
            checkpoint.rebuildable.push(OsText::from(&name.value));
        }
        checkpoint.keep.extend(patterns(reader, &wanted.keep)?);
        checkpoint.skip.extend(patterns(reader, &wanted.skip)?);

        if !matches!(reader.file.layer, Layer::System | Layer::BuiltIn)
            && let Some(text) = wanted.skip.first().or(wanted.rebuildable.first())
        {
            checkpoint.narrowed_by.get_or_insert(reader.origin(text));
        }
        Ok(())
    }

    pub fn add_run_options(&mut self, options: &Options) -> Result<(), PolicyError> {
        if options.timeout.is_some() {
            self.supervise(options.timeout, Source::Option("--timeout".into()));
        } else if options.supervise {
            self.supervise(None, Source::Option("--supervise".into()));
        }

        let checkpoint = &mut self.policy.checkpoint;
        if options.checkpoint {
            checkpoint.asked_by = Some(Source::Option("--checkpoint".into()));
        }
        for given in &options.checkpoint_skip {
            let option = "--checkpoint-skip";
            let pattern = self.scope.caller.expand(option, given)?;
            checkpoint.skip.push(OsText(pattern.into()));
            checkpoint.narrowed_by.get_or_insert(Origin::option(option));
        }
        Ok(())
    }

    /// A user who could leave out everything would have lifted the ceiling.
    pub fn check_checkpoint_is_whole(&self) -> Result<(), PolicyError> {
        match &self.policy.checkpoint.narrowed_by {
            Some(origin) if self.policy.ceiling.requires_checkpoint => {
                Err(PolicyError::SkipUnderCeiling(origin.clone()))
            }
            _ => Ok(()),
        }
    }
}

fn patterns(reader: Reader, texts: &[Text]) -> Result<Vec<OsText>, PolicyError> {
    let patterns = reader.patterns(texts)?.into_iter();
    Ok(patterns.map(|each| OsText(each.pattern.into())).collect())
}
