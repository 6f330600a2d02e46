//! `--at` and `--since`.

use std::time::SystemTime;

use anyhow::{Context, Result};
use podlease_text::time::{TimeZone, Window};
use podlease_text::warn;

pub struct When {
    pub at: Option<Window>,
    pub since: Option<SystemTime>,
}

impl When {
    /// Says on stderr how each time was understood.
    pub fn read(at: Option<&str>, since: Option<&str>, zone: &TimeZone) -> Result<Self> {
        let now = SystemTime::now();
        let at = at.map(|it| Window::parse(it, zone, now).with_context(|| format!("--at {it:?}")));
        let since = since.map(|it| {
            Window::parse_since(it, zone, now).with_context(|| format!("--since {it:?}"))
        });
        let (at, since) = (at.transpose()?, since.transpose()?.map(|it| it.first));

        let start = since.map(|first| Window { first, last: first });
        for (flag, window) in [("--at", at), ("--since", start)] {
            if let Some(window) = window {
                warn(format_args!("{flag} is {}", window.describe(zone, now)));
            }
        }
        Ok(Self { at, since })
    }

    /// `end` is `None` for what may still go on.
    pub fn overlaps(&self, start: SystemTime, end: Option<SystemTime>) -> bool {
        let lasts_until = |time: SystemTime| end.is_none_or(|end| time <= end);
        let touches = |at: Window| start <= at.last && lasts_until(at.first);
        self.at.is_none_or(touches) && self.since.is_none_or(lasts_until)
    }
}
