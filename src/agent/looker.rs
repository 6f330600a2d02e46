//! Running each look in a process of its own.
//!
//! A survey forks and the store's lock needs a signal, so both want a process with one thread. That
//! also gives the memory back, and lets a look that hangs be left behind.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time;

use super::look::{self, Memory, Question, Report};

const TIMEOUT: Duration = Duration::from_secs(60);
const HANGS: &str = "a look at the node does not end; the disk that holds the leases may hang";

#[derive(Default)]
pub struct Looker {
    memory: Memory,
    /// A look that was killed, and may be waiting for the kernel still.
    abandoned: Option<Child>,
    /// The process groups of the looks that found a path to hang.
    stuck: Vec<Pid>,
}

impl Looker {
    pub async fn look(&mut self, question: &Question) -> Result<Report> {
        // Or else each look would leave one more process behind.
        let is_running = |it: &mut Child| matches!(it.try_wait(), Ok(None));
        ensure!(!self.abandoned.as_mut().is_some_and(is_running), HANGS);
        self.stuck.retain(|&group| killpg(group, None).is_ok());
        if self.stuck.is_empty() {
            self.memory.hung.clear();
        }

        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(super::PROGRAM)
            .arg(look::ARGUMENT)
            .process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().context("cannot start a look at the node")?;
        let group = child.id().map(|id| Pid::from_raw(id as i32));
        let input = serde_json::to_vec(&(question, &self.memory))?;
        let Ok(output) = time::timeout(TIMEOUT, converse(&mut child, &input)).await else {
            let _ = child.start_kill();
            self.abandoned = Some(child);
            anyhow::bail!(HANGS);
        };
        let output = output.context("a look at the node failed")?;
        let (report, memory): (Report, Memory) = serde_json::from_slice(&output)?;
        self.stuck
            .extend(group.filter(|_| memory.hung != self.memory.hung));
        self.memory = memory;
        Ok(report)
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
