//! The `inbounds` program.
//!
//! It has a C `main` because Rust's own would ignore SIGPIPE and reopen closed standard
//! descriptors, and the command is to inherit both exactly as the caller left them.

#![no_main]

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    inbounds::run(std::env::args_os()).into()
}
