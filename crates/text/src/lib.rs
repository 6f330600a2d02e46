//! Text that crosses the program's edge: decoding files as people save them, and showing it safely.

pub mod duration;
mod format;
mod output;
mod screen;
mod severity;
mod table;
pub mod time;
mod wording;

use std::fmt::{self, Write as _};
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub use format::Format;
pub use output::Output;
pub use screen::{Screen, Tone, warn};
pub use severity::Severity;
pub use table::Table;
pub use wording::{MAX_NAMED, count, some_of};

/// The most that is read from a file named in a config.
pub const MAX_NAMED_FILE: usize = 1 << 20;

/// Streams `source` as UTF-8. A byte-order mark gives the encoding, and is dropped.
pub fn utf8_reader(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

/// Decodes as [`utf8_reader`] does. Bytes that are not text become U+FFFD, as they do in Go.
pub fn decode(bytes: Vec<u8>) -> String {
    // encoding_rs asks the CPU for its features, which traps in a VM. The usual call is spared that.
    match Encoding::for_bom(&bytes) {
        Some(_) => UTF_8.decode(&bytes).0.into_owned(),
        None => String::from_utf8_lossy(&bytes).into_owned(),
    }
}

/// Reads and decodes all of `source`, refusing more than `limit` bytes.
pub fn read(source: impl Read, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let message = format!("larger than the limit of {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(decode(bytes))
}

/// Reads and decodes a file of at most `limit` bytes. Never waits for a FIFO or a device.
#[cfg(unix)]
pub fn read_file(path: &std::path::Path, limit: usize) -> io::Result<String> {
    use std::fs::File;
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    if file.metadata()?.file_type().is_fifo() {
        return Err(io::Error::other("a FIFO, not a file"));
    }
    read(file, limit)
}

/// The longest start of `text` that fits in `max` bytes.
pub fn clip(text: &str, max: usize) -> &str {
    (0..=max.min(text.len()))
        .rev()
        .find_map(|end| text.get(..end))
        .unwrap_or("")
}

/// Shows a value on one line, with everything that could steer a terminal or a log escaped.
pub struct Printable<T>(pub T);

impl<T: fmt::Display> fmt::Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.to_string().chars() {
            if steers_display(c) {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// A writer for serde_json. It escapes the rest of what could steer a terminal, which can occur
/// inside strings alone.
pub struct PrintableJson<W>(pub W);

impl<W: io::Write> io::Write for PrintableJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // serde_json writes whole characters, and all of `bytes` is always taken.
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        let unescaped = |&(_, c): &(usize, char)| c != '\n' && steers_display(c);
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

/// Writes one line to stderr. Unlike `eprintln!`, it survives a stderr that is closed or full.
pub fn log(message: impl fmt::Display) {
    let line = format!("podlease: {}\n", Printable(message));
    let _ = io::Write::write_all(&mut io::stderr(), line.as_bytes());
}

/// Control characters, line separators and the marks that reorder or hide text.
pub fn steers_display(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_saved_form_decodes_to_the_same_text() {
        let text = "{\"é\": 1}";
        let marked = format!("\u{feff}{text}");
        let utf16 = |unit: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(unit));
        for bytes in [
            text.into(),
            marked.clone().into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(io::read_to_string(utf8_reader(&bytes[..])).unwrap(), text);
            assert_eq!(decode(bytes), text);
        }
    }

    #[test]
    fn escapes_reach_no_terminal() {
        let shown = Printable("a\x1b[2J\n\u{202e}é").to_string();
        assert_eq!(shown, r"a\u{1b}[2J\n\u{202e}é");
    }
}
