//! Which program has a name in a plugin directory.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::executable;

pub const PODLEASE: &str = "podlease";
pub const HOST_LOCAL: &str = "host-local";

#[derive(Clone, Copy, PartialEq)]
pub enum Occupant {
    Nothing,
    /// Any version.
    Podlease,
    Other,
}

impl Occupant {
    pub fn of(path: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let ours = match fs::metadata(path) {
            // What a copy in place leaves when it fails. It must not displace a kept original.
            Ok(file) if file.is_file() && file.len() == 0 => return Ok(Self::Nothing),
            Ok(file) if file.is_file() => executable::is_podlease(path),
            Ok(_) => bail!("{} is not a file", path.display()),
            Err(error) if error.kind() == ErrorKind::NotFound => match fs::read_link(path) {
                // From inside a container, a symlink's target on the host is out of sight.
                Ok(target) => Ok(target.ends_with(PODLEASE)),
                Err(_) => return Ok(Self::Nothing),
            },
            Err(error) => Err(error),
        };
        Ok(match ours.with_context(unreadable)? {
            true => Self::Podlease,
            false => Self::Other,
        })
    }
}
