//! The kernel's numbers that the `libc` crate lacks. They are the same on x86-64 and on aarch64.

use libc::c_int;

pub const F_SETSIG: c_int = 10;
pub const F_SETOWN_EX: c_int = 15;

/// `setxattrat`, `removexattrat` and `file_setattr`.
pub const NEWER_METADATA_CALLS: [i64; 3] = [463, 466, 469];

/// The ioctls that make a file send signals.
pub const SIGNAL_REQUESTS: [u32; 3] = [
    0x5452, // FIOASYNC
    0x8901, // FIOSETOWN
    0x8902, // SIOCSPGRP
];

/// The ioctls that change a file through a descriptor that is only open for reading.
pub const FILE_FLAG_REQUESTS: [u32; 11] = [
    0x4008_6602, // FS_IOC_SETFLAGS, which `chattr` uses
    0x401c_5820, // FS_IOC_FSSETXATTR
    0x4008_7602, // FS_IOC_SETVERSION
    0x4008_6604, // EXT4_IOC_SETVERSION
    0x0000_6609, // EXT4_IOC_MIGRATE
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800c_6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x4008_941a, // BTRFS_IOC_SUBVOL_SETFLAGS
    0xc0c8_9425, // BTRFS_IOC_SET_RECEIVED_SUBVOL
    0x4004_7211, // FAT_IOCTL_SET_ATTRIBUTES
    0x4004_f50d, // F2FS_IOC_SET_PIN_FILE
];

/// The ioctls with which btrfs makes and removes directories without asking Landlock.
pub const SUBVOLUME_REQUESTS: [u32; 6] = [
    0x5000_9401, // BTRFS_IOC_SNAP_CREATE
    0x5000_940e, // BTRFS_IOC_SUBVOL_CREATE
    0x5000_940f, // BTRFS_IOC_SNAP_DESTROY
    0x5000_9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x5000_9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x5000_943f, // BTRFS_IOC_SNAP_DESTROY_V2
];
