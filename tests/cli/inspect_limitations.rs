//! What fails whatever is granted. The launch, `trace` or `doctor` says why.

use std::os::unix::fs::{MetadataExt, chown};

use crate::support::*;

fn trace(w: &World, options: Args, command: Args) -> Out {
    w.subcommand(args!["trace"], options, command).run()
}

fn doctor(w: &World) -> Cmd {
    w.inbounds([w.host.flags(), args!["doctor"]].concat())
}

#[test]
fn root_unpacks_another_users_archive_and_trace_says_why_it_cannot_keep_the_owner() {
    let worlds = World::three_hosts().needing(Need::User(User::Root));
    for w in worlds.needing(Need::RealRoot).needing(Need::Program("tar")) {
        let pack = "touch f && tar cf a.tar --owner 4321 --group 4321 f && rm f";
        w.sh(args![], pack).run().ok();
        w.launch(args![], args!["tar", "xf", "a.tar"]).run().ok();
        assert_eq!(w.path("work/f").metadata().unwrap().uid(), 0);

        let keeping = args!["tar", "xf", "a.tar", "--same-owner"];
        trace(&w, args![], keeping.clone())
            .fails()
            .says("change a file's owner")
            .says("--user");
        w.bare(keeping).run().ok();
        doctor(&w).run().ok().prints("chown");
    }
}

#[test]
fn only_root_gets_options_for_tar_and_keeps_its_own() {
    for w in World::users() {
        let launch = w
            .sh(args![], "echo \"[$TAR_OPTIONS]\"")
            .env("TAR_OPTIONS", "-v");
        launch.run().ok().prints(match w.user {
            User::Root => "[--no-same-owner -v]",
            User::Plain => "[-v]",
        });
    }
}

#[test]
fn trace_says_that_another_users_modes_bind_root() {
    let worlds = World::three_hosts().needing(Need::User(User::Root));
    for w in worlds.needing(Need::RealRoot) {
        chown(w.file("work/theirs", ""), Some(4321), None).unwrap();
        let write = args!["probe", "write", "theirs"];
        trace(&w, args![], write.clone())
            .denied()
            .says("work/theirs")
            .says("--user");
        w.bare(write).run().ok();
    }
}

