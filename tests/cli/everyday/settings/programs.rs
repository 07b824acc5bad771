//! Programs, browsers and stores that lie outside the usual places.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;

use super::*;

impl World {
    fn path_with(&self, first: &str) -> String {
        let first = self.in_home(first);
        format!("{}:{}:/usr/bin:/bin", first.display(), self.bin.display())
    }
}

#[test]
fn a_link_on_path_runs_from_a_shell_and_opens_only_a_program() {
    for w in hosts() {
        w.file(w.in_home("opt/t/lib/data"), "from lib\n");
        let tool = w.script(
            w.in_home("opt/t/bin/tool"),
            "#!/bin/sh\ncat ~/opt/t/lib/data\n",
        );
        w.link(w.in_home(".local/bin/tool"), tool);
        w.link(w.in_home(".local/bin/notes"), &w.secret);
        let launch = w.inside("tool; cat ~/.local/bin/notes");
        let out = launch.env("PATH", w.path_with(".local/bin")).run();
        out.fails().prints("from lib").omits("the secret");
    }
}

#[test]
fn the_first_program_on_path_runs_whatever_its_directory_is_called() {
    for w in hosts() {
        let real = w.script(
            w.in_home("t/node_modules/git/cli"),
            "#!/bin/sh\necho mine\n",
        );
        w.link(w.in_home("t/node_modules/.bin/git"), real);
        w.script(w.in_home("scripts/git"), "#!/bin/sh\necho mine\n");
        w.file(w.in_home("scripts/notes"), "private");
        for dir in ["t/node_modules/.bin", "scripts"] {
            let launch = w.inside("git; ! cat ~/scripts/notes");
            launch
                .env("PATH", w.path_with(dir))
                .run()
                .ok()
                .prints("mine");
        }
    }
}

#[test]
fn a_link_that_a_command_planted_on_path_opens_nothing() {
    for w in hosts() {
        let program = w.script("other/program", "#!/bin/sh\necho ran\n");
        let bin = w.dir(w.in_home("tools/bin"));
        w.sh(
            args!["--write", bin],
            "ln -s \"$PROGRAM\" ~/tools/bin/planted",
        )
        .env("PROGRAM", program)
        .run()
        .ok();
        let path = w.path_with("tools/bin");
        w.inside("planted").env("PATH", &path).run().exits(126);
        w.outside("planted").env("PATH", &path).run().ok();
    }
}

#[test]
fn tools_are_found_under_moved_xdg_directories() {
    for w in hosts() {
        w.file("data/mise/installs/go/version", "mise\n");
        w.file("config/gh/config.yml", "gh\n");
        let script =
            r#"cat "$XDG_DATA_HOME/mise/installs/go/version" "$XDG_CONFIG_HOME/gh/config.yml""#;
        let launch = w
            .sh(args!["-p", "gh"], script)
            .env("XDG_DATA_HOME", w.path("data"));
        launch
            .env("XDG_CONFIG_HOME", w.path("config"))
            .run()
            .ok()
            .prints("mise\ngh\n");
    }
}

#[test]
fn playwright_finds_the_users_browsers_and_not_their_profiles() {
    for w in hosts() {
        let cache = w.in_home(".cache/ms-playwright");
        let browser = w.script(cache.join("chromium-1/chrome"), "#!/bin/sh\necho browser\n");
        let profile = w.file(cache.join("mcp-chrome/Cookies"), "private");
        let script = r#"cd "$XDG_CACHE_HOME/ms-playwright"; chromium-1/chrome; mkdir chromium-2"#;
        w.inside(script).run().ok().prints("browser");
        w.denies(args![], args!["write", browser]);
        w.denies(args![], args!["read", profile]);
    }
}

#[test]
fn pnpm_gets_a_private_store_where_it_recorded_the_users_or_a_line_names_the_remedy() {
    for w in hosts() {
        let store = w.dir(w.in_home(".local/share/pnpm/store/v10"));
        w.file(
            "work/node_modules/.modules.yaml",
            format!("storeDir: {}\n", store.display()),
        );
        let out = w
            .inside(r#"mkdir -p "${npm_config_store_dir?}/v10/new""#)
            .run();
        if w.has_mounts() {
            out.ok().omits("pnpm install");
        } else {
            assert!(one_line(&out, &["pnpm install --force"]));
        }
        assert!(!store.join("new").exists());
    }
}

/// Answers every request for a user as nscd does, and has no shared cache.
fn serve_as_nscd(listener: UnixListener, uid: u32) {
    const BY_NAME_OR_UID: [u32; 2] = [0, 1];
    for mut client in listener.incoming().flatten() {
        let mut request = [0; 512];
        let _ = client.read(&mut request);
        let kind = u32::from_ne_bytes(request[4..8].try_into().unwrap());
        if BY_NAME_OR_UID.contains(&kind) {
            let numbers = [2, 1, 7, 2, uid, uid, 1, 2, 8].map(u32::to_ne_bytes);
            let reply = [numbers.as_flattened(), b"remote\0x\0\0/\0/bin/sh\0"].concat();
            let _ = client.write_all(&reply);
        }
    }
}

#[test]
fn a_user_whom_only_nscd_knows_has_a_name() {
    for w in hosts().needing(Need::OwnMounts) {
        w.etc_file("passwd", "root:x:0:0::/root:/bin/sh\n");
        w.etc_file("nsswitch.conf", "passwd: files\n");
        let socket = w.dir("run/nscd").join("socket");
        let listener = UnixListener::bind(&socket).unwrap();
        w.chmod(&socket, 0o666);
        let uid = w.user.uid();
        std::thread::spawn(move || serve_as_nscd(listener, uid));
        let with_nscd = |command: Cmd| {
            command
                .env("USER", "remote")
                .bind(w.path("run"), "/run")
                .run()
        };

        with_nscd(w.outside("whoami")).ok().prints("remote");
        with_nscd(w.inside("whoami")).ok().prints("remote");
        let offline = with_nscd(w.sh(args!["--net", "none"], "whoami"));
        if w.has_mounts() {
            offline.ok().prints("remote");
        } else {
            assert!(one_line(&offline.fails(), &["--socket /run/nscd/socket"]));
        }
    }
}
