//! Random files, directories, links, devices and sockets, in and around a world.

use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use nix::sys::stat::{Mode, SFlag, makedev, mknod};
use tempfile::TempDir;

use crate::support::*;

/// Names that are prefixes of one another catch comparisons of text instead of components.
const NAMES: [&str; 5] = ["a", "ab", "a b", "é", "-x"];

/// What a path leads to, once its links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Directory,
    /// A script, which can be read, appended to and run.
    File,
    Device,
    Socket,
    /// Nothing yet, in a directory that exists.
    Missing,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
}

pub struct Tree {
    pub entries: Vec<Entry>,
    listeners: Vec<UnixListener>,
    in_tmp: TempDir,
}

impl Tree {
    /// Grows in the workspace, beside it, in home and in /tmp.
    pub fn grow(w: &World, rng: &mut Rng) -> Tree {
        let mut tree = Tree {
            entries: Vec::new(),
            listeners: Vec::new(),
            in_tmp: TempDir::with_prefix_in("ib-", "/tmp").unwrap(),
        };
        let tops = [
            w.work.clone(),
            w.other.clone(),
            w.dir(w.home.join("data")),
            tree.in_tmp.path().to_owned(),
        ];
        let mut directories = tops.to_vec();
        for _ in 0..6 {
            let parent = rng.choice(&directories).unwrap();
            let directory = w.dir(parent.join(rng.choice(NAMES).unwrap()));
            if !directories.contains(&directory) {
                directories.push(directory);
            }
        }
        for directory in &directories {
            tree.fill(w, rng, directory);
        }
        for device in ["/dev/null", "/dev/zero"] {
            tree.add(device.into(), Kind::Device);
        }
        for n in 0..6 {
            let directory = rng.choice(&directories).unwrap();
            tree.link(w, rng, directory.join(format!("link{n}")));
        }
        for top in tops {
            w.own(top);
        }
        tree
    }

    pub fn of_kinds(&self, kinds: &[Kind]) -> Vec<&Entry> {
        let entries = self.entries.iter();
        entries
            .filter(|entry| kinds.contains(&entry.kind))
            .collect()
    }

    /// An entry of one of these kinds.
    pub fn choose(&self, rng: &mut Rng, kinds: &[Kind]) -> &Entry {
        rng.choice(self.of_kinds(kinds))
            .expect("an entry of every kind")
    }

    /// Removes what the probe has made, so that it can be made again.
    pub fn remove_new_files(&self) {
        for entry in &self.entries {
            if entry.kind == Kind::Missing && entry.path.exists() {
                std::fs::remove_file(&entry.path).unwrap();
            }
        }
    }

    fn add(&mut self, path: PathBuf, kind: Kind) {
        self.entries.push(Entry { path, kind });
    }

    fn fill(&mut self, w: &World, rng: &mut Rng, directory: &Path) {
        self.add(directory.into(), Kind::Directory);
        self.add(directory.join("missing"), Kind::Missing);

        // The second name is protected by default.
        let name = rng.choice(["file", "file", ".envrc"]).unwrap();
        self.add(w.script(directory.join(name), "#!/bin/sh\n"), Kind::File);

        let socket = directory.join("socket");
        self.listeners.push(UnixListener::bind(&socket).unwrap());
        self.add(socket, Kind::Socket);

        let device = directory.join("device");
        make_null_device(&device);
        self.add(device, Kind::Device);
    }

    /// Makes a link to any entry that exists, which may be a link itself.
    fn link(&mut self, w: &World, rng: &mut Rng, path: PathBuf) {
        let kinds = [Kind::Directory, Kind::File, Kind::Device, Kind::Socket];
        let target = self.choose(rng, &kinds).clone();
        w.link(&path, &target.path);
        for entry in self.entries.clone() {
            let is_child = entry.path.parent() == Some(&target.path);
            if is_child && entry.kind != Kind::Missing {
                self.add(path.join(entry.path.file_name().unwrap()), entry.kind);
            }
        }
        self.add(path, target.kind);
    }
}

/// Only root can make a device, and only some file systems let it work. Otherwise a link takes its
/// place, so that a seed gives the same tree everywhere.
fn make_null_device(path: &Path) {
    let mode = Mode::S_IRUSR | Mode::S_IWUSR;
    if mknod(path, SFlag::S_IFCHR, mode, makedev(1, 3)).is_ok() {
        if std::fs::read(path).is_ok() {
            return;
        }
        std::fs::remove_file(path).unwrap();
    }
    std::os::unix::fs::symlink("/dev/null", path).unwrap();
}
