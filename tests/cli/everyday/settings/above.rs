//! Settings in the directories above the workspace.

use super::*;

#[test]
fn settings_above_the_workspace_are_readable_and_their_neighbours_are_not() {
    let names = "AGENTS.md CLAUDE.md .editorconfig .cargo/config.toml mise.toml .npmrc \
                 rust-toolchain.toml";
    for w in hosts() {
        let part = w.dir(w.in_home("mono/packages/part"));
        for name in names.split(' ') {
            w.file(w.in_home("mono").join(name), "shown = 1\n");
        }
        let out = w.inside(&format!("cd ../..; cat {names}")).cwd(&part).run();
        out.ok().prints("shown = 1\n".repeat(7));
        let private = w.file(w.in_home("mono/.env"), "private");
        w.denies(args!["-C", part], args!["read", private]);
        w.denies(
            args!["-C", part],
            args!["write", w.in_home("mono/AGENTS.md")],
        );
    }
}

#[test]
fn a_file_that_a_command_could_have_written_opens_nothing() {
    for w in hosts() {
        let part = w.dir("work/part");
        let plant = r#"echo "cafile=$SHUT" >.npmrc; ln -s "$SHUT" AGENTS.md; mkfifo mise.toml"#;
        w.inside(plant).env("SHUT", &w.secret).run().ok();
        let script = "cat ../AGENTS.md ../../other/secret";
        let out = w.inside(script).cwd(&part).run().fails();
        assert!(one_line(
            &out.omits("the secret"),
            &["stays closed", "a command could"]
        ));
        w.outside(script).cwd(&part).run().ok().prints("the secret");
    }
}

#[test]
fn a_repositorys_files_lead_to_nothing_outside_it() {
    for w in hosts() {
        let top = w.repository("clone");
        let part = w.dir("clone/part");
        w.file("clone/ca.pem", "inside\n");
        let npmrc = format!("cafile=ca.pem\ncafile={}\n", w.secret.display());
        w.file("clone/.npmrc", npmrc);
        w.link(top.join("AGENTS.md"), &w.secret);
        let script = "cat ../ca.pem ../AGENTS.md";
        let out = w.inside(script).cwd(&part).run().fails();
        out.prints("inside").omits("the secret").says("--read");
        w.outside(script).cwd(&part).run().ok().prints("the secret");
    }
}

#[test]
fn a_file_above_opens_nothing_outside_its_directory_even_once_it_is_accepted_or_moved() {
    for w in hosts() {
        w.dir("work/part");
        let plant = r#"echo "cafile=$SHUT" >.npmrc; ln -s "$SHUT" AGENTS.md"#;
        w.inside(plant).env("SHUT", &w.secret).run().ok();
        w.inbounds(args!["review", "--accept"]).run().ok();
        std::fs::rename(&w.work, w.path("moved")).unwrap();
        let part = w.path("moved/part");
        let script = "cat ../AGENTS.md ../../other/secret";
        w.inside(script)
            .cwd(&part)
            .run()
            .fails()
            .omits("the secret")
            .says("stays closed");
        w.outside(script).cwd(&part).run().ok().prints("the secret");
    }
}

#[test]
fn a_large_file_above_is_not_read() {
    let w = World::plain();
    let part = w.dir("clone/part");
    w.file("clone/.npmrc", "a://".repeat(1 << 17));
    let out = w.inside("cat ../.npmrc").cwd(&part).run().fails();
    assert!(one_line(&out, &[".npmrc", "larger than", "--read"]));
}
