//! Sending the audit records to journald, for which a socket of the test's own stands in.

use std::fs::File;
use std::io::{IoSliceMut, Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixDatagram;

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use serde_json::Value;

use crate::support::*;

const OWN_SOCKET: &str = "audit.journal_socket = '{root}/run/systemd/journal/socket'";

struct Journald(UnixDatagram);

impl Journald {
    fn start(w: &World) -> Self {
        let path = w.dir("run/systemd/journal").join("socket");
        let socket = UnixDatagram::bind(&path).unwrap();
        w.chmod(path, 0o666);
        Self(socket)
    }

    /// The message of each record that is waiting, once its other fields have been checked.
    fn lines(&self) -> Vec<Value> {
        let mut lines = Vec::new();
        while let Some(record) = self.receive() {
            let fields = Vec::from_iter(record.lines().map(|line| line.split_once('=').unwrap()));
            let line: Value = serde_json::from_str(fields[0].1).unwrap();
            let run = line["run"].as_str().unwrap();
            let others = [
                ("PRIORITY", if line["event"] == "end" { "4" } else { "6" }),
                ("SYSLOG_IDENTIFIER", "inbounds"),
                ("INBOUNDS_RUN", run),
            ];
            assert_eq!((fields[0].0, &fields[1..]), ("MESSAGE", &others[..]));
            lines.push(line);
        }
        lines
    }

    /// A record is in the datagram, or else in a file that comes with an empty one.
    #[allow(unsafe_code)]
    fn receive(&self) -> Option<String> {
        let mut bytes = vec![0; 1 << 20];
        let mut space = nix::cmsg_space!(RawFd);
        let mut data = [IoSliceMut::new(&mut bytes)];
        let flags = MsgFlags::MSG_DONTWAIT;
        let message = recvmsg::<()>(self.0.as_raw_fd(), &mut data, Some(&mut space), flags).ok()?;
        let length = message.bytes;
        let Some(ControlMessageOwned::ScmRights(passed)) = message.cmsgs().unwrap().next() else {
            return Some(String::from_utf8(bytes[..length].to_vec()).unwrap());
        };
        assert_eq!(length, 0);
        // SAFETY: the kernel has just made this descriptor for this process.
        let mut file = unsafe { File::from_raw_fd(passed[0]) };
        assert!(file.set_len(0).is_err(), "the file is not sealed");
        let mut record = String::new();
        file.rewind().unwrap();
        file.read_to_string(&mut record).unwrap();
        Some(record)
    }

    fn events(&self) -> Vec<String> {
        let lines = self.lines().into_iter();
        Vec::from_iter(lines.map(|line| line["event"].as_str().unwrap().to_owned()))
    }
}

#[test]
fn the_launcher_and_each_helper_send_their_records() {
    for w in World::three_hosts() {
        let journald = Journald::start(&w);
        w.user_policy(OWN_SOCKET);
        let script = "python3 -c \"import urllib.request as u; u.urlopen('http://other.test')\"
            inbounds true";
        let options = args!["--supervise", "--strict", "--allow-host", "allowed.test"];
        w.sh(options, script).run().ok();
        assert_eq!(journald.events(), ["launch", "proxy", "launch", "end"]);

        let out = w.sh(args!["--cwd", "two\nlines"], "true").run();
        out.refused(&[]);
        let save = args!["policy", "allow", "--host", "saved.test"];
        w.inbounds(save).run().ok();
        assert_eq!(journald.events(), ["refusal", "saved"]);
    }
}

#[test]
fn the_command_cannot_send_a_record_of_its_own() {
    for w in World::three_hosts() {
        let journald = Journald::start(&w);
        let socket = w.path("run/systemd/journal/socket");
        w.user_policy(OWN_SOCKET);
        let send = "import socket, sys
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'forged', sys.argv[1])";
        let send = args!["python3", "-c", send, socket];
        w.launch(args![], send.clone()).run().fails();
        let dump = w.launch(args![], args!["probe", "dump"]).run().json();
        assert_eq!(dump["fds"].to_string(), "[0,1,2]");

        let refused = |options, why| w.sh(options, "true").run().refused(&[why]);
        refused(args!["--without", "sockets"], "requires `sockets`");
        refused(args!["--socket", socket], "records of its own");
        refused(args!["--write", w.path("run")], "the command could write");
        assert_eq!(journald.events()[..3], ["launch", "launch", "refusal"]);

        w.bare(send).run().ok();
        assert_eq!(journald.receive().unwrap(), "forged");
    }
}

#[test]
fn without_journald_nothing_starts() {
    let w = World::plain();
    w.user_policy(OWN_SOCKET);
    let launch = || w.sh(args![], ": >ran").run();
    launch().refused(&["cannot send audit records to journald"]);
    drop(Journald::start(&w));
    launch().refused(&["Connection refused"]);
    assert!(!w.path("work/ran").exists());
}

#[test]
fn a_record_that_is_too_large_for_a_datagram_is_passed_as_a_file() {
    for w in World::three_hosts().needing(Need::User(User::Plain)) {
        let journald = Journald::start(&w);
        w.user_policy(OWN_SOCKET);
        let deep = w.dir(vec!["d".repeat(200); 12].join("/"));
        let mut options = args!["--strict"];
        for number in 0..120 {
            options.extend(args!["--read", w.dir(deep.join(number.to_string()))]);
        }
        w.sh(options, "true").run().ok();
        let lines = journald.lines();
        assert!(lines[0].to_string().len() > 250_000);
    }
}

#[test]
fn a_policy_and_a_ceiling_use_journalds_usual_socket() {
    for w in World::users().needing(Need::RealRoot) {
        let journald = Journald::start(&w);
        let launch = || w.sh(args![], "true").bind(w.path("run"), "/run").run().ok();
        w.user_policy("audit.journal = true");
        launch();
        assert_eq!(journald.events(), ["launch"]);

        w.user_policy("audit.journal = false");
        let ceiling = "version = 1\nceiling.audit_journal = true\n";
        w.etc_file("inbounds/policy.toml", ceiling);
        launch();
        assert_eq!(journald.events(), ["launch"]);
    }
}
