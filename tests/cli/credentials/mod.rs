//! `--credentials outside`, against servers of the tests' own and with made-up keys.

mod benchmark;
mod echoes;
mod github;
mod lab;
mod logins;
mod options;
mod refusals;
mod servers;
mod swapping;
