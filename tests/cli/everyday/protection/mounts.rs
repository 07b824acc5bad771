use super::*;

fn enforced(plan: &serde_json::Value, guarantee: &str) -> bool {
    plan["guarantees"][guarantee]["enforced"] == true
}

#[test]
fn metadata_changes_only_in_writable_grants() {
    let change = |path: &Path| args!["chmod", path, ",", "utimes", path, ",", "chown", path];
    for w in mounted() {
        let readable = w.file("docs/page", "");
        let options = args!["--read", w.path("docs")];
        w.allows(options.clone(), change(&w.file("work/file", "")));
        w.allows(args![], change(&w.file(w.cache().join("file"), "")));
        for path in [&w.secret, &readable, &w.home] {
            w.denies(options.clone(), change(path));
        }
        w.denies(options, change(Path::new("../other")));
    }
}

#[test]
fn mounts_inside_a_grant_stay_writable_and_those_outside_do_not() {
    for w in mounted() {
        let volume = w.dir("volume");
        let run = |cmd: Cmd| {
            let cmd = cmd.bind(&volume, w.dir("work/mounted"));
            cmd.bind(&volume, w.dir("other/mounted")).run()
        };
        run(w.inside("touch mounted/new")).ok();
        assert!(volume.join("new").exists());
        run(w.inside("chmod 600 ../other/mounted/new")).fails();
        run(w.outside("chmod 600 ../other/mounted/new")).ok();
    }
}

#[test]
fn tmp_and_shared_memory_are_private() {
    for w in mounted() {
        for dir in ["/tmp", "/dev/shm"] {
            let shared = w.dir(format!("shared{dir}"));
            w.file(shared.join("theirs"), "");
            let script = format!("test ! -e {dir}/theirs; cp /bin/true {dir}/mine; {dir}/mine");
            w.inside(&script).bind(&shared, dir).run().ok();
            assert!(!shared.join("mine").exists());
            w.outside(&script).bind(&shared, dir).run().fails();
        }
    }
}

#[test]
fn the_users_other_terminals_are_out_of_reach() {
    for w in mounted() {
        let other = w.bare(args!["cat"]).pty();
        let calls = args!["read", other.path, ",", "write", other.path];
        w.denies(args![], calls.clone());
        let on_a_terminal = w.launch(args![], [args!["probe"], calls].concat());
        on_a_terminal.pty().wait().denied();
    }
}

#[test]
fn the_command_keeps_its_pid_and_user_and_no_mount_leaks_out() {
    for w in mounted() {
        w.repository("work");
        let running = w.inside("echo $$ $(id -u); : >made").spawn();
        let expected = format!("{} {}\n", running.pid, w.user.uid());
        running.wait().ok().prints(expected);
        let mounts = std::fs::read_to_string("/proc/self/mountinfo").unwrap();
        assert!(!mounts.contains(w.root.to_str().unwrap()));
    }
}

#[test]
fn without_namespaces_the_plan_and_one_line_say_what_is_missing() {
    for w in World::each() {
        let plan = w.plan(args![], args!["true"]);
        for guarantee in ["metadata", "protect"] {
            assert_eq!(enforced(&plan, guarantee), w.has_mounts());
        }
        if !w.has_mounts() {
            let said = |out: &Out| one_line(out, &["metadata", "protect"]);
            w.inside("true").run().ok().check(said, "one line");
            let knowingly = w.sh(args!["--without", "metadata,protect"], "true");
            knowingly.run().ok().omits("protect");
        }
    }
}

/// Ubuntu 24.04 lets `unshare` succeed and then denies what needs a capability. Containers deny
/// `unshare` or the mount calls, and old ones answer ENOSYS for calls they do not know.
#[test]
fn a_host_that_denies_part_of_the_way_is_found_out_before_entering() {
    use libc::*;
    let mounts = [SYS_mount, SYS_mount_setattr, SYS_open_tree, SYS_move_mount];
    let hosts: [(&[c_long], c_int); 4] = [
        (&mounts, EACCES),
        (&mounts, EPERM),
        (&mounts[1..], ENOSYS),
        (&[SYS_unshare], EPERM),
    ];
    let namespaces = args!["readlink", "/proc/self/ns/user", "/proc/self/ns/mnt"];
    for (calls, errno) in hosts {
        for w in mounted() {
            let run = |cmd: Cmd| {
                let deny = |call: &c_long| args!["with-errno", call.to_string(), errno.to_string()];
                calls.iter().map(deny).fold(cmd, Cmd::with).run()
            };
            let out = run(w.launch(args![], namespaces.clone())).ok();
            if is_real_root() || w.user == User::Plain {
                assert_eq!(out.stdout, w.bare(namespaces.clone()).run().stdout);
            }
            out.says("protect");
            run(w.inside(": >made; ! cat ../other/secret")).ok();
            let plan = run(w.subcommand(args!["plan", "--json"], args![], args!["true"])).json();
            assert!(!enforced(&plan, "protect"));
            run(w.sh(args!["--require", "protect", "--no-broker"], "true")).refused(&["protect"]);
        }
    }
}

#[test]
fn ssh_accepts_the_systems_included_configuration() {
    for w in mounted().needing(Need::Program("ssh")) {
        w.passwd();
        w.etc_file("ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n");
        w.etc_file("ssh/ssh_config.d/corp.conf", "Port 2222\n");
        // -G prints the settings and connects to nothing.
        let out = w.launch(args![], args!["ssh", "-G", "host.invalid"]).run();
        out.ok().prints("port 2222");
    }
}
