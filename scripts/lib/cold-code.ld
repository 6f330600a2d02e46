/* Sets apart the code that no CNI call runs. The kernel maps a program in runs of pages, so a call
   pays for whatever lies beside the code that it needs. A pattern that matches too much or too
   little costs only time. They are for Rust's v0 symbols, in which a length precedes each name. */
SECTIONS {
  /* Identical functions are merged, so a call may use one that is named for a command's type. */
  .text.shared : { *(.text.*7raw_vec* .text.*5btree3map*IntoIter*) }
  .text.commands : {
    *(.text.*8podlease3cli* .text.*8podlease6doctor* .text.*8podlease7install* .text.*8podlease4look*)
    *(.text.*podlease_node9inventory* .text.*podlease_audit[0-9]*)
    *(.text.*clap_builder[0-9]* .text.*clap_complete[0-9]* .text.*tabled[0-9]* .text.*papergrid[0-9]*)
    *(.text.*serde_saphyr[0-9]* .text.*granit_parser[0-9]* .text.*annotate_snippets[0-9]*)
    *(.text.*jiff[0-9]* .text.*gimli[0-9]* .text.*rustc_demangle[0-9]* .text.*miniz_oxide[0-9]*)
  }
}
INSERT BEFORE .text;
