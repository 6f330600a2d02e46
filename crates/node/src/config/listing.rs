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

/// The configs that a runtime loads.
pub fn files(conf_dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = configs(conf_dir)?;
    files.retain(|file| !file.is_dir());
    Ok(files)
}

/// Those, and then nerdctl's, which has a directory for each namespace of containerd. Other
/// directories there hold backups, and files that only look like configs.
pub fn with_nested(conf_dir: &Path) -> Result<Vec<PathBuf>> {
    let mut all = files(conf_dir)?;
    for dir in entries(conf_dir)?.iter().filter(|it| it.is_dir()) {
        all.extend(
            files(dir)
                .into_iter()
                .flatten()
                .filter(|it| is_nerdctls(it)),
        );
    }
    Ok(all)
}

pub fn is_nerdctls(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"nerdctl-")
}

pub fn is_config(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension == *known)
}
