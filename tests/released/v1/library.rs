// The library's public functions. This compiles only while they keep their signatures.

pub fn run(args: impl IntoIterator<Item = std::ffi::OsString>) -> u8 {
    inbounds::run(args)
}

pub const COMMAND: fn() -> clap::Command = inbounds::command;
