//! `review --diff`.

use super::*;

#[test]
fn it_is_a_diff_that_patch_can_reverse_and_it_changes_nothing() {
    let w = World::plain();
    let lines = String::from_iter((1..=20).map(|number| format!("line\t{number}\n")));
    w.file("work/src/long", &lines);
    w.file("work/gone", "no newline");
    let before = tree(&w, "work");
    run(&w, "sed -i 's/\t10/ ten/' src/long; rm gone; echo new >new");

    let after = (w.snapshot("work"), stored_bytes(&w));
    let out = diff(&w)
        .exits(1)
        .prints("-line\t10\n+line ten\n")
        .omits("line\t1\n")
        .prints("1 added, 1 changed and 1 removed since checkpoint 1");
    assert_eq!((w.snapshot("work"), stored_bytes(&w)), after);

    let reverse = w.bare(args!["git", "apply", "--reverse"]);
    reverse.stdin(out.stdout).run().ok();
    let contents = |tree: Tree| Vec::from_iter(tree.into_values().map(|(_, bytes)| bytes));
    assert_eq!(contents(tree(&w, "work")), contents(before));
}

#[test]
fn what_has_no_lines_is_described() {
    let w = World::plain();
    as_user(&w, "umask 022; echo x >tool; ln -s one link; mkdir dir");
    run(
        &w,
        "umask 022; chmod 755 tool; ln -sf two link; rmdir dir; : >empty
         printf 'a\\0b' >binary; yes | head -c 5000000 >long",
    );
    diff(&w)
        .prints("changed: tool (file, mode 644 -> file, mode 755)\n")
        .prints("changed: link (link to one -> link to two)\n")
        .prints("removed: dir (directory, mode 755)\n")
        .prints("added: empty (file, mode 644)\n")
        .prints("added: binary (file, mode 644; binary, 0 -> 3 bytes)\n")
        .prints("added: long (file, mode 644; too large to show, 0 -> 5000000 bytes)\n");
}

#[test]
fn names_and_contents_cannot_drive_the_terminal_and_line_ends_show() {
    let w = World::plain();
    w.file("work/text", "same\n");
    let script = r"printf 'same\r\n' >text; printf 'caf\351\n' >latin
        printf '\033[2J\n' >$(printf 'a\033b'); ln -s $(printf '\033c') link";
    run(&w, script);
    diff(&w)
        .omits("\x1b")
        .prints("-same\n+same\\r\n")
        .prints(r"+caf\xe9");
    undo(&w, args![]).ok().omits("\x1b");
}

#[test]
fn a_link_is_shown_and_what_it_leads_to_is_not() {
    let w = World::plain();
    w.file("work/dir/secret", "mine\n");
    run(
        &w,
        "rm -r dir; ln -s ../other dir; ln -s ../other/secret file",
    );
    diff(&w).exits(1).prints("-mine").omits("the secret");
}
