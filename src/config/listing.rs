//! Directories, read as a runtime reads them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

/// The file names that runtimes load.
const EXTENSIONS: [&str; 3] = ["conflist", "conf", "json"];

/// In name order. A directory that does not exist has none.
pub fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let listed: io::Result<Vec<_>> = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let mut paths = listed.with_context(|| format!("cannot read {}", dir.display()))?;
    paths.sort();
    Ok(paths)
}

pub fn configs(conf_dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = entries(conf_dir)?;
    files.retain(|file| is_config(file));
    Ok(files)
}

pub fn is_config(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension == *known)
}
