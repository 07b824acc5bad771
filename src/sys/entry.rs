//! The program's C `main`. This file belongs to the binary, not to the library.
//!
//! Rust's own start-up code would ignore SIGPIPE and reopen closed standard descriptors, and the
//! command must inherit both exactly as the caller left them.

#![allow(unsafe_code)]

#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    super::start().into()
}
