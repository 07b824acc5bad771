//! `--protect`, `--hide` and `--unprotect`, and the same in policies.

use super::*;

#[test]
fn a_file_a_directory_or_a_pattern_can_be_protected() {
    for w in mounted() {
        for name in ["deploy/prod/run.sh", "a.lock", "b.lock", "deploy/notes"] {
            w.file(w.work.join(name), "");
        }
        let options = args!["--protect", "deploy/prod", "--protect", "*.lock"];
        for name in ["deploy/prod/run.sh", "a.lock", "b.lock"] {
            is_protected(&w, options.clone(), name);
        }
        w.allows(options.clone(), args!["write", "deploy/notes"]);
        w.denies(options, args!["create", "deploy/prod/new"]);
    }
}

#[test]
fn hidden_files_and_directories_cannot_be_read_by_any_route() {
    for w in mounted() {
        for name in [".env", ".env.local", "keys/one"] {
            w.file(w.work.join(name), "dummy-secret");
        }
        let policy = w.policy("hide.toml", "files.hide = ['.env*', 'keys']");
        let script = "cat .env .env.local keys/one /proc/self/cwd/.env; chmod 700 .env keys
            ln .env alias; mv .env moved; mv keys moved-keys; grep -r dummy .; echo ran";
        let flags = args!["--hide", ".env*", "--hide", "keys"];
        for options in [flags, args!["--policy", policy]] {
            let out = w.sh(options.clone(), script).run();
            out.prints("ran").omits("dummy-secret");
            w.denies(options, args!["read", ".env", ",", "write", ".env"]);
        }
        w.inside("cat .env keys/one").run().prints("dummy-secret");
    }
}

#[test]
fn a_path_in_a_read_only_grant_can_be_hidden() {
    for w in mounted() {
        let options = args!["--read", w.other, "--hide", w.secret];
        w.allows(options.clone(), args!["read", w.file("other/public", "")]);
        w.denies(options, args!["read", w.secret]);
    }
}

#[test]
fn a_hidden_tracked_file_is_never_committed_as_emptied_or_deleted() {
    let attempts = "echo two >>file; git commit -qam all; git add -A; git commit -qm added
        git add .env keys; git commit -qm named; git stash -q; git add file; git commit -qm file";
    for w in mounted() {
        w.file("work/.env", "dummy\n");
        w.file("work/keys/one", "dummy\n");
        w.repository("work");
        let options = args!["--hide", ".env", "--hide", "keys"];
        w.sh(options.clone(), attempts).run();
        let script = "echo three >>file && git add file && git commit -qm last";
        w.sh(options, script).run().ok();
        let out = w.outside("git show HEAD:.env HEAD:keys/one; cat .env keys/one");
        out.run().ok().prints("dummy\ndummy\ndummy\n");
        let log = w.outside("git log --all --format=%s -- .env keys").run();
        assert_eq!(log.stdout, "first\n");
    }
}

#[test]
fn a_project_can_protect_and_hide_but_not_unprotect() {
    for w in mounted() {
        w.file("work/Makefile", "");
        w.file("work/.env", "");
        let project = "work/.inbounds.toml";
        w.policy(
            project,
            "files.protect = ['Makefile']\nfiles.hide = ['.env*']",
        );
        is_protected(&w, args![], "Makefile");
        w.denies(args![], args!["read", ".env"]);
        w.policy(project, "files.unprotect = ['.git/config']");
        w.inside("true").run().refused(&["unprotect"]);
    }
}

#[test]
fn a_default_can_be_lifted_by_pattern_or_by_the_users_policy() {
    for w in mounted() {
        for name in [".vscode/tasks.json", ".envrc", ".mcp.json"] {
            w.file(w.work.join(name), "");
        }
        w.allows(args!["--unprotect", ".env*"], args!["write", ".envrc"]);
        w.user_policy("files.unprotect = ['.vscode']");
        w.allows(args![], args!["write", ".vscode/tasks.json"]);
        is_protected(&w, args![], ".mcp.json");
    }
}

#[test]
fn asking_without_namespaces_is_refused_with_the_container_mount_that_would_do() {
    for w in World::on([Host::RESTRICTED]) {
        let file = w.file("work/.env", "");
        for (flag, mount) in [("--protect", ":ro"), ("--hide", "/dev/null")] {
            let out = w.sh(args!["--no-broker", flag, ".env"], ": >ran").run();
            out.refused(&[file.to_str().unwrap(), mount]);
        }
        w.policy("work/.inbounds.toml", "files.hide = ['.env*']");
        w.inside(": >ran").run().refused(&[".env"]);
        assert!(!w.path("work/ran").exists());
    }
}

#[test]
fn a_read_only_container_mount_is_accepted_in_place_of_the_launchers() {
    let w = World::new(User::Root, Host::RESTRICTED);
    if !w.meets(Need::OwnMounts) {
        return;
    }
    let file = w.file("work/Makefile", "");
    let script =
        "mount -o remount,bind,ro Makefile; inbounds --no-namespaces --protect Makefile true";
    w.outside(script).bind(&file, &file).run().ok();
}

#[test]
fn a_blank_or_missing_path_is_refused_and_no_placeholder_is_made() {
    for w in mounted() {
        for flag in ["--protect", "--hide"] {
            w.sh(args![flag, ""], "true").run().refused(&[]);
            w.sh(args![flag, "typo"], "true").run().refused(&["typo"]);
            w.sh(args![flag, "nothing*"], "true").run().ok();
        }
        assert_eq!(w.snapshot("work").len(), 1);
    }
}
