//! The note `sticky`. A torn one can only suggest the wrong address, so it has no checksum.

use std::io;
use std::os::unix::fs::FileExt;

use nix::fcntl::OFlag;

use super::dir::{self, Dir};
use super::released::{address_in, octets_of};
use crate::facts::{MAX_REMEMBERED, Memory, PodKey, Remembered};

const NAME: &str = "sticky";

/// An address, the pod's key in big-endian, and 1 if it is leased or 2 if it is free.
type Slot = [u8; SLOT];
const SLOT: usize = 25;
const LEASED: u8 = 1;
const FREE: u8 = 2;

/// The note, once it has been read.
#[derive(Default)]
pub struct Sticky {
    pub remembered: Remembered,
    /// As it is on disk.
    saved: Remembered,
}

impl Sticky {
    pub fn read(notes: &Dir) -> io::Result<Self> {
        let file = notes.file(NAME, OFlag::O_RDONLY)?;
        let saved = decode(&dir::read_whole(&file, 2 * MAX_REMEMBERED * SLOT)?);
        let remembered = saved.clone();
        Ok(Self { remembered, saved })
    }

    /// From the first slot that has changed.
    pub fn write(&mut self, notes: &Dir) -> io::Result<()> {
        if self.remembered == self.saved {
            return Ok(());
        }
        let pairs = self.remembered.0.iter().zip(&self.saved.0);
        let same = pairs.take_while(|(new, old)| new == old).count();
        let mut bytes = Vec::new();
        for memory in &self.remembered.0[same..] {
            bytes.extend(octets_of(memory.address));
            bytes.extend(memory.pod.0.to_be_bytes());
            bytes.push(if memory.is_leased { LEASED } else { FREE });
        }
        // A blank slot ends the list, so that the file need never be cut.
        bytes.extend([0; SLOT]);
        let file = notes.file(NAME, OFlag::O_WRONLY | OFlag::O_CREAT)?;
        file.write_all_at(&bytes, (same * SLOT) as u64)?;
        self.saved.clone_from(&self.remembered);
        Ok(())
    }
}

pub fn decode(bytes: &[u8]) -> Remembered {
    let memory = |slot: &Slot| {
        let [head @ .., state @ (LEASED | FREE)] = slot else {
            return None;
        };
        Some(Memory {
            address: address_in(head),
            pod: PodKey(u64::from_be_bytes(*head.last_chunk()?)),
            is_leased: *state == LEASED,
        })
    };
    Remembered(bytes.as_chunks().0.iter().map_while(memory).collect())
}
