//! `protect` and `metadata` without mounts.

use std::os::unix::fs::MetadataExt;

use super::*;

/// Each call fails in a launch, and then succeeds without one. Each gets a new repository.
fn each_is_denied(options: Args, calls: &[&str]) {
    for call in calls {
        for w in restricted().needing(Need::User(User::Plain)) {
            repository(&w);
            w.file("work/spare", "");
            w.dir("work/spare-dir");
            w.link("work/to-config", ".git/config");
            w.link("work/to-hooks", ".git/hooks");
            w.link("work/to-new-hook", ".git/hooks/post-commit");
            w.denies(options.clone(), words(call));
        }
    }
}

#[test]
fn a_protected_file_is_not_changed_by_any_name() {
    let calls = [
        "write .git/config , write to-config , write spare-dir/../.git/config , \
         write /proc/self/cwd/.git/config , reopen .git/config",
        "openat2-write /proc/self/cwd/.git/config",
        "truncate .git/config , open-truncate .git/config , open-truncate-3 .git/config",
        "chmod .git/config , chmod to-config , fchmod .git/config , utimes .git/config",
        "link .git/config second , rename spare .git/config , unlink .git/config",
        "exchange spare .git/config , exchange .git/config spare , rename .git/config moved",
    ];
    each_is_denied(strict(), &calls);
}

#[test]
fn nothing_is_made_in_a_protected_directory_and_none_above_it_is_moved() {
    let calls = [
        "create .git/hooks/a , create to-hooks/b , mkdir .git/hooks/c , mkfifo .git/hooks/d , \
         symlink x .git/hooks/e , link spare .git/hooks/f , listen .git/hooks/g , \
         tmpfile .git/hooks , rename spare .git/hooks/h",
        "rename .git/hooks .git/moved , exchange spare-dir .git , rename .git moved",
    ];
    each_is_denied(strict(), &calls);
    for w in restricted() {
        repository(&w);
        w.link("work/dangling", ".git/hooks/new");
        w.sh(strict(), "echo x >dangling").run().fails();
        w.bare(args!["sh", "-c", "echo x >dangling"]).run().ok();
    }
}

#[test]
fn a_protected_name_that_does_not_exist_cannot_be_made() {
    let options = args!["--strict", "--protect", "*.pem", "--protect", "later"];
    let calls = [
        "create .hg , create key.pem , create later , create .git/commondir",
        "mkdir .envrc , symlink x key.pem , link spare later , rename spare .mcp.json",
        // The file's directory does not exist either.
        "symlink spare-dir .vscode",
        "rename spare-dir .vscode",
    ];
    each_is_denied(options, &calls);
}

#[test]
fn where_there_is_no_repository_nothing_but_a_directory_is_made_in_its_place() {
    for call in [
        "create",
        "mkfifo",
        "symlink elsewhere",
        "link spare",
        "listen",
    ] {
        for w in restricted() {
            w.file("work/spare", "");
            w.denies(strict(), words(&format!("{call} .git")));
        }
    }
}

#[test]
fn a_policy_protects_new_names_on_a_host_with_mounts_too() {
    for w in World::on([Host::NEWEST, Host::DESKTOP]).needing(Need::Namespaces) {
        w.user_policy("broker.protect = true");
        w.allows(
            args![],
            words("create other , mkdir dir , rename other dir/other"),
        );
        w.denies(args![], args!["create", ".envrc"]);

        // The command has a /tmp of its own, and its rights there must not reach the workspace.
        let in_tmp = tempfile::tempdir_in("/tmp").unwrap();
        w.own(in_tmp.path());
        let launch = w.launch(
            args![],
            words("probe create /tmp/a , create b , create .envrc"),
        );
        launch.cwd(&in_tmp).run().prints("ok\nok\nEACCES");
    }
}

#[test]
fn a_writable_grant_above_the_workspace_does_not_undo_protection() {
    for w in restricted() {
        let project = w.dir("work/project");
        w.file("work/project/.envrc", "");
        let options = args!["--strict", "--cwd", project, "--write", w.work];
        let calls = args![
            "write",
            project.join(".envrc"),
            ",",
            "rename",
            project,
            w.work.join("x")
        ];
        w.denies(options, calls);
    }
}

