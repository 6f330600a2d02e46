//! Text that crosses the program's edge: decoding files as people save them, and showing it safely.

pub mod duration;
mod format;
mod output;
mod screen;
mod severity;
mod table;
pub mod time;
mod utf16;
mod wording;

use std::fmt::{self, Write as _};
use std::io::{self, Cursor, Read};

pub use format::Format;
pub use output::Output;
pub use screen::{Screen, Tone, warn};
pub use severity::Severity;
pub use table::Table;
pub use wording::{MAX_NAMED, count, some_of};

/// The most that is read from a file named in a config.
pub const MAX_NAMED_FILE: usize = 1 << 20;

/// Streams `source` as UTF-8: a byte-order mark is dropped and UTF-16 is transcoded.
pub fn utf8_reader<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut head = Vec::with_capacity(3);
    source.by_ref().take(3).read_to_end(&mut head)?;
    let (mark, unit): (usize, Option<utf16::Unit>) = match head[..] {
        [0xef, 0xbb, 0xbf] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => (2, Some(u16::from_be_bytes)),
        // Every format that we read starts with ASCII, so a NUL beside it is UTF-16 without a mark.
        [1..=0x7f, 0, ..] => (0, Some(u16::from_le_bytes)),
        [0, 1..=0x7f, ..] => (0, Some(u16::from_be_bytes)),
        _ => (0, None),
    };
    let rest = Cursor::new(head.split_off(mark)).chain(source);
    Ok(match unit {
        Some(unit) => Box::new(utf16::Transcoder::new(rest, unit)),
        None => Box::new(rest),
    })
}

/// Decodes as [`utf8_reader`] does. Bytes that are not text become U+FFFD, as they do in Go.
pub fn decode(mut bytes: Vec<u8>) -> String {
    let is_plainly_utf8 = matches!(bytes[..], [1..=0x7f, 1..=0xff, ..]);
    if !is_plainly_utf8 {
        let mut decoded = Vec::new();
        let read = utf8_reader(&bytes[..]).and_then(|mut text| text.read_to_end(&mut decoded));
        if read.is_ok() {
            bytes = decoded;
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into_owned())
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
        let utf16 = |mark: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
            let marked = format!("{mark}{text}");
            marked.encode_utf16().flat_map(unit).collect()
        };
        for bytes in [
            text.into(),
            format!("\u{feff}{text}").into(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
            utf16("", u16::to_be_bytes),
        ] {
            assert_eq!(decode(bytes), text);
        }
    }

    #[test]
    fn escapes_reach_no_terminal() {
        let shown = Printable("a\x1b[2J\n\u{202e}é").to_string();
        assert_eq!(shown, r"a\u{1b}[2J\n\u{202e}é");
    }
}
