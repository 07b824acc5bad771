//! Projects' own policies, which a command may be able to rewrite.

use std::collections::BTreeSet;
use std::path::Path;

use super::file::PROJECT_FILE;
use super::{File, Layer};
use crate::error::{Result, refuse};
use crate::text::{Os, show};

/// Files, each with a text that it has or had.
pub type Versions = BTreeSet<(Os, String)>;

/// The workspace's file and, where the `repository` is granted, those at the tops of the
/// repositories above it. Then each `earlier` version of them that is no longer on disk.
pub fn files(workspace: &Path, repository: bool, earlier: &Versions) -> Result<(Vec<File>, Vec<File>)> {
    let tops = workspace.ancestors().skip(1).filter(|dir| repository && dir.join(".git").exists());
    let current = tops.chain([workspace]).filter_map(|dir| read(dir).transpose()).collect::<Result<Vec<_>>>()?;
    let lost = earlier.iter().filter(|(path, text)| {
        let on_disk = current.iter().any(|file| file.path.as_deref() == Some(path) && file.text == *text);
        !on_disk && (repository || path.parent() == Some(workspace))
    });
    let revive = |(number, (path, text)): (u32, &(Os, String))| {
        let name = format!("{PROJECT_FILE} (earlier version {number})");
        File::parse(Layer::Project, name.clone().into(), Some(path.with_file_name(name)), text.clone().into())
    };
    let lost = (1..).zip(lost).map(revive).collect::<Result<_>>()?;
    Ok((current, lost))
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
