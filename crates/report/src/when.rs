//! `--at`, `--since` and `--refused`, which both `history` commands take.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use podlease_text::time::{TimeZone, Window, rfc3339};
use podlease_text::warn;

use crate::Subject;

#[derive(clap::Args)]
pub struct HistoryFilter {
    /// Only at this time: RFC 3339, '2026-01-02 14:02', 14:02, '10m ago', or two of those as FIRST/LAST.
    /// With no offset, it is in this machine's time zone
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Only from this time on, or in the last 2h, 30m and so on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Show only the refused ADDs
    #[arg(long)]
    pub refused: bool,
}

impl HistoryFilter {
    pub fn admit(&self, subject: Option<&Subject>) -> Result<()> {
        ensure!(
            !self.refused || !matches!(subject, Some(Subject::Address(_))),
            "--refused takes a pod, since a refused ADD has no address"
        );
        Ok(())
    }

    /// Says on stderr how each time was understood, unless it was given in its exact form.
    pub fn when(&self, zone: &TimeZone) -> Result<When> {
        When::read(self.at.as_deref(), self.since.as_deref(), zone)
    }
}

pub struct When {
    pub at: Option<Window>,
    pub since: Option<SystemTime>,
}

impl When {
    fn read(at: Option<&str>, since: Option<&str>, zone: &TimeZone) -> Result<Self> {
        let (now, given) = (SystemTime::now(), [at, since]);
        let at = at.map(|it| Window::parse(it, zone, now).with_context(|| format!("--at {it:?}")));
        let since = since.map(|it| {
            Window::parse_since(it, zone, now).with_context(|| format!("--since {it:?}"))
        });
        let (at, since) = (at.transpose()?, since.transpose()?.map(|it| it.first));

        let when = Self { at, since };
        let start = since.map(|first| Window { first, last: first });
        for (flag, window, is_exact) in [
            ("--at", at, given[0] == when.exact_at().as_deref()),
            ("--since", start, given[1] == when.exact_since().as_deref()),
        ] {
            if let Some(window) = window.filter(|_| !is_exact) {
                warn(format_args!("{flag} is {}", window.describe(zone, now)));
            }
        }
        Ok(when)
    }

    /// A value for `--at` that means the same on any machine.
    pub fn exact_at(&self) -> Option<String> {
        self.at
            .map(|at| format!("{}/{}", rfc3339(at.first), rfc3339(at.last)))
    }

    /// Likewise for `--since`.
    pub fn exact_since(&self) -> Option<String> {
        self.since.map(rfc3339)
    }

    /// `end` is `None` for what may still go on.
    pub fn overlaps(&self, start: SystemTime, end: Option<SystemTime>) -> bool {
        let lasts_until = |time: SystemTime| end.is_none_or(|end| time <= end);
        let touches = |at: Window| start <= at.last && lasts_until(at.first);
        self.at.is_none_or(touches) && self.since.is_none_or(lasts_until)
    }
}
