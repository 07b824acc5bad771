//! Start-up files, with the real bash and sh.

use super::*;

const PROFILE: &str = "if [ -n \"$BASH_VERSION\" ]; then\n  . \"$HOME/.bashrc\"\nfi\n\
    PATH=\"$HOME/.local/bin:$PATH\"\n";

#[test]
fn a_login_shell_reads_its_files_and_finds_what_they_put_on_path() {
    for w in World::three_hosts() {
        w.file(w.in_home(".profile"), PROFILE);
        let bashrc = "DOTS=~/dots\nsource \"$DOTS/one.sh\"\n\
            for rc in ~/.bashrc.d/*; do . \"$rc\"; done\nfor f in ~/.{three,none}; do\n\
            [ -r \"$f\" ] && . \"$f\"; done\n. \"$(dirname \"$(readlink -f \"$BASH_SOURCE\")\")/four\"";
        w.link(w.in_home(".bashrc"), w.file(w.in_home("dots/rc"), bashrc));
        w.file(w.in_home("dots/one.sh"), b"# caf\xe9\necho one\n");
        w.file(w.in_home(".bashrc.d/two"), "echo two\n");
        w.file(w.in_home(".three"), "echo three\n");
        w.file(w.in_home("dots/four"), "echo four\n");
        w.script(w.in_home(".local/bin/mytool"), "#!/bin/sh\necho five\n");

        let login = w.launch(args![], args!["bash", "-lc", "mytool"]);
        let out = login.run().ok().omits("denied");
        out.prints("one\ntwo\nthree\nfour\nfive\n");
        for name in ["dots/notes", ".bash_history"] {
            w.denies(args![], args!["read", w.file(w.in_home(name), "private")]);
        }
    }
}

#[test]
fn a_start_up_file_arrives_without_its_secrets_or_a_line_names_the_remedy() {
    let bashrc = "if true; then\n  export GITHUB_TOKEN=DUMMY\nfi\nexport SHOWN=yes MINE=DUMMY\n\
        # export OLD_SECRET_FOR_CI=DUMMY\nalias up='curl -u me:DUMMY https://x.invalid/'\n";
    for w in hosts() {
        w.user_policy("env.drop = ['MINE']");
        let file = w.file(w.in_home(".bashrc"), bashrc);
        let script = r#"cat ~/.bashrc; . ~/.bashrc; echo "shown=$SHOWN""#;
        w.outside(script).run().ok().prints("DUMMY");
        let out = w.inside(script).run().omits("DUMMY");
        if w.has_mounts() {
            out.ok().prints("shown=yes").omits("stays closed");
        } else {
            assert!(one_line(&out.fails(), &[".bashrc", "secret", "--read"]));
            w.sh(args!["--read", file], script)
                .run()
                .ok()
                .prints("shown=yes");
        }
    }
}

#[test]
fn secrets_that_are_sourced_only_outside_need_no_notice() {
    for w in hosts() {
        let secrets = w.file(w.in_home(".secrets"), "export GH_TOKEN=DUMMY\n");
        w.file(
            w.in_home(".profile"),
            "[ -n \"$INBOUNDS_LAUNCH\" ] || . ~/.secrets\n",
        );
        let script = r#". ~/.profile; echo "[$GH_TOKEN]""#;
        w.outside(script).run().ok().prints("[DUMMY]");
        w.inside(script).run().ok().prints("[]").omits(".secrets");
        w.denies(args![], args!["read", secrets]);
    }
}

#[test]
fn a_start_up_file_does_not_undo_a_private_cache() {
    for w in hosts() {
        w.file(
            w.in_home(".profile"),
            "export GOPATH=$HOME/go\nTOOLS=$GOPATH/bin\n",
        );
        let out = w
            .inside(r#". ~/.profile; echo "$TOOLS $GOPATH""#)
            .run()
            .ok();
        let out = out.prints(format!("{} ", w.in_home("go/bin").display()));
        if w.has_mounts() {
            out.prints(".local/state/inbounds");
        } else {
            assert!(one_line(&out, &[".profile", "GOPATH=${GOPATH:-"]));
        }
    }
}

#[test]
fn settings_survive_being_saved_outside_during_a_run() {
    for w in hosts() {
        w.file(w.in_home(".bashrc"), "one=1\n");
        w.file(w.in_home(".inputrc"), "set bell-style none\n");
        w.file(w.in_home(".zshrc"), "three=3\n");
        w.file(w.in_home(".config/jj/config.toml"), "four = 4\n");
        let save = "cd; sed -i s/x/y/ .bashrc .inputrc .zshrc .config/jj/config.toml; cd -";
        let mut script = r#"cat "${INPUTRC:-$HOME/.inputrc}" "${ZDOTDIR:-$HOME}/.zshrc" \
            "${XDG_CONFIG_HOME:-$HOME/.config}/jj/config.toml""#
            .to_owned();
        // No variable leads bash to a copy.
        if w.has_mounts() {
            script += "; grep -q one ~/.bashrc";
        }
        let out = w.after_saving(save, &script).ok();
        out.prints("set bell-style none\nthree=3\nfour = 4\n");
    }
}

#[test]
fn other_settings_in_the_config_directory_are_as_open_or_closed_as_they_were() {
    for w in hosts() {
        w.file(
            w.in_home(".config/pnpm/rc"),
            "fund=false\n_authToken=DUMMY\n",
        );
        let granted = w.file(w.in_home(".config/mine/rc"), "mine\n");
        w.file(w.in_home(".config/pnpm/other"), "DUMMY\n");
        let script =
            r#"cd "${XDG_CONFIG_HOME:-$HOME/.config}"; cat pnpm/rc mine/rc; ! cat pnpm/other"#;
        let out = w.sh(args!["--read", granted], script).run().ok();
        out.prints("fund=false\nmine\n")
            .omits("DUMMY")
            .says("Permission denied");
    }
}

#[test]
fn a_hidden_or_blocked_file_gets_no_copy() {
    for w in hosts() {
        let file = w.file(w.in_home(".inputrc"), "PRIVATE\n");
        let script = r#"cat "${INPUTRC:-$HOME/.inputrc}""#;
        w.inside(script).run().ok().prints("PRIVATE");
        w.sh(args!["--hide", file], script).run().omits("PRIVATE");
        w.user_policy("files.block = ['~/.inputrc']");
        w.inside(script).run().fails().omits("PRIVATE");
    }
}

#[test]
fn odd_start_up_files_neither_stop_nor_stall_a_launch() {
    for w in hosts() {
        w.outside("mkfifo ~/.profile").run().ok();
        w.file(
            w.in_home(".bashrc"),
            ". ~/.bashrc\n. ~/.huge\nx=\"${${${$(('\n",
        );
        w.file(w.in_home(".huge"), "#".repeat(2 << 20));
        w.link(w.in_home(".zshrc"), w.in_home(".zshrc"));
        let out = w.inside("true").run().ok();
        assert!(one_line(&out, &[".huge", "larger than", "--read"]));
    }
}

#[test]
fn a_nested_launch_has_the_same_settings() {
    for w in hosts() {
        w.file(w.in_home(".bashrc"), "one=1\n");
        w.file(
            w.in_home(".gitconfig"),
            format!("{IDENTITY}[github]\ntoken = DUMMY\n"),
        );
        let script = "inbounds sh -ec 'cat ~/.bashrc; git config --list'";
        let out = w.inside(script).run().ok();
        out.prints("one=1").prints("Tester").omits("DUMMY");
    }
}
