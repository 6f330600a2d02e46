//! UTF-16 to UTF-8, as a stream. The crates for this bring tables for every legacy encoding, which
//! would add 170 kB to a binary that is started for each pod.

use std::collections::VecDeque;
use std::io::{self, Read};

/// Makes a code unit of two bytes, in one order or the other.
pub type Unit = fn([u8; 2]) -> u16;

const CHUNK: u64 = 8192;

pub struct Transcoder<R> {
    source: R,
    unit: Unit,
    undecoded: Vec<u8>,
    decoded: VecDeque<u8>,
}

impl<R: Read> Transcoder<R> {
    pub fn new(source: R, unit: Unit) -> Self {
        Self {
            source,
            unit,
            undecoded: Vec::new(),
            decoded: VecDeque::new(),
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let read = self
            .source
            .by_ref()
            .take(CHUNK)
            .read_to_end(&mut self.undecoded)?;
        let is_last = (read as u64) < CHUNK;
        let mut units: Vec<_> = self
            .undecoded
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(self.unit)
            .collect();
        // The first half of a surrogate pair waits for the second.
        units.pop_if(|unit| !is_last && (0xd800..0xdc00).contains(unit));
        self.undecoded.drain(..2 * units.len());
        let mut text = String::from_utf16_lossy(&units);
        if is_last && self.undecoded.pop().is_some() {
            text.push(char::REPLACEMENT_CHARACTER);
        }
        self.decoded = text.into_bytes().into();
        Ok(())
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.is_empty() {
            self.refill()?;
        }
        self.decoded.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_may_straddle_two_chunks_and_a_stray_byte_shows() {
        let text = format!("a{}", "𝄞".repeat(CHUNK as usize));
        let mut bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        bytes.push(b'x');
        let decoded = io::read_to_string(Transcoder::new(&bytes[..], u16::from_le_bytes));
        assert_eq!(decoded.unwrap(), text + "\u{fffd}");
    }
}
