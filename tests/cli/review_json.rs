//! `inbounds review --json`.

use serde_json::{Value, json};

use crate::support::*;

fn review(w: &World, options: Args) -> Out {
    w.inbounds([args!["review", "--json"], options].concat())
        .run()
}

fn kinds(findings: &Value) -> Vec<&str> {
    let findings = findings.as_array().unwrap().iter();
    findings.map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn it_has_the_findings_and_the_status_of_the_text() {
    for w in World::three_hosts() {
        let untouched = review(&w, args![]).ok().json();
        assert_eq!(untouched["reviewed"], false);

        w.sh(args![], "echo all: >Makefile").run().ok();
        let expected = json!({
            "version": 1, "cwd": w.work, "reviewed": true, "clean": true, "findings": [],
            "other_files": [w.work.join("Makefile")],
        });
        assert_eq!(review(&w, args![]).ok().json(), expected);

        let plant = r#"echo '{"mcpServers": {}}' >.mcp.json"#;
        w.sh(args![], plant).run().ok();
        let found = review(&w, args![]).exits(1).json();
        assert_eq!(found["clean"], false);
        let finding = &found["findings"][0];
        assert_eq!(finding["kind"], "appeared");
        assert_eq!(finding["alarm"], true);
        assert_eq!(finding["path"], json!(w.work.join(".mcp.json")));
        assert_eq!(finding["diff"], "@@ -0,0 +1 @@\n+{\"mcpServers\": {}}\n");

        let accepted = review(&w, args!["--accept"]).ok().json();
        assert_eq!(kinds(&accepted["accepted"]), ["appeared"]);
        assert_eq!(review(&w, args![]).ok().json()["clean"], true);
    }
}

#[test]
fn what_may_hide_a_change_is_a_finding_too() {
    let w = World::plain();
    let script = "mkdir closed; chmod 000 closed; exec probe stay alive";
    let _running = w.sh(args![], script).spawn();
    wait_until("the command runs", || w.path("work/alive").exists());
    let found = review(&w, args![]).exits(1).json();
    assert_eq!(kinds(&found["findings"]), ["unexamined", "running"]);
}

#[test]
fn with_a_checkpoint_it_lists_each_change_and_what_an_undo_has_done() {
    let w = World::plain();
    w.file("work/a", "one\n");
    w.chmod("work/a", 0o644);
    w.dir("work/node_modules");
    let script = "echo two >a; ln -s a \"$(printf 'b\\377')\"";
    w.sh(args!["--checkpoint"], script).run().ok();

    let found = review(&w, args!["--diff"]).exits(1).json();
    assert_eq!(found["clean"], true);
    let file = json!({"kind": "file", "mode": "644", "size": 4});
    let changes = json!([
        {
            "change": "changed", "path": w.work.join("a"), "before": file, "now": file,
            "diff": "@@ -1 +1 @@\n-one\n+two\n",
        },
        {
            "change": "added", "path": format!("{}/b\0ff", w.work.display()), "before": null,
            "now": {"kind": "link", "mode": "777", "target": "a"},
        },
    ]);
    assert_eq!(found["checkpoint"]["changes"], changes);
    let left_out =
        json!([{"path": w.work.join("node_modules"), "reason": "rebuildable", "fate": "present"}]);
    assert_eq!(found["checkpoint"]["left_out"], left_out);

    let undone = review(&w, args!["--undo"]).ok().json();
    assert_eq!(undone["saved_as"], 2);
    assert_eq!(undone["checkpoint"]["changes"][1], changes[1]);
    let after = review(&w, args!["--diff"]).ok().json();
    assert_eq!(after["checkpoint"]["changes"], json!([]));
}
