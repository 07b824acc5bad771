//! The proxy as a process: what it holds, what it may do, and when it ends.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};

use super::lab::*;
use crate::support::*;

fn allowlist() -> Args {
    args!["--allow-host", "a.test", "--allow-port", "81"]
}

#[test]
fn the_command_keeps_its_pid_and_status_and_inherits_no_child_or_descriptor() {
    in_own_network(|| {
        for w in World::users() {
            w.sh(allowlist(), "exit 7").run().exits(7);
            let running = w.launch(allowlist(), args!["probe", "dump"]).spawn();
            let pid = running.pid;
            let dump = running.wait().json();
            assert_eq!(dump["pid"], pid);
            let bare = w.bare(args![w.bin.join("probe"), "dump"]).run().json();
            assert_eq!(dump["fds"].to_string(), "[0,1,2]");
            for field in ["SigIgn", "SigBlk"] {
                assert_eq!(dump["status"][field], bare["status"][field]);
            }
            let inside = Inside::start(&w, allowlist());
            assert_ne!(status(the_proxy(&w), "PPid"), inside.pid().to_string());
        }
    });
}

#[test]
fn it_ends_with_the_command_however_that_ends_even_with_streams_open() {
    in_own_network(|| {
        serve("127.0.0.1:81", echo);
        for w in World::users() {
            let gone = || wait_until("the proxy has ended", || w.helpers().is_empty());
            let inside = Inside::start(&w, allowlist());
            let mut stream = inside.tunnel("localhost:81");
            kill(inside.pid(), Signal::SIGKILL).unwrap();
            gone();
            assert_eq!(stream.read(&mut [0]).unwrap(), 0);
            w.sh(allowlist(), "true").run().ok();
            gone();
            let broken = w.script("work/broken", "#!/no/such/interpreter\n");
            assert_ne!(w.launch(allowlist(), args![broken]).run().code, Some(0));
            gone();
        }
    });
}

#[test]
fn if_it_dies_the_network_stays_closed() {
    in_own_network(|| {
        serve("0.0.0.0:81", echo);
        let w = World::plain();
        let inside = Inside::start(&w, allowlist());
        assert!(inside.connect("127.0.0.1:81").is_some());
        kill(the_proxy(&w), Signal::SIGKILL).unwrap();
        for address in ["proxy", "127.0.0.1:81", "192.0.2.1:81"] {
            wait_until("it is closed", || inside.connect(address).is_none());
        }
    });
}

#[test]
fn it_holds_none_of_the_callers_pipes_open() {
    in_own_network(|| {
        let w = World::plain();
        // Descriptor 7 is one more copy of the pipe, which the launcher is told to keep.
        let script = "$0 --allow-port 81 --keep-fd 7 -- \
                      sh -c 'echo up; exec sleep 60 <&- >&- 2>&- 7>&-' 7>&1 2>&1";
        let mut command = w
            .bare(args![
                "sh",
                "-c",
                format!("exec {script}"),
                w.bin.join("inbounds")
            ])
            .command();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = String::new();
        child
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut said)
            .unwrap();
        wait_until("nothing reads its input", || {
            child.stdin.as_ref().unwrap().write(b"x").is_err()
        });
        let running = w.helpers().len();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!((said.as_str(), running), ("up\n", 1));
    });
}

#[test]
fn it_outlives_the_terminals_signals_and_a_client_that_vanishes() {
    in_own_network(|| {
        serve("127.0.0.1:81", |mut stream| {
            while stream.write_all(&[0; 65536]).is_ok() {}
        });
        let w = World::plain();
        let signals = [
            Signal::SIGINT,
            Signal::SIGQUIT,
            Signal::SIGHUP,
            Signal::SIGTSTP,
        ];
        let inside = Inside::of(w.sh(allowlist(), "trap '' INT QUIT HUP TSTP; exec probe dial"));
        for signal in signals {
            killpg(inside.pid(), signal).unwrap();
            inside
                .tunnel("localhost:81")
                .read_exact(&mut [0; 99])
                .unwrap();
        }
        inside.gets("b.test:443", &["403"]);
    });
}

