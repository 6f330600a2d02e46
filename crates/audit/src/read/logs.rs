//! Takes the containers' logs out of the output of `kubectl cluster-info dump`.

use std::io::{self, BufRead, BufReader, Cursor, Read};

const START: &[u8] = b"==== START logs for ";
const END: &[u8] = b"==== END logs for ";
/// The last line that an older kubectl prints.
const FAREWELL: &[u8] = b"Cluster info dumped to ";

/// A longer line is read in pieces, since compact JSON is all one line. No marker is this long.
const PIECE: usize = 1 << 12;

/// Each line of a log becomes an empty one, so that errors still give the right line numbers.
pub struct WithoutLogs<R> {
    source: BufReader<R>,
    piece: Cursor<Vec<u8>>,
    is_within_line: bool,
    log: Option<Log>,
}

/// A log that has begun.
struct Log {
    /// The rest of its two markers, such as `container web of pod shop/web ====`.
    title: Vec<u8>,
    /// The end of what has been read of its current line.
    tail: Vec<u8>,
}

impl<R: Read> WithoutLogs<R> {
    pub fn new(source: R) -> Self {
        Self {
            source: BufReader::with_capacity(1 << 16, source),
            piece: Cursor::default(),
            is_within_line: false,
            log: None,
        }
    }

    /// Returns whether there was one. It is empty if it was part of a log.
    fn next_piece(&mut self) -> io::Result<bool> {
        self.piece.set_position(0);
        let piece = self.piece.get_mut();
        piece.clear();
        let mut source = self.source.by_ref().take(PIECE as u64);
        if source.read_until(b'\n', piece)? == 0 {
            return Ok(false);
        }
        let (begins_line, ends_line) = (!self.is_within_line, piece.ends_with(b"\n"));
        self.is_within_line = !ends_line;
        if let Some(log) = &mut self.log {
            if log.ends_with(piece) {
                self.log = None;
            }
        } else if begins_line && piece.starts_with(START) {
            self.log = Some(Log {
                title: piece[START.len()..].trim_ascii_end().to_vec(),
                tail: Vec::new(),
            });
        } else if !(begins_line && piece.starts_with(FAREWELL)) {
            return Ok(true);
        }
        piece.clear();
        piece.extend(ends_line.then_some(b'\n'));
        Ok(true)
    }
}

impl Log {
    /// The marker follows a log's last line directly if that has no line end.
    fn ends_with(&mut self, piece: &[u8]) -> bool {
        self.tail.drain(..self.tail.len().saturating_sub(PIECE));
        self.tail.extend(piece);
        let before_title = self.tail.trim_ascii_end().strip_suffix(&self.title[..]);
        let has_ended = before_title.is_some_and(|text| text.ends_with(END));
        if piece.ends_with(b"\n") {
            self.tail.clear();
        }
        has_ended
    }

    fn cut_short(&self) -> io::Error {
        let title = String::from_utf8_lossy(&self.title);
        let title = title.trim_end_matches(['=', ' ']);
        io::Error::other(format!("it is cut short, in the logs for {title}"))
    }
}

impl<R: Read> Read for WithoutLogs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = self.piece.read(buffer)?;
        while filled < buffer.len() && self.next_piece()? {
            filled += self.piece.read(&mut buffer[filled..])?;
        }
        match &self.log {
            Some(log) if filled == 0 && !buffer.is_empty() => Err(log.cut_short()),
            _ => Ok(filled),
        }
    }
}
