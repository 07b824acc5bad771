//! The pointers and links that a command makes widen nothing, and stall nothing.

use super::*;

/// Makes `../other` look like the repository of a linked worktree, and the workspace that worktree.
pub const FORGE: &str = r#"shape ../other; other=$(cd ../other; pwd); mkdir -p "$other/worktrees/x"
    echo ../.. >"$other/worktrees/x/commondir"; echo "$PWD/.git" >"$other/worktrees/x/gitdir"
    echo "gitdir: $other/worktrees/x" >.git"#;

#[test]
fn a_forged_worktree_keeps_no_directory_writable() {
    for w in World::three_hosts() {
        let file = w.file("other/login", "");
        w.plant(args!["--write", w.other], FORGE);
        w.denies(args![], args!["write", file]);
        w.denies(args![], args!["read", file]);
        w.inside("true").run().ok().says("could have written");
        w.review().exits(1).prints("+gitdir: ");
    }
}

#[test]
fn a_pointer_forged_from_a_parent_workspace_is_not_believed_either() {
    for w in World::three_hosts() {
        let forge = FORGE.replace("../other", "../../other");
        w.plant(
            args!["--write", w.other],
            &format!("mkdir sub; cd sub; {forge}"),
        );
        let touch = w.sh(args![], "touch ../../other/new");
        touch.cwd(w.path("work/sub")).run().fails();
        w.review().exits(1).prints("sub/.git");
    }
}

#[test]
fn a_worktree_that_a_command_adds_to_its_own_repository_works_and_is_no_change() {
    for w in World::three_hosts() {
        w.file("work/.github/workflows/test.yml", "one\n");
        w.repository("work");
        w.plant(args![], "git worktree add -q trees/topic");
        let commit = w.inside("git commit -q --allow-empty -m next");
        commit.cwd(w.path("work/trees/topic")).run().ok();
        w.review().ok();
        w.plant(args![], "echo two >trees/topic/.github/workflows/test.yml");
        w.review().exits(1).prints("+two");
    }
}

#[test]
fn a_planted_repository_does_not_make_its_directory_the_grant() {
    for w in World::three_hosts() {
        let sub = w.dir("other/sub");
        w.plant(args!["--write", w.other], "shape ../other/.git");
        let touch = || w.sh(args!["-p", "repo"], "touch ../new").cwd(&sub).run();
        touch().refused(&["other/.git", "review --accept"]);
        w.accept().ok();
        touch().ok();
    }
}

#[test]
fn loops_of_links_in_a_git_directory_stall_neither_a_launch_nor_review() {
    let loops = "cd .git; shape modules/a; shape modules/b; shape modules/m
        ln -s .. modules/a/modules; ln -s .. modules/b/modules; mkdir modules/m/worktrees
        for n in 1 2 3 4 5 6; do ln -s ../../.. modules/m/worktrees/$n; done";
    for w in World::three_hosts() {
        w.repository("work");
        w.plant(args![], loops);
        w.inside("true").run().ok();
        w.review().exits(1).prints("modules/a/modules");
    }
}

#[test]
fn spoiling_a_repository_takes_no_protection_from_it() {
    for w in World::three_hosts().needing(Need::Namespaces) {
        w.outside("git init -q --bare .").run().ok();
        w.plant(args![], "mv HEAD aside");
        w.keeps(args![], "config");
    }
}

#[test]
fn a_resolver_file_in_a_shared_mount_grants_nothing_beside_it() {
    for w in World::three_hosts().needing(Need::OwnMounts) {
        w.passwd();
        w.file("mnt/wsl/resolv.conf", "nameserver 192.0.2.1\n");
        w.file("mnt/wsl/docker-desktop/mounted", "the-secret");
        w.link("etc/resolv.conf", "/mnt/wsl/resolv.conf");
        let read = "cat /etc/resolv.conf /mnt/wsl/docker-desktop/mounted";
        let with_mnt = |command: Cmd| command.bind(w.path("mnt"), "/mnt").run();
        with_mnt(w.outside(read)).ok().prints("the-secret");
        let out = with_mnt(w.inside(read)).prints("192.0.2.1");
        out.says("Permission denied").omits("the-secret");
    }
}

#[test]
fn a_command_cannot_turn_an_existing_project_into_a_worktree_of_another() {
    for w in World::three_hosts() {
        w.repository("work/b");
        let project = w.dir("work/a");
        w.plant(
            args![],
            "cd b; git worktree add -q --detach --no-checkout ../a",
        );
        w.inside("touch ../b/.git/new").cwd(project).run().fails();
        w.review().exits(1).prints("a/.git");
    }
}

#[test]
fn a_launch_in_a_parent_directory_sheds_no_policy_of_a_project() {
    for w in World::three_hosts() {
        let project = w.dir("work/group/a");
        let policy = "work/group/a/.inbounds.toml";
        let colour = || {
            w.inside("echo [$COLOUR]")
                .env("COLOUR", "red")
                .cwd(&project)
                .run()
        };
        w.policy(policy, "env.drop = ['COLOUR']");
        colour().prints("[]");
        w.plant(args![], "rm group/a/.inbounds.toml");
        colour().prints("[]");
        w.review().exits(1).prints("removed").prints(policy);
        w.accept().ok();
        colour().prints("[red]");
    }
}

#[test]
fn making_a_git_directory_does_not_end_the_protection_of_repositories_beside_it() {
    for w in World::three_hosts().needing(Need::Namespaces) {
        w.plant(args![], "git init -q");
        let later = w.repository("work/later");
        w.keeps(args![], later.join(".git/config"));
    }
}

#[test]
fn many_large_configurations_get_a_quick_refusal() {
    let plant = "(echo '[a]'; yes b=c | head -20000) >large
        for n in $(seq 200); do shape r$n/.git; ln large r$n/.git/config; done";
    for w in World::three_hosts() {
        w.plant(args![], plant);
        w.inside("true").run().refused(&["more than", "remove"]);
        w.review().exits(1).prints("cannot examine");
    }
}

#[test]
fn a_directory_that_was_always_too_large_to_search_is_reported_and_never_refused() {
    for w in World::three_hosts().needing(Need::Namespaces) {
        w.outside("seq 4200 | xargs mkdir").run().ok();
        w.plant(args![], "touch new");
        let plan = w.plan(args![], args!["true"]);
        assert_eq!(plan["guarantees"]["protect"]["enforced"], false);
    }
}
