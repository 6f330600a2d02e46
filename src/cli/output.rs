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
        let json = serde_json::to_string_pretty(value)?;
        // serde_json escapes only ASCII controls. The others can occur inside strings alone.
        let mut rest = json.as_str();
        let unescaped = |&(_, c): &(usize, char)| c != '\n' && text::steers_display(c);
        while let Some((at, c)) = rest.char_indices().find(unescaped) {
            write!(self, "{}\\u{:04x}", &rest[..at], u32::from(c))?;
            rest = &rest[at + c.len_utf8()..];
        }
        writeln!(self, "{rest}")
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
