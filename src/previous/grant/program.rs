//! Finding the command, and granting what it takes to run it and the tools on PATH.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::builder::Builder;
use super::carve;
use crate::previous::agent::Invocation;
use crate::previous::caller::var;
use crate::previous::error::{Error, Result};
use crate::previous::fs::{self, Resolved};
use crate::previous::policy::Source;
use crate::previous::text::show;

/// What an installation keeps beside its `bin`. Not `share`, which in `~/.local` is the user's data.
/// Conda's Node will not start without its `openssl.cnf`; the rest of `ssl` may hold keys.
const BESIDE_BIN: [&str; 7] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "pyvenv.cfg",
    "ssl/openssl.cnf",
    "ssl/cacert.pem",
];
/// The kernel's limit on interpreters that are scripts themselves.
const MAX_INTERPRETERS: usize = 5;

pub(super) fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&var("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into())).collect()
}

/// Finds `name` as a shell would, but passes over shims, which would only start the launcher again.
pub fn find(name: &OsStr, cwd: &Path) -> Result<PathBuf> {
    let runs = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    let candidates: Vec<_> = if name.as_bytes().contains(&b'/') {
        vec![cwd.join(name)]
    } else {
        let real = |path: &PathBuf| path.is_file() && !crate::previous::shim::is_shim(path);
        search_path()
            .iter()
            .map(|dir| cwd.join(dir).join(name))
            .filter(real)
            .collect()
    };
    if let Some(path) = candidates.iter().find(|path| runs(path)) {
        return Ok(path.clone());
    }
    Err(match candidates.iter().find(|path| path.exists()) {
        Some(path) if path.is_dir() => Error::NotExecutable(format!(
            "{} is a directory, not a command; to work in it, use --cwd",
            show(path)
        )),
        Some(path) => {
            Error::NotExecutable(format!("{} is not executable; check its mode", show(path)))
        }
        None if name.as_bytes().contains(&b'/') => Error::NotFound(format!(
            "{}: command not found, looking from {}",
            show(name),
            show(cwd)
        )),
        None => Error::NotFound(format!(
            "{}: command not found; install it, or check PATH",
            show(name)
        )),
    })
}

pub(super) fn grant_path(grant: &mut Builder) {
    for dir in search_path().iter().filter(|dir| dir.is_absolute()) {
        let Some(dir) = grant.finder.existing(dir) else {
            continue;
        };
        if dir
            .path
            .file_name()
            .is_some_and(|name| ["bin", "sbin", "shims"].iter().any(|usual| name == *usual))
        {
            installation(grant, &dir, Source::Tools);
        }
    }
}

fn installation(grant: &mut Builder, bin: &Resolved, source: Source) {
    let prefix = bin
        .path
        .parent()
        .filter(|prefix| Some(*prefix) != grant.caller.home.as_deref());
    if let Some(prefix) =
        prefix.filter(|prefix| !grant.rules.can_read(prefix) && !grant.rules.controls(bin))
    {
        for part in BESIDE_BIN
            .iter()
            .filter_map(|name| carve::plain(prefix.join(name)))
        {
            grant.derive(&part, source.clone());
        }
    }
    grant.derive(bin, source);
}

/// Grants the command's installation and its interpreters', and returns the path to run.
pub(super) fn grant(
    grant: &mut Builder,
    invocation: &Invocation,
    workspace: Option<&Resolved>,
) -> Result<PathBuf> {
    let Some(name) = invocation.command.first() else {
        return Err(Error::Refused(
            "no command was given; try `inbounds claude` or `inbounds --help`".into(),
        ));
    };
    let cwd = workspace
        .map(|dir| dir.path.clone())
        .or_else(|| std::env::current_dir().ok())
        .unwrap_or("/".into());
    let mut program =
        find(name, &cwd).map_err(|error| crate::previous::cli::or_mistyped(name, error))?;
    if crate::previous::shim::is_shim(&program) {
        program = find(program.file_name().unwrap_or(name), &cwd)?;
    }
    // The first link or script on the way that a command could have written. It grants nothing.
    let (mut next, mut doubt) = (program.clone(), None);
    for _ in 0..=MAX_INTERPRETERS {
        let Some(file) = grant.finder.existing(&next) else {
            return Err(Error::NotFound(format!(
                "{} needs {}, which was not found; install it",
                show(name),
                show(&next)
            )));
        };
        doubt = doubt.or_else(|| grant.rules.planted(&file).cloned());
        if doubt.is_none() {
            install(grant, &file);
        }
        if !grant.rules.can_read(&file.path) {
            let (name, target) = (show(name), show(&file.path));
            let (why, or_accept) = match &doubt {
                Some(path) => (
                    format!(", as a command could have written {}", show(path)),
                    grant.rules.or_accept(path),
                ),
                None => Default::default(),
            };
            return Err(Error::NotExecutable(format!(
                "{name} needs {target}, which is not granted{why}; add --read {target}{or_accept}"
            )));
        }
        let Some(interpreter) = interpreter(&file.path, &cwd) else {
            break;
        };
        doubt = doubt.or_else(|| grant.rules.is_tainted(&file.path).then_some(file.path));
        next = interpreter;
    }
    Ok(program)
}

fn install(grant: &mut Builder, file: &Resolved) {
    // The outermost one, because a package's dependencies may lie beside it.
    let modules = file
        .path
        .ancestors()
        .filter(|dir| dir.ends_with("node_modules"))
        .last();
    if let Some(modules) = modules.and_then(fs::existing) {
        grant.derive(&modules, Source::Install);
    }
    // A virtual environment's `python` is a link, and finds its libraries beside that.
    for holder in file
        .links
        .iter()
        .chain([&file.path])
        .filter_map(|path| path.parent())
    {
        if let Some(bin) = Some(holder)
            .filter(|dir| dir.ends_with("bin"))
            .and_then(fs::existing)
        {
            installation(grant, &bin, Source::Install);
        }
    }
    grant.derive(file, Source::Install);
}

/// The program named on a script's first line, looking through `env`.
fn interpreter(script: &Path, cwd: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let mut file = fs::open_now(script).ok()?;
    let length = file.read(&mut start).ok()?;
    let line = start[..length]
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n')
        .next()?;
    let mut words = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let first = Path::new(OsStr::from_bytes(words.next()?));
    if !first.ends_with("env") {
        return Some(cwd.join(first));
    }
    let name = words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='))?;
    find(OsStr::from_bytes(name), cwd).ok()
}
