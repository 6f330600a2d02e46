//! Removing what podlease has written on a node, apart from its programs. Lease files stay, since
//! they are host-local's too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::step::{Reporter, Step};
use crate::config::listing::entries;
use crate::store::NOTES_DIRECTORY;

/// What the plugin and the chart's podlease-sync keep in the directory `podlease` of /run.
const RUN_FILES: [&str; 2] = ["podlease/roster", "podlease/pod-cidrs"];

/// What an agent that serves claims keeps there. One that was killed leaves both.
const CLAIMS_SOCKET: &str = "podlease/agent.sock";
const CLAIMS_DIRECTORY: &str = "podlease/claims";

/// As deep under a given directory as any `dataDir` is known to lie, and one more for the notes.
const MAX_DEPTH: usize = 4;

pub fn remove(dirs: &[PathBuf], report: Reporter) -> Result<()> {
    for dir in dirs {
        remove_claims(dir, report)?;
        remove_under(dir, MAX_DEPTH, report)?;
    }
    Ok(())
}

pub fn remove_claims(run_dir: &Path, report: Reporter) -> Result<()> {
    for path in entries(run_dir)? {
        let removed = if path.ends_with(CLAIMS_DIRECTORY) {
            fs::remove_dir_all(&path)
        } else if path.ends_with(CLAIMS_SOCKET) {
            fs::remove_file(&path)
        } else {
            continue;
        };
        removed.with_context(|| format!("cannot remove {}", path.display()))?;
        report(Step::removed(&path));
    }
    Ok(())
}

fn remove_under(dir: &Path, depth: usize, report: Reporter) -> Result<()> {
    for path in entries(dir)? {
        let is_dir = path.is_dir() && !path.is_symlink();
        let removed = if is_dir && path.ends_with(NOTES_DIRECTORY) {
            fs::remove_dir_all(&path)
        } else if is_dir && depth > 1 {
            remove_under(&path, depth - 1, report)?;
            continue;
        } else if !is_dir && RUN_FILES.iter().any(|name| path.ends_with(name)) {
            fs::remove_file(&path)
        } else {
            continue;
        };
        removed.with_context(|| format!("cannot remove {}", path.display()))?;
        report(Step::removed(&path));
    }
    Ok(())
}
