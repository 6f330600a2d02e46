//! The free addresses that were released last, oldest first, for `reuseDelay`.
//!
//! Slots of fixed size let DEL append without reading, and ADD blank one without rewriting the rest.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::sys::stat::fstat;

use super::dir::{self, Dir};
use crate::facts::Time;

const NAME: &str = "released";

/// An address, IPv4 as mapped IPv6, then the time in big-endian milliseconds. Blank is all zeros.
type Slot = [u8; SLOT];
const SLOT: usize = 24;
const BLANK: Slot = [0; SLOT];

/// How many addresses are remembered at least, and how many slots may pile up on top of those.
const KEPT: usize = 1024;
const SLACK: usize = 256;

pub(super) fn octets_of(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().octets(),
        IpAddr::V6(v6) => v6.octets(),
    }
}

fn encode(address: IpAddr, time: Time) -> Slot {
    let mut slot = BLANK;
    slot[..16].copy_from_slice(&octets_of(address));
    slot[16..].copy_from_slice(&time.millis().to_be_bytes());
    slot
}

// These two run for each of a thousand slots, so they must be inlined even in a small binary.
#[inline(always)]
pub(super) fn address_in(slot: &Slot) -> IpAddr {
    let bits = u128::from_be_bytes(slot.first_chunk().copied().unwrap_or_default());
    if bits >> 32 == 0xffff {
        Ipv4Addr::from_bits(bits as u32).into()
    } else {
        Ipv6Addr::from_bits(bits).into()
    }
}

#[inline(always)]
fn millis_in(slot: &Slot) -> u64 {
    u64::from_be_bytes(slot.last_chunk().copied().unwrap_or_default())
}

#[derive(Default)]
pub struct Released {
    file: Option<File>,
    bytes: Vec<u8>,
    now: u64,
    delay: u64,
}

impl Released {
    /// Reads the list and trims it. Also tells whether that dropped any address.
    pub(super) fn load(notes: &Dir, now: Time, delay: Duration) -> io::Result<(Self, bool)> {
        let file = notes.file(NAME, OFlag::O_RDWR | OFlag::O_CREAT)?;
        let mut list = Self::from_bytes(dir::read_whole(&file, 4 * KEPT * SLOT)?, now, delay);
        let slots = list.slots().len();
        let resting = list
            .slots()
            .iter()
            .filter(|slot| list.is_resting(slot))
            .count();
        let trims = slots > resting.min(KEPT) + SLACK;
        if trims {
            let resting_slots = list.slots().iter().filter(|slot| list.is_resting(slot));
            // A blank slot leads, because on ext4 emptying a file forces a flush.
            let kept = [&BLANK]
                .into_iter()
                .chain(resting_slots.skip(resting.saturating_sub(KEPT)));
            list.bytes = kept.flatten().copied().collect();
            file.write_all_at(&list.bytes, 0)?;
            file.set_len(list.bytes.len() as u64)?;
        }
        list.file = Some(file);
        Ok((list, trims))
    }

    pub(super) fn from_bytes(bytes: Vec<u8>, now: Time, delay: Duration) -> Self {
        let delay = delay.as_millis() as u64;
        Self {
            file: None,
            bytes,
            now: now.millis(),
            delay,
        }
    }

    /// Also tells whether older addresses were dropped to make room.
    pub(super) fn append(notes: &Dir, addresses: &[IpAddr], now: Time) -> io::Result<bool> {
        let newest = &addresses[addresses.len().saturating_sub(KEPT)..];
        let slots: Vec<u8> = newest
            .iter()
            .flat_map(|&address| encode(address, now))
            .collect();
        let file = notes.file(NAME, OFlag::O_WRONLY | OFlag::O_CREAT)?;
        let count = dir::size_within(&fstat(&file)?, 3 * KEPT * SLOT) / SLOT;
        file.write_all_at(&slots, (count * SLOT) as u64)?;
        // ADD trims as a rule, but DELs may come alone.
        if count + newest.len() > 2 * KEPT {
            return Self::load(notes, now, Duration::from_millis(u64::MAX)).map(|(_, trims)| trims);
        }
        Ok(false)
    }

    fn slots(&self) -> &[Slot] {
        self.bytes.as_chunks().0
    }

    /// A clock that was set back must not keep an address resting for that much longer.
    fn is_resting(&self, slot: &Slot) -> bool {
        let released = millis_in(slot);
        released != 0 && released.abs_diff(self.now) < self.delay
    }

    /// The addresses whose delay is still running, longest-free first.
    pub fn resting(&self) -> Vec<IpAddr> {
        let mut resting = Vec::with_capacity(self.slots().len());
        for slot in self.slots() {
            if self.is_resting(slot) {
                resting.push(address_in(slot));
            }
        }
        resting
    }

    /// Whether the delay is still running for the longest-free address that is `wanted`, if any is.
    pub fn first_is_resting(&self, wanted: impl Fn(IpAddr) -> bool) -> Option<bool> {
        let mut slots = self.slots().iter();
        let first = slots.find(|slot| millis_in(slot) != 0 && wanted(address_in(slot)));
        first.map(|slot| self.is_resting(slot))
    }

    /// Takes addresses that are leased again off the list. A failure costs only their place in it.
    pub fn forget(&mut self, is_leased: impl Fn(IpAddr) -> bool) {
        for (index, slot) in self.bytes.as_chunks_mut().0.iter_mut().enumerate() {
            if millis_in(slot) != 0 && is_leased(address_in(slot)) {
                *slot = BLANK;
                let _ = self
                    .file
                    .as_ref()
                    .map(|file| file.write_all_at(slot, (index * SLOT) as u64));
            }
        }
    }
}
