/* Leaves out the unwind tables of the Rust code, which are a tenth of the binary. Nothing reads them,
   since a panic aborts and there are no symbols for a backtrace. */
SECTIONS {
    /DISCARD/ : { *.rcgu.o(.eh_frame) }
} INSERT BEFORE .eh_frame;
