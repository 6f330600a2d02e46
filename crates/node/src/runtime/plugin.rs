//! Calling another CNI plugin, as a runtime would.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result, bail};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use nix::libc::SIGKILL;
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::Deserialize;
use serde_json::{Value, json};
use subprocess::{Exec, ExecExt, JobExt};

use crate::cni::Version;
use crate::text;

/// As much of a plugin's output as an error quotes.
const MAX_QUOTED: usize = 300;

const TIME_FOR_VERSION: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionInfo {
    supported_versions: Vec<String>,
}

/// The versions of the specification that the plugin in `file` supports. It is run as `name`, since
/// one program of k3s's is all of its plugins.
pub fn supported_versions(file: &Path, name: &str) -> Result<Vec<String>> {
    let ask = || {
        let command = Exec::cmd(file).arg0(name).env_clear();
        let command = command.env("CNI_COMMAND", "VERSION");
        let request = json!({"cniVersion": Version::NEWEST});
        // Some plugins open a log file as they start, and a look at a node must change nothing.
        forbid_writing()?;
        call(command, name, &request, Instant::now() + TIME_FOR_VERSION)
    };
    let answer = thread::scope(|scope| {
        let asking = thread::Builder::new().spawn_scoped(scope, ask)?;
        (asking.join()).unwrap_or_else(|panic| panic::resume_unwind(panic))
    })?;
    versions_in(&answer, name)
}

pub fn versions_in(answer: &str, name: &str) -> Result<Vec<String>> {
    let info: VersionInfo =
        serde_json::from_str(answer).with_context(|| format!("{name} gave no list of versions"))?;
    Ok(info.supported_versions)
}

/// For this thread and what it starts. It does nothing on a kernel that lacks Landlock.
fn forbid_writing() -> Result<()> {
    let writing = AccessFs::from_write(ABI::V3);
    let rules = Ruleset::default().handle_access(writing)?.create()?;
    let rules = rules.add_rules(path_beneath_rules(["/dev/null"], writing))?;
    Ok(rules.restrict_self().map(drop)?)
}

/// Gives the plugin's answer.
pub(super) fn call(command: Exec, name: &str, config: &Value, deadline: Instant) -> Result<String> {
    // Files rather than pipes, which could fill up or be kept open by a child of the plugin's.
    let in_memory = || memfd_create("plugin", MFdFlags::MFD_CLOEXEC).map(File::from);
    let (mut input, output, log) = (in_memory()?, in_memory()?, in_memory()?);
    input.write_all(config.to_string().as_bytes())?;
    input.rewind()?;
    let job = command
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(log.try_clone()?)
        .setpgid()
        // Nothing waits for a plugin that cannot be killed.
        .detached()
        .start()
        .with_context(|| format!("cannot run {name}"))?;
    let Some(status) = job.wait_timeout(deadline.saturating_duration_since(Instant::now()))? else {
        let _ = job.send_signal_group(SIGKILL);
        bail!("{name} did not finish in time");
    };
    let answer = written_to(output);
    if status.success() {
        return Ok(answer);
    }
    bail!(
        "{name} failed ({status}): {}",
        complaint_in(&answer, &written_to(log))
    )
}

/// The `msg` of a plugin's error, or else all that it has written.
pub fn complaint_in(answer: &str, log: &str) -> String {
    let error: Value = serde_json::from_str(answer).unwrap_or_default();
    let all = [answer, log].concat();
    let said = error["msg"].as_str().unwrap_or(all.trim());
    text::clip(said, MAX_QUOTED).to_owned()
}

fn written_to(mut file: File) -> String {
    let read = (file.rewind()).and_then(|()| text::read(file, text::MAX_NAMED_FILE));
    read.unwrap_or_default()
}
