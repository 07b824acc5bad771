//! Adding a section's `[[settings]]` and `[[redirect]]` tables to a policy.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::layering::Layering;
use super::reader::{IfUnset, Reader};
use super::schema::Text;
use super::schema::settings::{RedirectedDir, ToolFiles};
use super::{PolicyError, Problem};
use crate::base::paths::is_relative_name;
use crate::model::{Layer, Origin};

/// A `[[settings]]` table. Its paths are expanded later, with the variables that the command gets.
pub struct ToolSettings {
    pub table: Rc<ToolFiles>,
    /// Where its relative `files` start. A built-in policy has none.
    pub base: Option<PathBuf>,
    pub origin: Origin,
}

/// A `[[redirect]]` table, with its paths expanded.
pub struct RecordedDir {
    pub from: PathBuf,
    pub to: PathBuf,
    pub record: PathBuf,
    pub key: String,
    pub signs: Vec<String>,
    pub variables: Vec<String>,
    pub warning: Option<String>,
    pub origin: Origin,
}

impl Layering<'_> {
    pub fn add_settings(
        &mut self,
        reader: Reader,
        tables: &[Rc<ToolFiles>],
    ) -> Result<(), PolicyError> {
        for table in tables {
            if reader.file.layer != Layer::BuiltIn {
                check_paths(reader, table)?;
            }
            self.policy.settings.push(ToolSettings {
                table: Rc::clone(table),
                base: reader.base_dir().map(Path::to_owned),
                origin: Origin::new(reader.file.layer, reader.file.source()),
            });
        }
        Ok(())
    }

    pub fn add_redirect(&mut self, reader: Reader, dir: &RedirectedDir) -> Result<(), PolicyError> {
        check_relative(reader, &dir.record)?;
        let (Some(from), Some(to)) = (reader.path(&dir.from)?, reader.path(&dir.to)?) else {
            return Ok(());
        };
        if !self.scope.store.is_private(&to) {
            return Err(reader.error(&dir.to, Problem::TargetNotPrivate));
        }
        if dir
            .variables
            .iter()
            .any(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            return Err(reader.error(&dir.from, Problem::BadVariableName));
        }
        self.policy.recorded_dirs.push(RecordedDir {
            from,
            to,
            record: dir.record.value.as_str().into(),
            key: dir.key.clone(),
            signs: dir.signs.to_vec(),
            variables: dir.variables.to_vec(),
            warning: dir.warning.clone(),
            origin: reader.origin(&dir.from),
        });
        Ok(())
    }
}

fn check_paths(reader: Reader, table: &ToolFiles) -> Result<(), PolicyError> {
    for text in &table.files {
        reader.with(IfUnset::Skip).path(text)?;
    }
    for text in table
        .config
        .iter()
        .chain(&table.above)
        .chain(&table.fallback)
    {
        check_relative(reader, text)?;
    }
    Ok(())
}

fn check_relative(reader: Reader, text: &Text) -> Result<(), PolicyError> {
    let path = Path::new(&text.value);
    if !is_relative_name(path) || path.starts_with("~") {
        return Err(reader.error(text, Problem::BadEntry));
    }
    Ok(())
}
