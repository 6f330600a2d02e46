//! The forms in which people save a text file.

/// Plain, with blank lines or no last newline, with a byte-order mark, with CRLF, and in UTF-16.
pub fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let windows = format!("\u{feff}{crlf}");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    vec![
        text.into(),
        text.trim_end().into(),
        format!("\n{}", text.replace('\n', "\n \t\n")).into(),
        format!("\u{feff}{text}").into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        crlf.into(),
        windows.into(),
    ]
}
