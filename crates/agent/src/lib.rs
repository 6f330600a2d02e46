//! `podlease-agent` and `podlease-sync`, which are one file with two names. It is a library only so
//! that the fuzz targets can reach it.

mod agent;
mod claims;
mod kubernetes;
mod sync;

use std::process::ExitCode;

use clap::Parser;
use podlease_core::{facts, look};
use podlease_node::{config, daemon, files, kernel};
use podlease_report as report;
use podlease_text as text;

const FAILED: u8 = 2;

#[derive(Parser)]
#[command(multicall = true)]
enum Program {
    #[command(name = agent::PROGRAM)]
    Agent(agent::Options),
    #[command(name = sync::PROGRAM)]
    Sync(sync::Options),
}

#[doc(hidden)]
pub fn main() -> ExitCode {
    let outcome = match Program::parse() {
        Program::Agent(options) => block_on(agent::run(options)).map(|()| ExitCode::SUCCESS),
        Program::Sync(options) => sync::run(options),
    };
    outcome.unwrap_or_else(|error| {
        text::log(format_args!("{error:#}"));
        ExitCode::from(FAILED)
    })
}

/// Runs `work` on this thread. Unlike a runtime that is dropped, it does not then wait for a thread
/// that is reading from a silent server.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

/// As each of the things that the API server and the runtime send.
#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    sync::fuzz(bytes);
    agent::fuzz(bytes);
    claims::fuzz::stored_claims(bytes);
    kubernetes::fuzz(bytes);
}

#[test]
fn every_seed_passes_its_fuzz_target() {
    let seeds = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz/seeds/peers");
    for seed in std::fs::read_dir(seeds).unwrap() {
        fuzz(&std::fs::read(seed.unwrap().path()).unwrap());
    }
}
