use super::*;

#[test]
fn a_command_and_its_interpreter_may_link_into_a_version_managers_tree() {
    for w in worlds() {
        let tree = w.in_home(".some-manager/versions/22");
        w.script(tree.join("bin/fakenode"), "#!/bin/sh\nexec sh \"$@\"\n");
        let package = tree.join("lib/node_modules/tool");
        let data = w.file(package.join("data"), "the tool ran\n");
        let source = format!("#!/usr/bin/env fakenode\ncat {data:?}\n");
        w.link(
            w.bin.join("tool"),
            w.script(package.join("cli.js"), &source),
        );
        w.link(w.bin.join("fakenode"), tree.join("bin/fakenode"));
        let out = w.launch(args![], args!["tool"]).run();
        out.ok().prints("the tool ran");
        let beside = w.file(w.in_home(".some-manager/token"), "dummy");
        let plan = w.plan(args![], args!["tool"]);
        assert!(access(&plan, beside.parent().unwrap()).is_empty());
    }
}

#[test]
fn a_link_in_the_agents_state_is_named_but_not_followed() {
    for w in worlds() {
        w.fake_agent("claude");
        let target = w.file(w.in_home("dotfiles/CLAUDE.md"), "my instructions\n");
        w.link(w.in_home(".claude/CLAUDE.md"), &target);
        let run = |options| {
            let claude = w.launch(options, args!["claude"]);
            claude.env("FAKE_DO", "cat ~/.claude/CLAUDE.md").run().ok()
        };
        let named = |out: &Out| one_line(out, &["dotfiles/CLAUDE.md", "--read"]);
        run(args![])
            .omits("my instructions")
            .check(named, "one line with the target and the fix");
        run(args!["--read", target])
            .says("my instructions")
            .omits("dotfiles/CLAUDE.md");
    }
}

#[test]
fn a_protected_path_may_be_a_link_or_dangle_and_the_plan_tells_the_truth() {
    for w in worlds() {
        w.link("work/.envrc", w.file("work/shared/envrc", ""));
        w.link("work/.mcp.json", "missing");
        w.link("work/.vscode", &w.other);
        w.link("work/.claude", ".claude");
        let plan = w.plan(args![], args!["true"]);
        let mut tried = 0;
        for entry in plan["protected"].as_array().unwrap() {
            let path = entry["path"].as_str().unwrap();
            if w.has_mounts() && Path::new(path).starts_with(&w.work) {
                let calls = args!["probe", "write", path, ",", "unlink", path];
                w.launch(args![], calls).run().denied();
                tried += 1;
            }
        }
        assert_eq!(tried > 0, w.has_mounts(), "{plan}");
        w.denies(args![], args!["read", ".vscode/secret"]);
        assert!(!w.path("work/missing").exists());
        if w.has_mounts() {
            w.denies(args![], args!["write", ".envrc"]);
        }
    }
}

#[test]
fn resolv_conf_stays_readable_when_it_is_replaced_and_the_rest_of_run_is_closed() {
    for w in worlds().needing(Need::OwnMounts) {
        let resolver = w.file("run/systemd/resolve/stub-resolv.conf", "# first\n");
        w.file("run/other/secret", "dummy");
        w.etc_file("hostname", "test\n");
        w.link("etc/resolv.conf", "../run/systemd/resolve/stub-resolv.conf");
        let script = "cat /etc/resolv.conf; : >ready; until [ -e go ]; do sleep 0.01; done
            cat /etc/resolv.conf; ! cat /run/other/secret";
        let running = w.inside(script).bind(w.path("run"), "/run").spawn();
        wait_until("the command starts", || w.path("work/ready").exists());
        std::fs::rename(w.file("run/new", "# second\n"), resolver).unwrap();
        w.file("work/go", "");
        running.wait().ok().prints("# first\n# second\n");
        let control = w.outside("cat /run/other/secret");
        control.bind(w.path("run"), "/run").run().ok();
    }
}
