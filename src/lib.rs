//! The `podlease` program: the CNI plugin, a node's commands, and the look that the agent asks for.
//! It is a library only so that the fuzz targets can reach it.

mod cli;
mod doctor;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod install;
mod leaks;
mod look;
mod plugin;
mod rows;
mod stdio;

use std::ffi::OsString;
use std::path::Path;

use podlease_audit as audit;
use podlease_core::{cni, facts, pool, rules};
use podlease_node::{claims, config, daemon, files, inventory, ipam, kernel, store};
use podlease_report as report;
use podlease_text as text;

/// Gives the exit status. `std` may not know the arguments, since the program skips its start-up.
#[doc(hidden)]
pub fn main(arguments: &[OsString]) -> u8 {
    stdio::prepare();
    let program = arguments.first().map(Path::new);
    match (plugin::command(), arguments.get(1)) {
        (_, Some(first)) if first == podlease_core::look::ARGUMENT => look::main(),
        (Some(command), _) => plugin::main(&command, program),
        (None, None) => plugin::introduce(program),
        (None, Some(_)) => cli::main(arguments),
    }
}