#[test]
fn ctrl_c_on_a_real_terminal_reaches_only_the_command() {
    in_own_network(|| {
        serve("127.0.0.1:81", drop);
        let script =
            "trap 'probe tcp 127.0.0.1:81; exit' INT; echo ready; while :; do sleep 0.1; done";
        let w = World::plain();
        let mut terminal = w.sh(allowlist(), script).pty();
        terminal.expect("ready");
        terminal.send("\x03");
        terminal.expect("ok");
    });
}

#[test]
fn it_runs_with_no_privilege_under_a_filter() {
    in_own_network(|| {
        let check = |w: &World, options: Args, uid: u32| {
            let _inside = Inside::start(w, [allowlist(), options].concat());
            let field = |name| status(the_proxy(w), name);
            assert_eq!([field("NoNewPrivs"), field("Seccomp")], ["1", "2"]);
            assert_eq!([field("CapEff"), field("CapPrm")], ["0000000000000000"; 2]);
            assert_eq!(field("Uid"), uid.to_string());
        };
        for w in World::users() {
            check(&w, args![], w.user.owner());
        }
        let w = World::new(User::Root, Host::NEWEST);
        if w.meets(Need::RealRoot) {
            for dir in [&w.work, &w.home, &w.path("tmp")] {
                std::os::unix::fs::chown(dir, Some(4321), Some(4321)).unwrap();
            }
            check(&w, args!["--user", "4321:4321"], 4321);
        }
    });
}

#[test]
fn it_cannot_read_even_the_workspace() {
    in_own_network(|| {
        web_server("192.0.2.1:443");
        for w in World::users().map(named) {
            let original = w.etc_file("hosts", "192.0.2.1 a.test\n");
            let inside = Inside::start(&w, allowlist());
            inside.gets("a.test:443", &["hello from"]);
            let names = w.file("work/hosts", w.read(&original));
            fs::remove_file(original).unwrap();
            std::os::unix::fs::symlink(&names, w.path("etc/hosts")).unwrap();
            w.bare(args!["probe", "resolve", "a.test"]).run().ok();
            inside.gets("a.test:443", &["502"]);
        }
    });
}

#[test]
fn it_follows_a_resolver_configuration_that_is_linked_elsewhere_and_replaced() {
    in_own_network(|| {
        name_server();
        web_server("192.0.2.1:443");
        let w = named(World::plain());
        let target = w.file("run/resolve/stub.conf", "nameserver 127.0.0.9\n");
        fs::remove_file(w.path("etc/resolv.conf")).unwrap();
        std::os::unix::fs::symlink(&target, w.path("etc/resolv.conf")).unwrap();
        // With no configuration at all, the C library would ask 127.0.0.1 too.
        let inside = Inside::start(&w, allowlist());
        fs::rename(w.file("run/resolve/new", "nameserver 127.0.0.8\n"), &target).unwrap();
        inside.gets("a.test:443", &["502"]);
        fs::rename(
            w.file("run/resolve/new", "nameserver 127.0.0.1\n\n"),
            &target,
        )
        .unwrap();
        inside.gets("a.test:443", &["hello from"]);
    });
}

#[test]
fn it_follows_a_hosts_file_that_is_replaced() {
    in_own_network(|| {
        web_server("192.0.2.1:443");
        let w = named(World::plain());
        let hosts = w.etc_file("hosts", "");
        let inside = Inside::start(&w, allowlist());
        inside.gets("a.test:443", &["502"]);
        fs::rename(w.etc_file("new", "192.0.2.1 a.test\n"), hosts).unwrap();
        inside.gets("a.test:443", &["hello from"]);
    });
}

#[test]
fn the_command_cannot_look_into_it() {
    in_own_network(|| {
        for w in World::on([
            Host::NEWEST,
            Host {
                max_abi: Some(2),
                namespaces: true,
            },
        ]) {
            let script = "until [ -s pid ]; do sleep 0.01; done; read p <pid; \
                          probe read /proc/$p/environ , read /proc/$p/mem , \
                          ptrace $p , pidfd-getfd $p";
            let options = [allowlist(), args!["--no-broker"]].concat();
            let running = w.sh(options, script).spawn();
            wait_until("the command has started", || {
                fs::read(format!("/proc/{}/comm", running.pid)).unwrap() == b"sh\n"
            });
            w.file("work/pid", format!("{}\n", the_proxy(&w)));
            running.wait().denied().omits("ESRCH").omits("ENOENT");
        }
    });
}
