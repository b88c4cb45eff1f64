/* QEMU's mps2-an385 and mps2-an386. There is no heap, so firmware that allocates does not link. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text* .rodata*)
    . = ALIGN(4);
    constructors_start = .;
    KEEP(*(SORT(.init_array.*) .init_array))
    constructors_end = .;
  } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : {
    data_start = .;
    *(.data*)
    data_end = .;
  } > ram AT > flash
  .bss (NOLOAD) : {
    bss_start = .;
    *(.bss* COMMON)
    bss_end = .;
  } > ram
}

data_in_flash = LOADADDR(.data);
stack_top = ORIGIN(ram) + LENGTH(ram);
/* Firmware never exits, but C++ registers its destructors under this name. */
PROVIDE(__dso_handle = 0);