#[test]
fn every_other_write_has_the_result_that_it_has_unconfined() {
    let calls = "mkdir d , mkdir d , mkdir no/d , create d/a , create d/a , create d/a/b , \
        write d , write missing , tmpfile d , mkfifo d/pipe , symlink a d/link , \
        symlink a d/link , write d/link , link d/a b , link d e , rename b d/b , rename d d/in , \
        exchange d/a d/pipe , rmdir d , rmdir d/b , unlink d , unlink d/missing , unlink d/link , \
        chmod d/b , fchmod d/b , chown d/b , utimes d/b , chmod missing , reopen d/b , \
        create .git/index , rename .git/index .git/HEAD , mkdir .git/objects/00 , mkdir e/ , \
        rmdir e/ , rmdir . , create e/ , symlink loop loop , write loop";
    for w in restricted().needing(Need::Abi(2)) {
        let run = |launcher: Args| {
            std::fs::remove_dir_all(&w.work).unwrap();
            repository(&w);
            let masked = args!["sh", "-c", "umask 027; exec \"$@\"", "sh", "probe"];
            let out = w.bare([launcher, masked, words(calls)].concat()).run();
            let modes = w
                .snapshot("work")
                .into_iter()
                .map(|(path, (mode, ..))| (path, mode));
            (out.exits(1).stdout, Vec::from_iter(modes))
        };
        let launcher = [args!["inbounds"], w.host.flags(), strict()].concat();
        assert_eq!(run(launcher), run(args![]));
    }
}

#[test]
fn a_file_is_truncated_by_name_wherever_landlock_could_refuse_that() {
    for w in restricted() {
        w.file("work/file", "text");
        w.launch(strict(), words("probe truncate file")).run();
        assert_eq!(w.read("work/file").is_empty(), w.host.abi() >= 3);
    }
}

#[test]
fn the_directory_that_the_command_writes_by_itself_opens_nothing_else() {
    for w in restricted().needing(Need::Abi(2)) {
        repository(&w);
        w.link("work/.git/objects/way-out", "../hooks");
        let calls = "mkdir .git/objects/00 , create .git/objects/00/a , \
                     link .git/objects/00/a .git/objects/00/b , rename .git/objects/00/b moved , \
                     unlink .git/objects/00/a , mkdir objects , create objects/a";
        w.allows(strict(), words(calls));
        let calls = "create .git/objects/way-out/a , write .git/objects/../config , \
                     link .git/config .git/objects/config , rename .git/hooks .git/objects/hooks";
        w.denies(strict(), words(calls));

        // A new directory of that name is the broker's to write.
        repository(&w);
        let calls = "rename .git/objects old , mkdir .git/objects , create .git/objects/a";
        w.allows(strict(), words(calls));
    }
}

#[test]
fn a_program_that_was_just_written_runs_and_a_named_pipe_waits_for_its_reader() {
    for w in restricted() {
        let script = "printf '#!/bin/sh\\necho ran\\n' >new && chmod +x new && ./new &&
            mkfifo pipe && { echo through >pipe & sleep 0.05; cat pipe; }";
        w.sh(strict(), script).run().ok().prints("ran\nthrough");
    }
}

#[test]
fn metadata_changes_only_where_the_command_may_write() {
    for w in restricted() {
        w.file("work/own", "");
        w.link("work/link", &w.secret);
        let options = args!["--require", "metadata", "--read", w.other];
        w.allows(
            options.clone(),
            words("chmod own , fchmod own , chown own , utimes own"),
        );
        assert_eq!(w.path("work/own").metadata().unwrap().mtime(), 1);
        let calls = "chmod link , fchmod link , chown link , utimes link , chmod ../other";
        w.denies(options, words(calls));
    }
}

#[test]
fn the_ioctls_that_get_past_landlock_are_refused() {
    const SET_FLAGS: &str = "1074292226";
    const MAKE_SUBVOLUME: &str = "1342215182";
    for w in restricted() {
        for (options, request) in [(strict(), SET_FLAGS), (args![], MAKE_SUBVOLUME)] {
            // The request's memory is missing, so without a filter it fails in another way.
            let probe = args!["probe", "ioctl", ".", request];
            w.launch(options, probe.clone()).run().prints("EPERM");
            w.bare(probe).run().exits(1).omits("EPERM");
        }
    }
}

#[test]
fn nothing_is_hidden_by_the_broker() {
    for w in restricted() {
        w.file("work/file", "");
        let launch = w.sh(args!["--strict", "--hide", "file"], "echo ran");
        launch.run().refused(&["file", "mount"]);
    }
}
