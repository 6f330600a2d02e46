//! Replaying a missed DEL to `portmap`. Its rules outlive the pod, and would lead the node's ports
//! to whoever gets the address next.

use std::env;
use std::fs::File;
use std::io::{Seek, Write};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use nix::libc::SIGKILL;
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde_json::Value;
use subprocess::{Exec, ExecExt, JobExt};

use super::cache;
use super::saved::Saved;
use crate::cni::AttachmentId;
use crate::text;

/// As much of portmap's output as an error quotes.
const MAX_QUOTED: usize = 300;

pub fn remove_host_ports(network: &str, owner: &AttachmentId, deadline: Instant) -> Result<()> {
    ensure!(
        Instant::now() < deadline,
        "this call had no time left for it"
    );
    for saved in cache::read((network, owner)).context("cannot read the runtime's cache")? {
        for config in saved.portmap_configs() {
            replay(&saved, &config, deadline)?;
        }
    }
    Ok(())
}

fn replay(saved: &Saved, config: &Value, deadline: Instant) -> Result<()> {
    let directories = env::var_os("CNI_PATH").unwrap_or_default();
    let mut programs = env::split_paths(&directories).map(|it| it.join("portmap"));
    let program = programs.find(|it| it.is_absolute() && it.is_file());
    let program = program.context("there is no portmap in CNI_PATH")?;

    // Files rather than pipes, which could fill up or be kept open by a child of portmap's.
    let in_memory = || memfd_create("portmap", MFdFlags::MFD_CLOEXEC).map(File::from);
    let (mut input, mut output) = (in_memory()?, in_memory()?);
    input.write_all(config.to_string().as_bytes())?;
    input.rewind()?;
    let job = Exec::cmd(program)
        .env("CNI_COMMAND", "DEL")
        .env("CNI_CONTAINERID", &saved.container_id)
        .env("CNI_IFNAME", &saved.if_name)
        .env("CNI_NETNS", "")
        .env("CNI_ARGS", saved.cni_args())
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .setpgid()
        // Nothing waits for a portmap that cannot be killed.
        .detached()
        .start()
        .context("cannot run portmap")?;
    let Some(status) = job.wait_timeout(deadline.saturating_duration_since(Instant::now()))? else {
        let _ = job.send_signal_group(SIGKILL);
        bail!("portmap did not finish in time");
    };
    if status.success() {
        return Ok(());
    }
    output.rewind()?;
    let said = text::read(output, text::MAX_NAMED_FILE).unwrap_or_default();
    let error: Value = serde_json::from_str(&said).unwrap_or_default();
    let said = error["msg"].as_str().unwrap_or(said.trim());
    bail!(
        "portmap failed ({status}): {}",
        text::clip(said, MAX_QUOTED)
    )
}
