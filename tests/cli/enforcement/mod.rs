//! Each guarantee against the running kernel. These tests also run on older kernels in a bare
//! initramfs, so they use only `sh` and the probe, and ask the kernel what to expect.

mod broker;
mod covers;
mod files;
mod mounts;
mod privileges;
mod processes;
mod properties;
mod report;
mod scheduling;
mod sockets;
mod terminal;
