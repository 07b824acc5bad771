//! How the C library looks up users and hosts.

/// A static binary cannot safely load the host's name-service modules, so it uses those that are
/// built into the C library.
#[cfg(all(target_feature = "crt-static", target_env = "gnu"))]
pub fn configure() {
    use libc::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }

    for (database, services) in [
        (c"passwd", c"files"),
        (c"group", c"files"),
        (c"initgroups", c"files"),
        (c"hosts", c"files dns"),
    ] {
        // SAFETY: both are C strings, and no other thread can be looking up a name.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

/// A dynamically linked binary uses the host's own name services.
#[cfg(not(all(target_feature = "crt-static", target_env = "gnu")))]
pub fn configure() {}
