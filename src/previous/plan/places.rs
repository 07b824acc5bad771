//! The launcher's own places: temporary files, terminals, and files written for the command to read.

use std::path::PathBuf;

use super::mounts;
use crate::previous::fs;
use crate::previous::grant::{Access, Grant, Rule};
use crate::previous::store::{Given, Setup, Store};

pub struct Places {
    /// Shared directories that the mount layer replaces.
    pub private: Vec<PathBuf>,
    /// The command's TMPDIR.
    pub temp: PathBuf,
    /// Where the command's copy of the plan goes.
    pub launches: Option<PathBuf>,
    /// Everything that the grant names but that is yet to be made.
    pub setup: Vec<(PathBuf, Setup)>,
}

impl Places {
    pub fn add_to(grant: &mut Grant, given: Vec<Given>, store: &Store, mounted: bool) -> Self {
        let rules = &mut grant.rules;
        let private = if mounted {
            mounts::private_dirs(rules)
        } else {
            Vec::new()
        };
        let private_tmp = private.first().filter(|dir| !dir.ends_with("shm"));
        let own_temp = store.temp().filter(|_| private_tmp.is_none());
        let temp = private_tmp
            .cloned()
            .or(own_temp.clone())
            .unwrap_or("/dev/shm".into());
        rules.extend(own_temp.map(|dir| Rule::private(dir, Access::Write)));

        // New terminals and process pools need these, and only mounts can make them private.
        let shared = |dir: &str, access| {
            Some(Rule {
                target: fs::existing(dir.as_ref())?,
                ..Rule::private(dir, access)
            })
        };
        rules.extend(shared("/dev/pts", Access::Device));
        if !mounted {
            rules.extend(shared("/dev/shm", Access::Write));
        }

        let launches = store.dir().map(|dir| dir.join("given/launches"));
        rules.extend(
            given
                .iter()
                .map(|given| &given.dir)
                .chain(&launches)
                .map(|dir| Rule::private(dir, Access::Read)),
        );

        let to_make = rules.iter().filter(|rule| rule.target.inode.is_none());
        let mut setup: Vec<_> = to_make
            .map(|rule| (rule.target.path.clone(), Setup::Dir))
            .collect();
        setup.append(&mut grant.placements);
        for Given { dir, files } in given {
            setup.extend(
                files
                    .into_iter()
                    .map(|(name, bytes)| (dir.join(name), Setup::File(bytes))),
            );
        }
        Self {
            private,
            temp,
            launches,
            setup,
        }
    }
}
