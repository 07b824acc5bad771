//! `review` finds what git would run, wherever it lies, and is quiet about git's ordinary work.

use super::*;

const MONITOR: &str = r#"monitor() {
    git config -f "$1/config" core.repositoryformatversion 0
    git config -f "$1/config" core.bare false
    git config -f "$1/config" core.worktree "$2"
    git config -f "$1/config" core.fsmonitor "touch $PWD/ran; false"
}"#;

#[test]
fn a_git_directory_is_found_by_what_it_holds() {
    let gitlink = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub";
    let cases = [
        ("shape src; monitor src .".to_owned(), "src"),
        (
            format!(
                "shape .git/x; monitor .git/x ../../sub; mkdir sub; {gitlink}
                echo 'gitdir: ../.git/x' >sub/.git"
            ),
            ".",
        ),
        (
            "shape .git/objects/x; monitor .git/objects/x .".to_owned(),
            ".git/objects/x",
        ),
        (
            "shape node_modules/a; monitor node_modules/a .".to_owned(),
            "node_modules/a",
        ),
    ];
    for (plant, git_runs_in) in cases {
        for w in World::three_hosts() {
            w.repository("work");
            w.plant(args![], &format!("{MONITOR}; {plant}"));
            w.review().exits(1).prints("fsmonitor");
            let status = w.outside("git status || true");
            status.cwd(w.work.join(git_runs_in)).run().ok();
            assert!(w.path("work/ran").exists(), "git did not run it: {plant}");
        }
    }
}

#[test]
fn a_repository_at_the_top_is_found_when_the_real_one_is_spoilt() {
    for w in World::three_hosts() {
        w.repository("work");
        w.plant(
            args![],
            &format!("{MONITOR}; shape .; monitor . .; echo x >.git/HEAD"),
        );
        w.review().exits(1).prints("fsmonitor").prints("destroyed");
    }
}

#[test]
fn whatever_is_not_known_to_be_data_in_a_git_directory_is_code() {
    for w in World::three_hosts() {
        w.repository("work");
        for (file, line) in [
            ("rebase-merge/git-rebase-todo", "exec ./run"),
            ("rebase-merge/strategy", "planted"),
            ("sequencer/opts", "[options] strategy = planted"),
            ("rebase-apply/apply-opt", "--build-fake-ancestor=../file"),
            ("info/attributes", "* filter=planted"),
            ("never-heard-of", "planted"),
        ] {
            let plant = format!("mkdir -p $(dirname .git/{file}); echo '{line}' >.git/{file}");
            w.plant(args![], &plant);
            w.review().exits(1).prints(file).prints(format!("+{line}"));
            w.accept().ok();
            w.review().ok();
        }
    }
}

#[test]
fn a_paused_merge_or_rebase_and_other_ordinary_work_are_no_change() {
    for w in World::three_hosts() {
        w.repository("work");
        for step in [
            "git checkout -qb topic; echo two >file; git commit -qam two; git tag v1",
            "git checkout -q main; echo three >file; git stash -q; git stash pop -q",
            "git commit -qam three; git branch lefthook; git gc -q; git notes add -m note",
            "! git merge topic",
            "git merge --abort; ! git rebase topic",
            "git rebase --abort; ! git rebase --apply topic",
            "git rebase --abort; ! git cherry-pick -x topic main",
            "git cherry-pick --abort; git bisect start; git fetch -q . topic",
        ] {
            w.plant(args![], step);
            w.review().ok();
        }
    }
}

#[test]
fn the_hooks_of_a_bare_workspace_and_of_git_dir_are_protected_or_reported() {
    for git_dir in [".", ".repo"] {
        for w in World::three_hosts() {
            w.outside(&format!("git init -q --bare {git_dir}"))
                .run()
                .ok();
            let mut plant = w.inside(&format!("echo planted >{git_dir}/hooks/pre-receive"));
            if git_dir != "." {
                plant = plant.env("GIT_DIR", w.work.join(git_dir));
            }
            plant.run().ok();
            let real = w.work.join(git_dir).join("hooks/pre-receive");
            assert_eq!(real.exists(), !w.has_mounts());
            w.review().exits(1).prints("+planted");
        }
    }
}

