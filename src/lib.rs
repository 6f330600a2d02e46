//! podlease, a CNI IPAM plugin. The library exists so that its programs can share code; it
//! exports their entry points and nothing else.

#![cfg_attr(
    not(feature = "agent"),
    allow(
        dead_code,
        unused_imports,
        reason = "the agent uses more of each module"
    )
)]

#[cfg(feature = "agent")]
mod agent;
mod cli;
mod cni;
mod config;
mod doctor;
mod facts;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod install;
mod inventory;
mod ipam;
#[cfg(feature = "sync")]
mod kubernetes;
mod node;
mod plugin;
mod pool;
mod process;
mod rules;
mod runtime;
mod store;
#[cfg(feature = "sync")]
mod sync;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use podlease_audit as audit;
use podlease_text as text;
use podlease_view as view;

/// Runs `podlease`: the plugin when `CNI_COMMAND` is set, otherwise the operator's commands.
/// Returns the exit status.
pub fn main() -> u8 {
    main_with(&Vec::from_iter(std::env::args_os()))
}

/// For the program, where `std` may not know the arguments. It is no part of the library's interface.
#[doc(hidden)]
pub fn main_with(arguments: &[OsString]) -> u8 {
    process::stdio::prepare();
    let program = arguments.first().map(Path::new);
    match plugin::command() {
        Some(command) => plugin::main(&command, program),
        None if arguments.len() <= 1 => plugin::introduce(program),
        None => cli::main(arguments),
    }
}

/// Runs `podlease-sync`, which copies this node's podCIDRs from Kubernetes into a file.
#[cfg(feature = "sync")]
pub fn sync_main() -> ExitCode {
    sync::main()
}

/// Runs `podlease-agent`. It is no part of the library's interface.
#[cfg(feature = "agent")]
#[doc(hidden)]
pub fn agent_main() -> ExitCode {
    agent::main()
}
