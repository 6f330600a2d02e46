//! Running each look as a `podlease` of its own, which must lie beside this program.
//!
//! A survey forks and the store's lock needs a signal, so both want a process with one thread. That
//! also gives the memory back, and lets a look that hangs be left behind.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, raise};
use serde_json::value::RawValue;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time;

use crate::look::{self, LostMount, Question, Report};

const TIMEOUT: Duration = Duration::from_secs(60);
/// A look hangs if a mount stops answering under it. The next finds that out first, and goes round
/// the mount. If that hangs too, further ones would only pile up.
const MAX_ABANDONED: usize = 2;
const HANGS: &str = "a look at the node does not end; the disk that holds the leases may hang";

#[derive(Default)]
pub struct Looker {
    /// What the last look has left for the next.
    memory: Option<Box<RawValue>>,
    /// The looks that were killed, and may be waiting for the kernel still.
    abandoned: Vec<Child>,
}

impl Looker {
    pub async fn look(&mut self, question: &Question) -> Result<Report> {
        self.abandoned
            .retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        ensure!(self.abandoned.len() < MAX_ABANDONED, HANGS);

        let program = std::env::current_exe()?.with_file_name("podlease");
        let mut command = Command::new(&program);
        command.arg(look::ARGUMENT).process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().with_context(|| {
            format!("cannot start {} for a look at the node", program.display())
        })?;
        let input = serde_json::to_vec(&(question, &self.memory))?;
        let Ok(output) = time::timeout(TIMEOUT, converse(&mut child, &input)).await else {
            let _ = child.start_kill();
            self.abandoned.push(child);
            anyhow::bail!(HANGS);
        };
        let output = output.context("a look at the node failed")?;
        let (report, memory): (Result<Report, LostMount>, _) = serde_json::from_slice(&output)?;
        self.memory = memory;
        report.or_else(|lost| {
            // The agent stops as when it is told to, and the kubelet starts it again.
            raise(Signal::SIGTERM)?;
            anyhow::bail!(lost)
        })
    }
}

async fn converse(child: &mut Child, input: &[u8]) -> Result<Vec<u8>> {
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (mut stdin, mut stdout) = pipes.context("it has no pipes")?;
    stdin.write_all(input).await?;
    drop(stdin);
    let mut output = Vec::new();
    stdout.read_to_end(&mut output).await?;
    let status = child.wait().await?;
    ensure!(status.success(), "{status}");
    Ok(output)
}
