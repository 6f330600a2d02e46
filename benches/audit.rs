//! Streams generated clusters to `podlease audit`, and reports its time and peak memory.
//! `PODLEASE_BIN` names another program to measure than Cargo's, such as the static one.

#[path = "../tests/suite/audit/generate.rs"]
mod generate;

use std::env;
use std::io::{self, BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use generate::{Health, write_cluster};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

fn main() -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(
        out,
        "cluster  nodes    pods  input MB  wall s  CPU s  peak MB"
    )?;
    let program = env::var_os("PODLEASE_BIN").unwrap_or(env!("CARGO_BIN_EXE_podlease").into());
    let mut cpu_before = 0.0;
    // The kernel keeps one peak for all of a process's children, so the hungriest run comes last.
    for (label, health, nodes, status) in [
        ("sound", Health::Sound, 1_250, 0),
        ("sound", Health::Sound, 5_000, 0),
        ("broken", Health::Broken, 5_000, 1),
    ] {
        let started = Instant::now();
        let mut audit = Command::new(&program)
            .args([
                "audit",
                "-",
                "--json",
                "--cluster-cidr",
                generate::CLUSTER_CIDR,
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()?;
        let pipe = audit.stdin.take().expect("stdin is piped");
        let bytes = write_cluster(BufWriter::with_capacity(1 << 16, pipe), nodes, health)?;
        assert_eq!(audit.wait()?.code(), Some(status));
        let wall = started.elapsed().as_secs_f64();

        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let cpu = (usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1e3;
        writeln!(
            out,
            "{label:7} {nodes:6} {:7} {:9} {wall:7.1} {:6.1} {:8}",
            nodes * generate::PODS_PER_NODE,
            bytes / 1_000_000,
            cpu - cpu_before,
            usage.max_rss() * 1024 / 1_000_000,
        )?;
        cpu_before = cpu;
    }
    Ok(())
}
