//! Replaying a missed DEL to `portmap`. Its rules outlive the pod, and would lead the node's ports
//! to whoever gets the address next.

use std::env;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use subprocess::Exec;

use super::saved::Saved;
use super::{cache, plugin};
use crate::cni::AttachmentId;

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
    let command = Exec::cmd(program)
        .env("CNI_COMMAND", "DEL")
        .env("CNI_CONTAINERID", &saved.container_id)
        .env("CNI_IFNAME", &saved.if_name)
        .env("CNI_NETNS", "")
        .env("CNI_ARGS", saved.cni_args());
    plugin::call(command, "portmap", config, deadline).map(drop)
}
