//! The record of refused ADDs. It is apart from the history, which a storm of retries would empty.
//!
//! An index is followed by slots, each of which is a note on one pod and cause. So a refusal reads
//! and writes one slot, however many there are.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::{dir, notes, own_lock};
use crate::cni::{AttachmentId, Error, Pod};
use crate::config::Location;
use crate::facts::{FailureCause, RefusedAdd};
use crate::report::Awaited;
use crate::{kernel, text};

const NAME: &str = "refusals";
/// More than the pods that a kubelet runs.
pub const SLOTS: usize = 256;
const SLOT: usize = 4 << 10;
/// A slot's key, and the turn in which it was last written. Turns, unlike times, never go back.
const INDEX_ENTRY: usize = 16;
const INDEX: usize = SLOTS * INDEX_ENTRY;
const MAX_MESSAGE: usize = 2 << 10;

/// Why an ADD was refused. Most have only a cause.
pub struct Grounds {
    pub cause: FailureCause,
    awaited: Option<Awaited>,
}

impl From<FailureCause> for Grounds {
    fn from(cause: FailureCause) -> Self {
        (cause, None).into()
    }
}

impl From<(FailureCause, Option<Awaited>)> for Grounds {
    fn from((cause, awaited): (FailureCause, Option<Awaited>)) -> Self {
        Self { cause, awaited }
    }
}

/// The call has an error to report already, so a failure to record it is passed over.
pub fn record_refusal(
    location: &Location,
    owner: &AttachmentId,
    pod: Option<&Pod>,
    grounds: impl Into<Grounds>,
    error: &Error,
) {
    let (now, Grounds { cause, awaited }) = (kernel::now(), grounds.into());
    let refused = RefusedAdd {
        pod: pod.cloned(),
        cause: cause.label().to_owned(),
        first: now,
        last: now,
        count: 1,
        owner: owner.clone(),
        message: text::clip(&error.to_string(), MAX_MESSAGE).to_owned(),
        awaited,
    };
    let _ = own_lock::change(location, NAME, |file| add(file, refused));
}

fn add(file: &File, mut refused: RefusedAdd) -> io::Result<()> {
    let key = notes::fingerprint(&(&refused.pod, &refused.cause));
    let (slot, turn) = place(&dir::read_start(file, INDEX)?, key);
    let offset = (INDEX + slot * SLOT) as u64;
    let mut bytes = [0; SLOT];
    let length = file.read_at(&mut bytes, offset)?;
    let earlier = notes::decode::<RefusedAdd>(&bytes[..length]);
    if let Some(earlier) = earlier.filter(|it| it.pod == refused.pod && it.cause == refused.cause) {
        refused.first = earlier.first.min(refused.first);
        refused.count = earlier.count.saturating_add(1);
    }
    file.write_all_at(&encode(refused).ok_or(io::ErrorKind::FileTooLarge)?, offset)?;
    let entry = [key, turn].map(u64::to_be_bytes);
    file.write_all_at(entry.as_flattened(), (slot * INDEX_ENTRY) as u64)
}

/// The slot that has `key`, or else the one that was written longest ago, and the next turn.
pub fn place(index: &[u8], key: u64) -> (usize, u64) {
    let words = index.as_chunks().0;
    let word = |at: usize| words.get(at).copied().map_or(0, u64::from_be_bytes);
    let turn = |slot: &usize| word(2 * slot + 1);
    let own = (0..SLOTS).find(|slot| word(2 * slot) == key);
    let slot = own.or_else(|| (0..SLOTS).min_by_key(turn));
    let last = (0..SLOTS).map(|slot| turn(&slot)).max();
    (slot.unwrap_or(0), last.unwrap_or(0).saturating_add(1))
}

/// Shortens the message until the note fits in a slot.
pub fn encode(mut refused: RefusedAdd) -> Option<Vec<u8>> {
    loop {
        let note = notes::encode(&refused).ok()?;
        if note.len() <= SLOT {
            return Some(note);
        }
        let shorter = refused.message.len().checked_sub(1)? / 2;
        refused.message = text::clip(&refused.message, shorter).to_owned();
    }
}

pub fn read(location: &Location) -> Vec<RefusedAdd> {
    let whole = |file: &File| dir::read_whole(file, INDEX + SLOTS * SLOT);
    parse(&own_lock::read(location, NAME, whole).unwrap_or_default())
}

pub fn parse(bytes: &[u8]) -> Vec<RefusedAdd> {
    let slots = bytes.get(INDEX..).unwrap_or_default().chunks(SLOT);
    let mut all: Vec<RefusedAdd> = slots.take(SLOTS).filter_map(notes::decode).collect();
    all.sort_by_key(|it| it.last);
    all
}
