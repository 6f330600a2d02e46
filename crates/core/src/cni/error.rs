//! The error object of a failed call. docs/errors.md lists the codes.

use std::fmt;
use std::io;

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

use super::Version;
use crate::text::{Printable, clip};

/// A message can quote megabytes of bad input, and ends up in a Kubernetes event.
const MAX_TEXT: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Code {
    IncompatibleVersion = 1,
    InvalidEnvironment = 4,
    Io = 5,
    Undecodable = 6,
    InvalidConfig = 7,
    TryAgainLater = 11,
    NotAvailable = 50,
    Exhausted = 100,
    Duplicate = 101,
    RequestRefused = 102,
    CheckFailed = 103,
    TooManyLeases = 104,
}

impl Code {
    /// For a failure to read the config, or a file that it names.
    pub fn for_reading(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::InvalidConfig,
            _ => Self::Io,
        }
    }
}

/// `msg` keeps host-local's text, which other programs match. Callers append `details` to it, so
/// that has advice only where an operator can act on it, and not where only a program errs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub struct Error {
    pub code: Code,
    pub msg: String,
    pub details: String,
}

impl Error {
    pub fn new(code: Code, msg: impl Into<String>) -> Self {
        let (msg, details) = (shown(&msg.into()), String::new());
        Self { code, msg, details }
    }

    pub fn details(self, details: impl Into<String>) -> Self {
        let details = shown(&details.into());
        Self { details, ..self }
    }

    pub fn after(self, context: &str) -> Self {
        let msg = shown(&format!("{context}: {}", self.msg));
        Self { msg, ..self }
    }

    /// `text` in quotes, as host-local's errors have it.
    pub fn quote(text: &str) -> String {
        let escape = |c: char| match c {
            '\x07' => r"\a".to_owned(),
            '\x08' => r"\b".to_owned(),
            '\x0b' => r"\v".to_owned(),
            '\x0c' => r"\f".to_owned(),
            '\t' | '\n' | '\r' | '"' | '\\' => c.escape_default().to_string(),
            _ if c.is_ascii_control() => format!(r"\x{:02x}", u32::from(c)),
            _ if c.is_control() || c.is_whitespace() && c != ' ' => {
                format!(r"\u{:04x}", u32::from(c))
            }
            _ => c.to_string(),
        };
        let escaped: String = clip(text, MAX_TEXT).chars().map(escape).collect();
        format!("\"{escaped}\"")
    }

    pub fn in_version(&self, version: Version) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Object<'a> {
            cni_version: Version,
            code: u32,
            msg: &'a str,
            #[serde(skip_serializing_if = "str::is_empty")]
            details: &'a str,
        }
        Object {
            cni_version: version,
            code: self.code as u32,
            msg: &self.msg,
            details: &self.details,
        }
    }
}

/// As runtimes show it.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.details.as_str() {
            "" => f.write_str(&self.msg),
            details => write!(f, "{}; {details}", self.msg),
        }
    }
}

/// Any part of `text` may come from outside.
fn shown(text: &str) -> String {
    let start = clip(text, MAX_TEXT);
    let escaped = Printable(start).to_string();
    match clip(&escaped, MAX_TEXT) {
        kept if kept.len() < escaped.len() || start.len() < text.len() => format!("{kept}…"),
        _ => escaped,
    }
}

/// The system's reason for `error` as Go words it, such as "permission denied".
pub fn os_reason(error: &io::Error) -> String {
    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EIO) => "input/output error".to_owned(),
        Some(errno) => errno.desc().to_lowercase(),
        None => error.to_string(),
    }
}
