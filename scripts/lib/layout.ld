/* Moves what only the operator's commands use out of the plugin's way. The kernel maps a file in
   large pieces, so code that a call never runs costs it memory and time if it lies in between. */
SECTIONS {
  .text.commands : {
    *(.text.*clap* .text.*jiff* .text.*anyhow* .text.*tempfile* .text.*strsim*)
    *(.text.*podlease3cli* .text.*podlease..cli* .text.*podlease*audit* .text.*podlease*doctor*)
    *(.text.*podlease*install* .text.*podlease*inventory*)
    *(.text.*backtrace* .text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*miniz_oxide*)
    *(.text.*slice4sort* .text.*btree*)
  }
} INSERT AFTER .text;
