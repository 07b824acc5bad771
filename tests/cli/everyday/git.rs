use super::*;

const WORKFLOW: &str = "git status --short; git checkout -qb topic; echo two >>file
    git commit -qam second; echo three >>file; git stash -q; git stash pop -q
    git checkout -q file; git gc -q; git init -q sub; git log --format=%s";

fn works_in(w: &World, dir: &Path) {
    let out = w.inside(WORKFLOW).cwd(dir).run().ok();
    out.prints("second\nfirst\n")
        .omits("error")
        .omits("warning");
    w.outside("git fsck --strict").cwd(dir).run().ok();
}

#[test]
fn git_works_in_a_plain_clone() {
    for w in worlds() {
        w.repository("origin");
        w.outside("git clone -q ../origin .").run().ok();
        works_in(&w, &w.work);
    }
}

#[test]
fn git_works_in_a_linked_worktree_and_the_main_checkout_stays_closed() {
    for w in worlds() {
        let main = w.repository("main");
        w.outside("git -C ../main worktree add -q ../work")
            .run()
            .ok();
        works_in(&w, &w.work);
        let file = main.join("file");
        let new = main.join("new");
        w.denies(args![], args!["read", file, ",", "create", new]);
    }
}

#[test]
fn git_works_in_a_submodule_and_the_superproject_stays_closed() {
    for w in worlds() {
        w.repository("library");
        let top = w.repository("top");
        let add = "git -c protocol.file.allow=always submodule -q add ../library lib";
        w.outside(add).cwd(&top).run().ok();
        works_in(&w, &top.join("lib"));
        let closed = args!["read", top.join("file"), ",", "read", top.join(".git/HEAD")];
        w.denies(args!["-C", top.join("lib")], closed);
    }
}

#[test]
fn a_subdirectory_gets_its_repository_only_when_asked() {
    for w in worlds() {
        w.repository("work");
        let part = w.dir("work/part");
        let out = w.inside("git status").cwd(&part).run().fails();
        out.check(|out| one_line(out, &["--policy repo"]), "one hint");
        w.denies(args!["-C", part], args!["read", w.work.join("file")]);

        let script = "echo new >new && git add new && git commit -qm part && git status --short";
        let out = w.sh(args!["--policy", "repo"], script).cwd(&part).run();
        out.ok()
            .omits("--policy repo")
            .check(|out| out.stdout.is_empty(), "a clean status");
        w.outside("git show --stat").run().prints("part/new");
    }
}

#[test]
fn git_reads_a_linked_configuration_and_its_includes_but_nothing_beside_them() {
    for w in worlds() {
        let config = "[include]\npath = ~/dotfiles/identity\n\
            [includeIf \"gitdir:/\"]\n\tpath = \"~/dotfiles/at work\" ; a comment\n\
            [core]\nexcludesFile = ~/dotfiles/ignore\n";
        let real = w.file(w.in_home("dotfiles/gitconfig"), config);
        w.link(w.in_home(".gitconfig"), real);
        let identity = format!("{IDENTITY}[include]\npath = deeper\n");
        w.file(w.in_home("dotfiles/identity"), identity);
        w.file(w.in_home("dotfiles/deeper"), "[demo]\ndeep = nested\n");
        w.file(w.in_home("dotfiles/at work"), "[demo]\nwork = if\n");
        w.file(w.in_home("dotfiles/ignore"), "*.log\n");
        w.file(w.in_home(".config/git/config"), "[demo]\nxdg = found\n");
        let script = "git init -qb main; git config user.name; git config demo.deep
            git config demo.work; git config demo.xdg; git check-ignore a.log";
        let out = w.inside(script).run().ok();
        out.prints("Tester\nnested\nif\nfound\na.log\n");
        for name in [
            "dotfiles/notes",
            ".git-credentials",
            ".config/git/credentials",
        ] {
            w.denies(args![], args!["read", w.file(w.in_home(name), "dummy")]);
        }
    }
}

#[test]
fn a_pointer_that_is_not_answered_grants_nothing() {
    for w in worlds() {
        let foreign = w.repository("foreign").join(".git");
        let add = "git -C ../foreign worktree add -q ../theirs";
        w.outside(add).run().ok();
        let targets = [&w.other, &foreign, &foreign.join("worktrees/theirs")];
        let secret = &w.secret;
        let head = foreign.join("HEAD");
        let closed = args!["read", secret, ",", "read", head];
        for target in targets {
            w.file("work/.git", format!("gitdir: {}\n", target.display()));
            w.denies(args![], closed.clone());
        }
        std::fs::remove_file(w.path("work/.git")).unwrap();
        w.link("work/.git", &foreign);
        w.denies(args![], closed);
    }
}

#[test]
fn a_git_directory_that_the_agent_made_up_leads_nowhere() {
    for w in worlds() {
        let foreign = w.repository("foreign").join(".git");
        let closed = args!["read", foreign.join("HEAD")];
        let common = format!("{}\n", foreign.display());
        w.file("work/.git", "gitdir: fake/worktrees/x\n");
        w.file("work/fake/worktrees/x/HEAD", "ref: refs/heads/main\n");
        w.file("work/fake/worktrees/x/commondir", &common);
        let back = format!("{}\n", w.path("work/.git").display());
        w.file("work/fake/worktrees/x/gitdir", back);
        w.denies(args![], closed);
    }
}

#[test]
fn rewriting_a_real_worktrees_pointers_widens_nothing() {
    for w in worlds() {
        let foreign = w.repository("foreign").join(".git");
        w.repository("main");
        w.outside("git -C ../main worktree add -q ../work")
            .run()
            .ok();
        let common = format!("{}\n", foreign.display());
        w.file("main/.git/worktrees/work/commondir", common);
        w.denies(args![], args!["read", foreign.join("HEAD")]);
    }
}

#[test]
fn a_repositorys_own_configuration_grants_nothing() {
    for w in worlds() {
        w.repository("work");
        let script = r#"git config core.hooksPath "$O"; git config core.excludesFile "$O/secret"
            git config include.path "$O/included"; echo "$O" >.git/objects/info/alternates"#;
        let included = w.file("other/included", "");
        w.outside(script).env("O", &w.other).run().ok();
        w.denies(args![], args!["read", w.secret, ",", "read", included]);
    }
}

#[test]
fn the_launcher_never_runs_git() {
    let w = World::plain();
    w.repository("main");
    w.outside("git -C ../main worktree add -q ../work")
        .run()
        .ok();
    let ran = w.path("work/ran");
    w.script(w.bin.join("git"), &format!("#!/bin/sh\n: >{ran:?}\n"));
    w.allows(args![], args!["read", w.path("main/.git/HEAD")]);
    assert!(!ran.exists());
    w.outside("git").run().ok();
    assert!(ran.exists());
}
