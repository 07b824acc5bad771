//! The rows of `doctor` that say what will not work in a launch here, whatever is granted.

use super::add_row;
use crate::base::text::show;
use crate::cli::explain::limitations::{self, ABI_REPARENTING, MountTable};
use crate::cli::output::Output;
use crate::host::{Caller, Kernel};

pub fn add(output: &mut Output, kernel: &Kernel, caller: &Caller) {
    for point in MountTable::read().fakeowner_points() {
        let cause = limitations::FAKEOWNER;
        add_row(output, "limitation", &format!("{}: {cause}", show(point)));
    }
    if kernel.abi < ABI_REPARENTING {
        add_row(output, "limitation", limitations::REPARENTING);
    }
    if caller.uid.is_root() {
        add_row(output, "limitation", limitations::OWNERS);
    }
    add_row(output, "limitation", limitations::PROGRAMS_OF_32_BITS);
    add_row(output, "limitation", limitations::THREAD_NAMES);
}
