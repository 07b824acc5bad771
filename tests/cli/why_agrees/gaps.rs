//! The cases in which `why` is known to disagree with the kernel. The property excuses only these.

use super::tree::Kind;
use super::{Answers, Place};

pub fn is_known(answers: &Answers) -> bool {
    is_a_socket_in_a_nested_launch(answers)
        || is_beneath_a_hidden_directory(answers)
        || is_through_a_link_that_is_out_of_sight(answers)
        || is_on_the_way_to_a_grant_in_tmp(answers)
        || is_a_device_on_a_read_only_mount(answers)
        || is_protected_only_by_a_nested_launch(answers)
}

/// `why` allows a socket in a writable directory although the nested launch cannot reach it.
fn is_a_socket_in_a_nested_launch(answers: &Answers) -> bool {
    matches!(answers.place, Place::BeforeNesting | Place::Nested)
        && answers.question.op == "connect"
        && answers.kernel == "EACCES"
        && answers.why_allows()
}

/// Inside, `why` fails to resolve the path, and gives no answer.
fn is_beneath_a_hidden_directory(answers: &Answers) -> bool {
    answers.has_mounts
        && answers.place != Place::Outside
        && answers.kernel == "EACCES"
        && answers.why.starts_with("125 inbounds: cannot resolve")
}

/// Outside, `why` follows a link that is hidden from the command, or is in the host's /tmp.
fn is_through_a_link_that_is_out_of_sight(answers: &Answers) -> bool {
    answers.has_mounts
        && answers.place == Place::Outside
        && answers.why_allows()
        && answers.why.contains("it is reached through the link")
}

/// The directories that lead to a grant in the private /tmp can be listed, and are read-only.
fn is_on_the_way_to_a_grant_in_tmp(answers: &Answers) -> bool {
    let listed = answers.kernel == "ok" && answers.why.starts_with("1 denied: read /tmp/");
    let read_only = answers.kernel == "EROFS" && answers.why.contains("rule: write /tmp (");
    answers.has_mounts && (read_only || (listed && answers.question.call == "list"))
}

/// A read-only mount does not stop writing to a device. Nothing else guards a protected directory,
/// or a read-only grant in the private /tmp.
fn is_a_device_on_a_read_only_mount(answers: &Answers) -> bool {
    let in_tmp = answers.why.starts_with("1 denied: write /tmp/");
    answers.has_mounts
        && answers.question.entry.kind == Kind::Device
        && answers.question.op == "write"
        && answers.kernel == "ok"
        && (in_tmp || answers.why.contains("is protected"))
}

/// A nested launch takes `--protect` for a directory with a writable grant in it, and cannot mount.
fn is_protected_only_by_a_nested_launch(answers: &Answers) -> bool {
    matches!(answers.place, Place::BeforeNesting | Place::Nested)
        && answers.question.op == "write"
        && answers.kernel == "ok"
        && answers.why.contains("is protected")
}
