//! What a command leaves in /tmp can be found afterwards, until it expires.

use std::fs;

use super::*;

/// What `inbounds state tmp` prints.
fn left(w: &World) -> Vec<PathBuf> {
    let out = w.inbounds(args!["state", "tmp"]).run().ok();
    out.stdout.lines().map(PathBuf::from).collect()
}

#[test]
fn a_temporary_file_is_found_after_the_launch_until_it_is_cleared() {
    for w in World::three_hosts() {
        w.inside("true").run().ok();
        assert!(left(&w).is_empty());
        w.inside(r#"echo done >"$TMPDIR/report.md""#).run().ok();
        let [dir] = left(&w).try_into().unwrap();
        assert_eq!(w.read(dir.join("report.md")), "done\n");
        w.inbounds(args!["state", "list"]).run().ok().prints(&dir);
        w.inbounds(args!["state", "clear"]).run().ok();
        assert!(!dir.exists());
    }
}

#[test]
fn each_launch_starts_with_an_empty_tmp_and_cannot_reach_an_earlier_one() {
    for w in World::on([Host::NEWEST, Host::DESKTOP]).needing(Need::Namespaces) {
        for text in ["first", "second"] {
            let script =
                format!(r#"[ -z "$(ls -A /tmp)" ] && [ -k /tmp ] && echo {text} >/tmp/report"#);
            w.sh(args![], &script).run().ok();
        }
        let [second, first] = left(&w).try_into().unwrap();
        assert_eq!(w.read(second.join("report")), "second\n");
        assert_eq!(w.read(first.join("report")), "first\n");
        w.denies(args![], args!["read", first.join("report")]);
        let plan = w.plan(args![], args!["true"]);
        assert_eq!(
            plan["host"]["kept_tmp"],
            first.parent().unwrap().to_str().unwrap()
        );
    }
}

#[test]
fn a_kept_tmp_expires_after_a_week_unless_its_command_still_runs() {
    for w in mounted() {
        w.inside("true").run().ok();
        w.inside("echo done >/tmp/report").run().ok();
        let [ended] = left(&w).try_into().unwrap();
        let script = ": >ready; until [ -e go ]; do sleep 0.05; done; echo late >/tmp/report";
        let running = w.inside(script).spawn();
        wait_until("the command starts", || w.work.join("ready").exists());
        let count = || fs::read_dir(ended.parent().unwrap()).unwrap().count();
        assert_eq!(count(), 3);

        w.sweep_after(5);
        assert!(ended.exists() && count() == 2);
        w.sweep_after(9);
        assert!(!ended.exists() && count() == 1);
        w.file("work/go", "");
        running.wait().ok();
        assert_eq!(w.read(left(&w)[0].join("report")), "late\n");
    }
}

#[test]
fn a_policy_can_have_tmp_discarded() {
    for w in mounted() {
        w.user_policy("files.discard_tmp = true");
        w.inside("echo secret >/tmp/file").run().ok();
        assert!(left(&w).is_empty());
    }
}

#[test]
fn a_launch_says_so_if_its_tmp_cannot_be_kept() {
    for w in mounted() {
        let own = w.cache().with_file_name("tmp");
        fs::remove_dir_all(&own).unwrap();
        w.file(own, "");
        let launch = w.inside("echo done >/tmp/report");
        launch.run().ok().says("/tmp is lost when this launch ends");
    }
}
