//! Projects' own policies, which a command may be able to rewrite.

use std::path::Path;

use super::file::PROJECT_FILE;
use super::layer::Layering;
use super::{File, Layer, Policy, Scope};
use crate::previous::error::{Result, refuse};
use crate::previous::grant::Access;
use crate::previous::review::Record;
use crate::previous::text::show;

impl Policy {
    /// Applies the workspace's file and, if its repository is granted, that of every repository
    /// above it: a command can make a nearer one.
    pub(super) fn add_projects(&mut self, history: &Record, scope: &Scope) -> Result<()> {
        let (Some(workspace), outer) = (scope.workspace, scope.caller.outer.as_ref()) else {
            return Ok(());
        };
        self.add_project(workspace, history, scope)?;
        for dir in workspace.ancestors().skip(1) {
            if self.repository
                && history.is_top(dir)
                && outer.is_none_or(|outer| outer.gives(Access::Read, dir))
            {
                self.add_project(
                    dir,
                    &Record::of(&scope.store.of_dir(dir), outer.is_some())?,
                    scope,
                )?;
            }
        }
        Ok(())
    }

    /// Applies the file in `dir`, and each earlier version that `dir`'s record holds.
    fn add_project(&mut self, dir: &Path, record: &Record, scope: &Scope) -> Result<()> {
        let file = read(dir)?;
        Layering::new(self, scope).add_all(&file)?;
        let text = file.map(|file| file.text.into_owned());
        let lost: Vec<_> = record
            .project
            .iter()
            .filter(|earlier| Some(*earlier) != text.as_ref())
            .collect();
        for (number, text) in (1..).zip(&lost) {
            let name = format!("{PROJECT_FILE} (earlier version {number})");
            let file = File::parse(
                Layer::Project,
                name.clone().into(),
                Some(dir.join(name)),
                (*text).clone().into(),
            )?;
            Layering::new(self, scope).add(&file)?;
        }
        if !lost.is_empty() {
            let until = format!("`inbounds review --accept` in {}", show(dir));
            self.warnings.push(format!(
                "{PROJECT_FILE} has changed; its earlier restrictions hold until {until}"
            ));
        }
        self.projects
            .extend(text.map(|text| (dir.to_owned(), text)));
        Ok(())
    }
}

/// The command can make this a link to any file, so an error then quotes nothing from it.
fn read(dir: &Path) -> Result<Option<File>> {
    let path = dir.join(PROJECT_FILE);
    match File::read_if_present(&path, Layer::Project) {
        Err(_) if path.is_symlink() => {
            refuse!(
                "{} is a link to something that is not a project policy; `inbounds policy check {0}` says why",
                show(&path)
            )
        }
        read => read,
    }
}
