//! The `inbounds` program.

#![no_main]

#[path = "sys/entry.rs"]
mod entry;

fn start() -> u8 {
    inbounds::run(std::env::args_os())
}
