//! This program's own bytes, and telling any version of it from other programs.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use memchr::memmem;

/// Every podlease contains these bytes, because it contains this search for them. Never change
/// them: an installer that does not know an older podlease would keep it as the original
/// host-local. Running the file to ask would be no better, as it could be anything.
static MARK: &[u8] = b"\0this executable is podlease, the CNI IPAM plugin\0";

const CHUNK: u64 = 256 << 10;

pub struct Executable(Vec<u8>);

impl Executable {
    /// Read through /proc, which still works after the file has been replaced or removed.
    pub fn own() -> anyhow::Result<Self> {
        let bytes = fs::read("/proc/self/exe").context("cannot read /proc/self/exe")?;
        // Started through a loader or an emulator, the link may name that program instead.
        anyhow::ensure!(
            is_marked(&bytes[..])?,
            "/proc/self/exe is not podlease; run podlease directly"
        );
        Ok(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

pub fn is_podlease(file: &Path) -> io::Result<bool> {
    is_marked(File::open(file)?)
}

/// In chunks, since a multi-call binary can be larger than the installer's memory limit.
fn is_marked(mut content: impl Read) -> io::Result<bool> {
    // Opaque, so that the optimiser cannot fold the bytes into the search's instructions.
    let mark = black_box(MARK);
    let mut window = Vec::new();
    while content.by_ref().take(CHUNK).read_to_end(&mut window)? > 0 {
        if memmem::find(&window, mark).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(mark.len()));
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_is_found_across_a_chunk_boundary() {
        for overhang in 0..=MARK.len() {
            let padding = || io::repeat(0).take(CHUNK - overhang as u64);
            assert!(is_marked(padding().chain(MARK)).unwrap());
            assert!(!is_marked(padding().chain(&MARK[..MARK.len() - 1])).unwrap());
        }
    }
}