/// A whole program for 32-bit x86, which exits with 0.
#[cfg(target_arch = "x86_64")]
fn program_of_32_bits() -> Vec<u8> {
    const BASE: u32 = 0x0804_8000;
    const HEADERS: u32 = 52 + 32;
    // mov eax, 1 (exit); xor ebx, ebx; int 0x80
    const CODE: [u8; 9] = [0xb8, 1, 0, 0, 0, 0x31, 0xdb, 0xcd, 0x80];
    let size = HEADERS + CODE.len() as u32;

    let mut file = b"\x7fELF\x01\x01\x01".to_vec();
    file.resize(16, 0);
    // An executable for the 386; its version, entry point, two tables and flags; the tables' sizes.
    file.extend([2, 3].into_iter().flat_map(u16::to_le_bytes));
    file.extend(
        [1, BASE + HEADERS, 52, 0, 0]
            .into_iter()
            .flat_map(u32::to_le_bytes),
    );
    file.extend([52, 32, 1, 0, 0, 0].into_iter().flat_map(u16::to_le_bytes));
    // One segment that can be read and run, and that holds the whole file.
    file.extend(
        [1, 0, BASE, BASE, size, size, 5, 4096]
            .into_iter()
            .flat_map(u32::to_le_bytes),
    );
    file.extend(CODE);
    file
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_launch_trace_and_doctor_say_that_a_32_bit_program_is_killed() {
    for w in World::three_hosts() {
        w.file("work/bytes", program_of_32_bits());
        w.bare(args!["install", "bytes", "old"]).run().ok();
        doctor(&w).run().ok().prints("32-bit");
        w.launch(args![], args!["./old"])
            .run()
            .says("old is a 32-bit program");
        w.launch(args![], args!["true"]).run().ok().omits("32-bit");

        // A kernel may be built without 32-bit programs, and then there is nothing to explain.
        let from_a_shell = args!["sh", "-c", "./old; exit"];
        let runs_outside = w.bare(from_a_shell.clone()).run().code == Some(0);
        let traced = trace(&w, args![], from_a_shell);
        assert_eq!(
            traced.stderr.contains("kills a 32-bit program"),
            runs_outside,
            "{traced}"
        );
    }
}

#[test]
fn trace_and_doctor_say_why_a_rename_across_directories_fails_at_the_first_abi() {
    let w = World::new(User::Plain, Host::old(1));
    w.file("work/a/file", "");
    let calls = args![
        "probe", "link", "a/file", "linked", ",", "rename", "a/file", "moved"
    ];
    trace(&w, args![], calls.clone())
        .denied()
        .says("2 denied")
        .says("Linux 5.19");
    doctor(&w).run().ok().prints("Linux 5.19");
    w.bare(calls).run().ok();
    if kernel_abi() > 1 {
        doctor(&World::plain()).run().ok().omits("Linux 5.19");
    }
}

#[test]
fn trace_why_and_doctor_say_that_cuda_cannot_name_its_threads() {
    for w in World::three_hosts() {
        let naming = args!["sh", "-c", "printf cuda > /proc/self/task/$$/comm"];
        trace(&w, args!["-p", "gpu"], naming.clone())
            .fails()
            .says("error 304");
        trace(&w, args![], naming.clone())
            .fails()
            .says("no denials");
        let why = "inbounds why --op write /proc/$$/task/$$/comm";
        w.sh(args![], why).run().exits(1).prints("error 304");
        doctor(&w).run().ok().prints("/proc/self/task/N/comm");
        w.bare(naming).run().ok();
    }
}

#[test]
fn doctor_names_the_shared_folders_of_docker_desktop() {
    for w in World::users().needing(Need::OwnMounts) {
        let table = w.file("mounts", "/run/host_mark/Users /work fakeowner rw 0 0\n");
        doctor(&w).run().ok().omits("fakeowner");
        let in_container = doctor(&w).bind(table, "/proc/self/mounts");
        in_container
            .run()
            .ok()
            .prints("/work: ")
            .prints("named volume");
    }
}

#[test]
fn trace_blames_a_shared_folder_of_docker_desktop_for_a_denial_of_what_is_granted() {
    for w in World::three_hosts().needing(Need::OwnMounts) {
        w.file("work/file", "");
        // Under a read-only launch, Landlock denies what the traced launch grants, as it does there.
        let write = args!["probe", "write", "file"];
        let denied = [args!["inbounds", "-p", "read-only"], write.clone()].concat();
        let trace_on = |kind: &str, command: &Args| {
            let line = format!("/run/host_mark/Users {} {kind} rw 0 0\n", w.work.display());
            let traced = w.subcommand(args!["trace"], args![], command.clone());
            traced
                .bind(w.file("mounts", line), "/proc/self/mounts")
                .run()
        };
        trace_on("fakeowner", &denied)
            .denied()
            .says("named volume")
            .says("work/file");
        trace_on("ext4", &denied).denied().omits("named volume");
        trace_on("fakeowner", &write).ok().omits("named volume");
    }
}

#[test]
fn the_gpu_policy_warns_of_error_304_only_where_nvidias_driver_is() {
    for w in World::three_hosts().needing(Need::OwnMounts) {
        // A /dev of the test's own, where the zero device plays the driver's.
        let dev = w.dir("dev");
        let null = w.file("dev/null", "");
        w.dir("dev/shm");
        w.dir("dev/pts");
        let launch = |options| w.launch(options, args!["true"]).bind("/dev/null", &null);
        let run = |cmd: Cmd| cmd.bind(&dev, "/dev").run().ok();
        run(launch(args!["-p", "gpu"])).omits("error 304");

        let control = w.file("dev/nvidiactl", "");
        run(launch(args![]).bind("/dev/zero", &control)).omits("error 304");
        run(launch(args!["-p", "gpu"]).bind("/dev/zero", &control)).says("error 304");
    }
}
