//! `kubectl podlease`: podlease's commands across a cluster, from the operator's own machine.
//!
//! It holds no rules about leases. `cluster` reads the agents' reports and logs, or runs `podlease` in
//! them, and `commands` puts the answers together. It is a library only so that the fuzz targets can
//! reach it.

mod cluster;
mod commands;
#[cfg(any(fuzzing, test))]
pub mod fuzz;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use podlease_text::Output;

use cluster::Cluster;
use commands::{audit, doctor, gc, history, list, release, status, why};

const EXAMPLES: &str = "\
Examples:
  kubectl podlease why web-0 -n shop                 why this pod has no address
  kubectl podlease status                            which nodes are running out
  kubectl podlease history 10.244.1.7 --at 14:02     whose traffic that was

Exit status: 0 fine, 1 a problem was found or an action refused, 2 wrong usage or no answer from a node.";

/// Explain and repair pods' addresses across a cluster, through podlease's agents
#[derive(Parser)]
#[command(version, bin_name = "kubectl podlease", after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Subcommand)]
enum Command {
    Why(why::Args),
    Status(status::Args),
    List(list::Args),
    History(history::Args),
    Doctor(doctor::Args),
    Audit(audit::Args),
    Gc(gc::Args),
    Release(release::Args),
}

/// The exit status, which means what `podlease`'s does. The worst one counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    #[default]
    Fine = 0,
    Problem = 1,
    Incomplete = 2,
}

impl Outcome {
    fn of_status(status: u8) -> Self {
        match status {
            0 => Self::Fine,
            1 => Self::Problem,
            _ => Self::Incomplete,
        }
    }

    fn problem_if(is_so: bool) -> Self {
        Self::of_status(is_so.into())
    }
}

#[doc(hidden)]
pub fn main() -> ExitCode {
    let outcome = run(Cli::parse()).unwrap_or_else(|error| {
        podlease_text::warn(format_args!("{error:#}"));
        Outcome::Incomplete
    });
    ExitCode::from(outcome as u8)
}

fn run(Cli { command, cluster }: Cli) -> Result<Outcome> {
    let out = &mut Output::stdout();
    let outcome = match command {
        Command::Why(args) => why::run(&args, &cluster, out),
        Command::Status(args) => status::run(&args, &cluster, out),
        Command::List(args) => list::run(&args, &cluster, out),
        Command::History(args) => history::run(&args, &cluster, out),
        Command::Doctor(args) => doctor::run(&args, &cluster, out),
        Command::Audit(args) => audit::run(&args, &cluster, out),
        Command::Gc(args) => gc::run(&args, &cluster, out),
        Command::Release(args) => release::run(&args, &cluster, out),
    }?;
    out.flush()?;
    Ok(outcome)
}
