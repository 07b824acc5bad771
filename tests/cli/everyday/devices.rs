use super::*;

#[test]
fn the_usual_devices_work() {
    let script = "echo x >/dev/null; head -c1 /dev/urandom /dev/random /dev/zero >/dev/null
        bash -c 'cat <(echo substituted)'; sh -c 'sh -c \"grep -c stack /proc/self/maps\"'";
    for w in worlds() {
        w.inside(script).run().ok().prints("substituted\n1\n");
    }
}

#[test]
fn the_terminal_can_be_reopened_and_new_ones_made() {
    let script = r#"echo a >/dev/tty; echo b >/dev/stderr; echo c >/dev/stdout; stty size </dev/tty
        echo d >"$(tty)"; script -qec 'test -t 0 && echo e' /dev/null"#;
    for w in worlds().needing(Need::Program("script")) {
        let out = w.inside(script).pty().wait();
        out.ok().prints("a\nb\nc\n24 80\nd\ne\n");
    }
}

#[test]
fn the_standard_streams_can_be_reopened_on_a_pipe_or_an_ungranted_file() {
    let script = r#"
        run() { inbounds -q "$@" sh -ec 'echo 1 >>/dev/stderr; cat /dev/stdin >>/dev/stdout'; }
        echo 2 | run "$@" 2>&1 | cat
        run "$@" <../other/secret >>../other/log 2>&1; cat ../other/log"#;
    for w in worlds() {
        let command = [args!["sh", "-ec", script, "sh"], w.host.flags()].concat();
        w.bare(command).run().ok().prints("1\n2\n1\nthe secret\n");
    }
}

#[test]
fn python_process_pools_work() {
    let program = "import multiprocessing as m\n\
        for way in 'fork', 'spawn':\n    \
            with m.get_context(way).Pool(1) as pool: print(pool.map(abs, [-1, -2]))";
    for w in worlds().needing(Need::Program("python3")) {
        let out = w.launch(args![], args!["python3", "-c", program]).run();
        out.ok().prints("[1, 2]\n[1, 2]\n");
    }
}
