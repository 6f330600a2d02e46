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
const CLAIMS_FILES: [&str; 2] = ["podlease/agent.sock", "podlease/claims"];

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
    (entries(run_dir)?.iter())
        .filter(|path| is_one_of(path, &CLAIMS_FILES))
        .try_for_each(|path| remove_whole(path, report))
}

fn remove_under(dir: &Path, depth: usize, report: Reporter) -> Result<()> {
    for path in entries(dir)? {
        let is_podleases = match is_directory(&path) {
            true => path.ends_with(NOTES_DIRECTORY),
            false => is_one_of(&path, &RUN_FILES),
        };
        if is_podleases {
            remove_whole(&path, report)?;
        } else if is_directory(&path) && depth > 1 {
            remove_under(&path, depth - 1, report)?;
        }
    }
    Ok(())
}

fn remove_whole(path: &Path, report: Reporter) -> Result<()> {
    let removed = match is_directory(path) {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))?;
    report(Step::removed(path));
    Ok(())
}

fn is_one_of(path: &Path, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.ends_with(ending))
}

fn is_directory(path: &Path) -> bool {
    path.is_dir() && !path.is_symlink()
}