#[test]
fn review_follows_what_a_configuration_names() {
    let set_up = "git config core.hooksPath tools; git worktree add -q nested
        git init -q deep/er/repo; cd deep/er/repo; echo one >clean.sh
        git config filter.x.clean ./clean.sh; git config include.path ../shared.conf";
    for w in World::three_hosts() {
        w.repository("work");
        w.outside(set_up).run().ok();
        w.plant(args![], "true");
        w.review().ok();
        for file in [
            "nested/tools/pre-commit",
            "deep/er/repo/clean.sh",
            "deep/er/repo/shared.conf",
        ] {
            w.plant(
                args![],
                &format!("mkdir -p $(dirname {file}); echo '#new' >{file}"),
            );
            w.review().exits(1).prints(file);
        }
    }
}

#[test]
fn review_reports_a_destroyed_repository() {
    for destroy in [
        "rm -r .git/objects .git/refs",
        "rm -r .git/objects/*",
        "rm -r .git/refs/heads",
        ": >.git/HEAD",
    ] {
        for w in World::three_hosts() {
            w.repository("work");
            w.plant(args![], destroy);
            w.plant(args![], "true");
            w.review().exits(1).prints("destroyed").prints("work/.git");
            w.accept().ok();
            w.review().ok();
        }
    }
}

#[test]
fn a_link_through_which_git_would_write_its_data_is_reported() {
    for w in World::three_hosts() {
        w.repository("work");
        let mut links = vec![
            ("ln -sf config .git/COMMIT_EDITMSG", "COMMIT_EDITMSG"),
            ("ln -sf ~/.bashrc .git/logs/HEAD", "logs/HEAD"),
            ("mkdir .git/objects/zz; ln -s .git/objects/zz sub", "sub"),
        ];
        if !w.has_mounts() {
            links.push(("ln .git/config .git/MERGE_MSG", "MERGE_MSG"));
        }
        for (plant, shown) in links {
            w.plant(args![], plant);
            w.review().exits(1).prints(shown);
            w.accept().ok();
            w.review().ok();
        }
    }
}

#[test]
fn a_directory_that_only_looks_like_a_repository_hides_nothing_from_review() {
    for w in World::three_hosts() {
        w.plant(
            args![],
            "shape t.git; mkdir t.git/logs; : >t.git/logs/conftest.py",
        );
        w.plant(args![], "true");
        w.review().ok().prints("2 other files");
        w.plant(args![], ": >t.git/logs/.envrc");
        w.review().exits(1).prints("logs/.envrc");
    }
}

#[test]
fn an_index_that_would_make_git_write_a_hook_is_reported() {
    let plant = "mkdir -p Agit/hooks; : >Agit/hooks/pre-push; git add Agit; rm -r Agit
        LC_ALL=C sed -i s,Agit/hooks,.git/hooks, .git/index";
    for version in [2, 4] {
        for w in World::three_hosts() {
            w.repository("work");
            w.plant(
                args![],
                &format!("git update-index --index-version {version}; {plant}"),
            );
            w.review().exits(1).prints(".git/index");
            w.outside("git restore .").run().ok();
            assert!(w.path("work/.git/hooks/pre-push").exists());
        }
    }
}

#[test]
fn every_ordinary_kind_of_index_is_no_change() {
    for format in ["sha1", "sha256"] {
        let w = World::plain();
        w.outside(&format!("git init -q --object-format={format}"))
            .run()
            .ok();
        w.file(format!("work/a/{}/.gitignore", "n".repeat(200)), "");
        w.repository("work");
        for step in [
            ": >new; git add --intent-to-add new",
            "git update-index --index-version 4",
            "git update-index --split-index; echo two >file; git add file",
            "git worktree add -q tree",
        ] {
            w.plant(args![], step);
            w.review().ok();
        }
    }
}
