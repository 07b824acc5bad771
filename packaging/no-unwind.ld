/* Leaves out the Rust code's unwind tables, a tenth of the binary: a panic aborts, and a stripped
   binary has no names for a backtrace. rustc's own switch has no effect under link-time
   optimisation. The C library keeps its tables. */
SECTIONS { /DISCARD/ : { *.rcgu.o(.eh_frame) } } INSERT AFTER .text;
