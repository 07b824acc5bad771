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

#[test]
fn review_shows_what_a_command_changed_in_a_repository_of_dotfiles() {
    for w in hosts() {
        let bashrc = format!(
            "D={:?}\n. $D/more\nfor f in $D/*.sh; do . $f; done\n",
            w.work
        );
        w.link(w.in_home(".bashrc"), w.file("work/rc", bashrc));
        w.inside("for f in rc more new.sh notes; do echo '. ~/diary' >>$f; done")
            .run()
            .ok();
        let review = w.inbounds(args!["review"]).run();
        review
            .prints("rc")
            .prints("more")
            .prints("new.sh")
            .omits("notes");
    }
}

#[test]
fn a_sourced_file_of_secrets_loses_them_whatever_they_are_called() {
    for w in hosts() {
        let profile = "if [ -z \"$INBOUNDS_LAUNCH\" ]; then\n  . ~/.outside\nelse\n  . ~/.inside\nfi\n\
            . ~/.secrets\n";
        w.file(w.in_home(".profile"), profile);
        w.file(w.in_home(".inside"), "shown=yes\n");
        w.file(w.in_home(".outside"), "export ONE=DUMMY\n");
        w.file(w.in_home(".secrets"), "export CF_API=DUMMY\nOPENAI=DUMMY\n");
        let script = "cd; cat .inside .outside .secrets";
        w.inside(script)
            .run()
            .fails()
            .prints("shown=yes")
            .omits("DUMMY");
        w.outside(script).run().ok().prints("DUMMY");
    }
}

#[test]
fn a_line_names_a_secret_that_lies_among_granted_tools() {
    for w in hosts() {
        let bashrc = ". ~/dots/lib/early.sh\nPATH=~/dots/bin:$PATH\n. ~/dots/lib/late.sh\n";
        w.file(w.in_home(".bashrc"), bashrc);
        w.dir(w.in_home("dots/bin"));
        let names = [
            "dots/lib/early.sh",
            "dots/lib/late.sh",
            ".oh-my-zsh/custom/plugins/a/a.plugin.zsh",
        ];
        for name in names {
            w.file(w.in_home(name), "export GH_TOKEN=DUMMY\n");
        }
        let out = w.inside("true").run().ok();
        for name in names {
            assert!(one_line(&out, &[name, "the command can read"]), "{name}");
        }
    }
}

#[test]
fn the_files_and_directories_that_zsh_names_in_its_own_ways_are_readable() {
    for w in hosts() {
        w.file(w.in_home(".zshenv"), "export ZDOTDIR=$HOME/.config/zsh\n");
        let zshrc = "path=(\n  ~/one/bin # it's mine\n  $path\n)\npath+=(~/two/bin)\n\
            fpath=(~/functions $fpath)\nfor f (~/parts/*.zsh) source $f\n";
        w.file(w.in_home(".config/zsh/.zshrc"), zshrc);
        let names = "one/bin/a two/bin/b functions/c parts/d.zsh";
        for name in names.split(' ') {
            w.file(w.in_home(name), "shown\n");
        }
        let out = w
            .inside(&format!("cd; cat {names} .config/zsh/.zshrc"))
            .run();
        out.ok().prints("shown\n".repeat(4));
    }
}

#[test]
fn start_up_files_leave_the_launchs_variables_alone_or_a_line_names_the_remedy() {
    for w in hosts() {
        let profile = "export GOPATH=$HOME/go TMPDIR=$HOME/tmp RUSTC_WRAPPER=sccache\n\
            [ -n \"$INBOUNDS_LAUNCH\" ] || export CC='sccache gcc'\n\
            export XDG_CONFIG_HOME=\"$HOME/.config\"\n. ~/.paths\n";
        w.file(w.in_home(".profile"), profile);
        w.file(w.in_home(".paths"), "PATH=$PATH:$GOPATH/bin\n");
        w.file(w.in_home(".config/jj/config.toml"), "a = 1\n");
        w.script(w.in_home("go/bin/gotool"), "#!/bin/sh\necho found\n");
        let script = r#". ~/.profile; gotool; echo "[$RUSTC_WRAPPER]"; mktemp"#;
        let out = w.inside(script).run().prints("found");
        if w.has_mounts() {
            out.ok().prints("[]");
        } else {
            assert!(one_line(
                &out,
                &["sets RUSTC_WRAPPER and TMPDIR,", "INBOUNDS_LAUNCH"]
            ));
            assert!(one_line(&out, &["XDG_CONFIG_HOME=${XDG_CONFIG_HOME:-"]));
        }
    }
}
