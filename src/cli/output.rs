//! Standard output for the commands.

use std::io::{self, BufWriter, StdoutLock, Write};

use serde::Serialize;

use crate::text;

/// Buffered stdout that falls silent once the reader has gone, so that `podlease … | head` neither
/// complains nor abandons an action half way.
pub struct Output(BufWriter<StdoutLock<'static>>);

impl Output {
    pub fn stdout() -> Self {
        Self(BufWriter::new(io::stdout().lock()))
    }

    /// Prints `value` as indented JSON that is also safe to show in a terminal.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer_pretty(Escaping(self), value)?;
        writeln!(self)
    }
}

/// Escapes the controls beyond those that serde_json does, which can occur inside strings alone.
struct Escaping<'a>(&'a mut Output);

impl Write for Escaping<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // serde_json writes whole characters, and all of `bytes` is always taken.
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        let unescaped = |&(_, c): &(usize, char)| c != '\n' && text::steers_display(c);
        while let Some((at, c)) = rest.char_indices().find(unescaped) {
            write!(self.0, "{}\\u{:04x}", &rest[..at], u32::from(c))?;
            rest = &rest[at + c.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, closed: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(closed),
        other => other,
    }
}
