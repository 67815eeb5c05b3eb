/* Added to the linker's own script; see build.rs. */
SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;
