//! The operator's commands: argument parsing, dispatch and the exit status.

mod audit;
mod bin_dirs;
mod doctor;
mod gc;
mod history;
mod install;
pub mod keep_list;
mod list;
mod metrics;
mod release;
mod scope;
mod status;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use crate::text::{self, Output};

/// How a command ended, when it could do its work. An error instead means exit status 2.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Fine = 0,
    /// A check found a problem, or an action was refused.
    Problem = 1,
    /// Some network could not be read. The command said so, and served the others.
    Incomplete = 2,
}

/// Says why an action is not taken.
fn refuse(why: impl std::fmt::Display) -> Outcome {
    text::warn(why);
    Outcome::Problem
}

const EXAMPLES: &str = "\
Examples:
  podlease status                         how full each pool is
  podlease list                           who has each address
  podlease doctor                         what is wrong here, and what to do
  podlease history 10.244.1.7 --at 14:02  whose traffic that was
  podlease history shop/web-0             why this pod got no address
  crictl pods -q | podlease gc --keep - --dry-run
                                          what host-local has leaked

With CNI_COMMAND set, this program is the plugin and takes no arguments.

Exit status: 0 fine, 1 a problem was found or an action refused, 2 wrong usage
or unreadable input.";

/// A CNI IPAM plugin, and the commands that explain and repair its address pools
#[derive(Parser)]
#[command(name = "podlease", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    List(list::Args),
    Status(status::Args),
    History(history::Args),
    Gc(gc::Args),
    Release(release::Args),
    Metrics(metrics::Args),
    Doctor(doctor::Args),
    /// Check the addresses of a whole cluster, offline, from kubectl's JSON
    Audit(audit::Args),
    Install(install::InstallArgs),
    Uninstall(install::UninstallArgs),
    // Only the chart runs it.
    #[command(hide = true)]
    Ensure(install::EnsureArgs),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  podlease completions bash > /etc/bash_completion.d/podlease"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main(arguments: &[OsString]) -> u8 {
    let command = Cli::parse_from(arguments).command;
    let mut out = Output::stdout();
    let outcome = run(command, &mut out);
    let flushed = out.flush();
    match outcome.and_then(|outcome| Ok(flushed.map(|()| outcome)?)) {
        Ok(outcome) => outcome as u8,
        Err(error) => {
            text::warn(format_args!("{error:#}"));
            2
        }
    }
}

fn run(command: Command, out: &mut Output) -> anyhow::Result<Outcome> {
    match command {
        Command::List(args) => list::run(&args, out),
        Command::Status(args) => status::run(&args, out),
        Command::History(args) => history::run(&args, out),
        Command::Gc(args) => gc::run(&args, out),
        Command::Release(args) => release::run(&args, out),
        Command::Metrics(args) => metrics::run(&args, out),
        Command::Doctor(args) => doctor::run(&args, out),
        Command::Audit(args) => audit::run(&args, out),
        Command::Install(args) => args.run(out),
        Command::Uninstall(args) => args.run(out),
        Command::Ensure(args) => args.run(out),
        Command::Completions { shell } => {
            // Into memory first: the generator panics on a write error.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "podlease", &mut script);
            out.write_all(&script)?;
            Ok(Outcome::Fine)
        }
    }
}
