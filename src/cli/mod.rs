//! The operator's commands: argument parsing, dispatch and the exit status.

mod audit;
mod install;
mod output;
mod table;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::text;
use output::Output;

/// How a command ended, when it could do its work. An error instead means exit status 2.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Fine = 0,
    /// A check found a problem, or an action was refused.
    Problem = 1,
}

/// A CNI IPAM plugin, and the commands that explain and repair its address pools
#[derive(Parser)]
#[command(name = "podlease", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check the addresses of a whole cluster, offline, from kubectl's JSON
    Audit(audit::Args),
    Install(install::InstallArgs),
    Uninstall(install::UninstallArgs),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  podlease completions bash > /etc/bash_completion.d/podlease"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let mut out = Output::stdout();
    let outcome = run(command, &mut out);
    let flushed = out.flush();
    match outcome.and_then(|outcome| Ok(flushed.map(|()| outcome)?)) {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) => {
            text::log(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run(command: Command, out: &mut Output) -> anyhow::Result<Outcome> {
    match command {
        Command::Audit(args) => audit::run(&args, out),
        Command::Install(args) => args.run(out),
        Command::Uninstall(args) => args.run(out),
        Command::Completions { shell } => {
            // Into memory first: the generator panics on a write error.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "podlease", &mut script);
            out.write_all(&script)?;
            Ok(Outcome::Fine)
        }
    }
}
