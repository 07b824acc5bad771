use std::os::unix::net::UnixListener;

use super::*;

/// Below ABI 9 one socket cannot be let through without all.
fn socket_policy(w: &World, name: &str) -> Args {
    let mut options = args!["--policy", name];
    if w.host.abi() < 9 {
        options.extend(args!["--without", "sockets"]);
    }
    options
}

#[test]
fn ssh_agent_signs_a_commit_while_the_key_stays_closed() {
    let prepare = "mkdir -m700 ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519
        ssh-add -q ~/.ssh/id_ed25519; git config gpg.format ssh
        git config user.signingKey ~/.ssh/id_ed25519.pub";
    let sign = "git commit -qS --allow-empty -m signed && git cat-file commit HEAD";
    for w in worlds()
        .needing(Need::Program("ssh-agent"))
        .needing(Need::OwnMounts)
    {
        w.passwd();
        w.repository("work");
        // ssh-agent's socket usually lies in /tmp, which the mount layer replaces.
        let tmp = w.dir("shared-tmp");
        let socket = "/tmp/agent.sock";
        let run = |cmd: Cmd| cmd.bind(&tmp, "/tmp").env("SSH_AUTH_SOCK", socket).run();
        let agent = w.bare(args!["ssh-agent", "-Da", tmp.join("agent.sock")]);
        let _agent = agent.spawn();
        wait_until("ssh-agent listens", || tmp.join("agent.sock").exists());
        run(w.outside(prepare)).ok();

        run(w.sh(args!["--env", "SSH_AUTH_SOCK"], "ssh-add -l")).fails();
        let options = socket_policy(&w, "ssh-agent");
        run(w.sh(options.clone(), sign))
            .ok()
            .prints("SSH SIGNATURE");
        run(w.sh(options, "cat ~/.ssh/id_ed25519")).fails();
        run(w.outside("cat ~/.ssh/id_ed25519")).ok();
    }
}

#[test]
fn ssh_agent_without_an_agent_is_refused() {
    let w = World::plain();
    let out = w.sh(socket_policy(&w, "ssh-agent"), "true").run();
    out.refused(&["SSH_AUTH_SOCK"]);
}

#[test]
fn gh_passes_the_token_and_its_login_read_only() {
    for w in worlds() {
        let hosts = w.file(w.in_home(".config/gh/hosts.yml"), "login\n");
        let script = "printenv GH_TOKEN; cat ~/.config/gh/hosts.yml";
        let run = |options| w.sh(options, script).env("GH_TOKEN", "dummy").run();
        run(args![]).fails().omits("dummy");
        run(args!["--policy", "gh"]).ok().prints("dummy\nlogin\n");
        w.denies(args!["--policy", "gh"], args!["write", hosts]);
    }
}

#[test]
fn gpu_opens_the_cards_devices_and_no_others() {
    for w in worlds().needing(Need::OwnMounts) {
        // A /dev of the test's own, where the zero device plays the card.
        let dev = w.dir("dev");
        let names = ["null", "nvidia0", "kvm"];
        let [null, card, other] = names.map(|name| w.file(dev.join(name), ""));
        w.dir("dev/shm");
        w.dir("dev/pts");
        let run = |cmd: Cmd| {
            let cmd = cmd.bind("/dev/null", &null).bind("/dev/zero", &card);
            cmd.bind("/dev/full", &other).bind(&dev, "/dev").run()
        };
        let open = |path| args!["probe", "write", path];
        run(w.launch(args![], open("/dev/nvidia0"))).denied();
        run(w.launch(args!["-p", "gpu"], open("/dev/nvidia0"))).ok();
        run(w.launch(args!["-p", "gpu"], open("/dev/kvm"))).denied();
        run(w.bare(open("/dev/kvm"))).ok();
    }
}

#[test]
fn docker_reaches_the_socket_and_says_what_that_amounts_to() {
    for w in worlds().needing(Need::OwnMounts) {
        let run_dir = w.dir("run");
        let _daemon = UnixListener::bind(run_dir.join("docker.sock")).unwrap();
        w.own(&run_dir);
        let connect = |options| {
            let launch = w.launch(options, args!["probe", "connect", "/run/docker.sock"]);
            launch.bind(&run_dir, "/run").run()
        };
        connect(args![]).denied();
        let out = connect(socket_policy(&w, "docker"));
        out.ok().says("full access");
    }
}

#[test]
fn shared_caches_opens_the_caches_but_no_program_or_token() {
    let fill = r#": >"$CARGO_HOME/registry/a"; : >"$NPM_CONFIG_CACHE/a"; : >"$PIP_CACHE_DIR/a""#;
    for w in worlds() {
        let caches = [".cargo/registry", ".npm", ".cache/pip"].map(|name| w.dir(w.in_home(name)));
        let options = args!["--policy", "shared-caches"];
        w.sh(options.clone(), fill).run().ok();
        assert!(caches.iter().all(|dir| dir.join("a").exists()));
        let program = w.dir(w.in_home(".cargo/bin")).join("planted");
        let token = w.file(w.in_home(".cargo/credentials.toml"), "dummy");
        w.denies(options, args!["create", program, ",", "read", token]);
    }
}

#[test]
fn read_only_lets_a_reviewer_read_a_worktree_and_change_nothing() {
    for w in worlds() {
        w.repository("main");
        w.outside("git -C ../main worktree add -q ../work")
            .run()
            .ok();
        let options = args!["--policy", "read-only", "--add-dir", w.other];
        let script = "git log --format=%s && git diff && cat ../other/secret && mktemp";
        let out = w.sh(options.clone(), script).run();
        out.ok().prints("first\nthe secret\n");
        for path in ["new", "../other/new", "../main/.git/new"] {
            w.denies(options.clone(), args!["create", path]);
        }
    }
}
