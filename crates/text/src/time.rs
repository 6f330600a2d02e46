//! Times and ages, as people type and read them.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
pub use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::Serializer;

const FORMS: &str = "write 2026-01-02T14:02:00Z, 2026-01-02T14:02:00+01:00, \"2026-01-02 14:02\", 14:02 or \"10m ago\"";

/// This machine's, or the one that `TZ` names.
pub fn local_zone() -> TimeZone {
    TimeZone::try_system().unwrap_or(TimeZone::UTC)
}

/// Zero if `later` is not.
pub fn between(earlier: impl Into<SystemTime>, later: impl Into<SystemTime>) -> Duration {
    let elapsed = later.into().duration_since(earlier.into());
    elapsed.unwrap_or_default()
}

/// The largest unit of which there are at least two.
pub fn brief(age: Duration) -> String {
    let seconds = age.as_secs();
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let fitting = units.into_iter().find(|(length, _)| seconds >= 2 * length);
    let (length, unit) = fitting.unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

/// RFC 3339 in UTC, for JSON.
pub fn rfc3339(time: impl Into<SystemTime>) -> String {
    format!("{:.3}", timestamp(time))
}

/// The same to the second, as Kubernetes has it.
pub fn rfc3339_seconds(time: impl Into<SystemTime>) -> String {
    format!("{:.0}", timestamp(time))
}

pub fn parse_rfc3339(text: &str) -> Option<SystemTime> {
    text.parse::<Timestamp>().ok().map(SystemTime::from)
}

pub fn serialize<S: Serializer>(
    time: &(impl Into<SystemTime> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&rfc3339(*time))
}

/// For a narrow table: the time of day, with the date unless that is today's.
pub fn short(time: impl Into<SystemTime>, zone: &TimeZone, now: impl Into<SystemTime>) -> String {
    let [local, now] = [timestamp(time), timestamp(now)].map(|it| it.to_zoned(zone.clone()));
    let form = if local.date() == now.date() {
        "%T"
    } else {
        "%F %R"
    };
    local.strftime(form).to_string()
}

/// RFC 3339 with the zone's offset, to the second.
pub fn show(time: impl Into<SystemTime>, zone: &TimeZone) -> String {
    let local = timestamp(time).to_zoned(zone.clone());
    let offset = if local.offset() == Offset::UTC {
        "Z"
    } else {
        "%:z"
    };
    local.strftime(&format!("%FT%T{offset}")).to_string()
}

fn timestamp(time: impl Into<SystemTime>) -> Timestamp {
    Timestamp::try_from(time.into()).unwrap_or(Timestamp::MAX)
}

/// The time that someone means. `14:02` is that whole minute, and a date the whole day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub first: SystemTime,
    pub last: SystemTime,
}

impl Window {
    /// A time with no offset is in `zone`, and one with no date is the latest such before `now`.
    pub fn parse(text: &str, zone: &TimeZone, now: impl Into<SystemTime>) -> Result<Self> {
        let (text, now) = (text.trim(), now.into());
        if let Some(interval) = Self::interval(text, zone, now) {
            anyhow::ensure!(interval.first <= interval.last, "it ends before it begins");
            return Ok(interval);
        }
        if text.eq_ignore_ascii_case("now") {
            return Ok(Self::new(timestamp(now), 1));
        }
        if let Some(age) = text.to_lowercase().strip_suffix("ago") {
            let age = crate::duration::parse(age.trim()).context(FORMS)?;
            return Ok(Self::new(timestamp(now).checked_sub(age)?, 1));
        }

        let in_utc = text.strip_suffix("UTC").or(text.strip_suffix("utc"));
        let text = in_utc.map_or(text.to_owned(), |bare| format!("{}Z", bare.trim_end()));
        if !matches!(text.find(':'), Some(1 | 2)) {
            return Self::dated(&text, zone);
        }
        // Tomorrow comes first: with an offset, the time may be on another day than this zone's.
        let today = timestamp(now).to_zoned(zone.clone()).date();
        let padding = if text.find(':') == Some(1) { "0" } else { "" };
        let on = |day: civil::Date| Self::dated(&format!("{day}T{padding}{text}"), zone);
        match (on(today.tomorrow()?), on(today)) {
            (Ok(window), _) if window.first <= now => Ok(window),
            (_, Ok(window)) if window.first > now => match on(today.yesterday()?)? {
                window if window.first > now => on(today.yesterday()?.yesterday()?),
                window => Ok(window),
            },
            (_, today) => today,
        }
    }

    /// As [`Self::parse`], but a bare duration, as `kubectl logs --since` takes, is that long ago.
    pub fn parse_since(text: &str, zone: &TimeZone, now: impl Into<SystemTime>) -> Result<Self> {
        // A time comes first, since 14:02:31 can be read as a length too.
        let now = now.into();
        Self::parse(text, zone, now).or_else(|error| {
            let age = crate::duration::parse(text).map_err(|_| error)?;
            Ok(Self::new(timestamp(now).checked_sub(age)?, 1))
        })
    }

    /// Tells people how their words were understood.
    pub fn describe(self, zone: &TimeZone, now: impl Into<SystemTime>) -> String {
        let mut span = vec![show(self.first, zone), show(self.last, zone)];
        span.dedup();
        let name = zone.iana_name().unwrap_or("as set by TZ or /etc/localtime");
        let future = if self.first > now.into() {
            ", which is in the future"
        } else {
            ""
        };
        format!("{} (time zone {name}){future}", span.join(" to "))
    }

    /// `FIRST/LAST`. A zone's name has a slash too, but is then no time.
    fn interval(text: &str, zone: &TimeZone, now: SystemTime) -> Option<Self> {
        let (first, last) = text
            .split_once('/')
            .filter(|(_, last)| !last.contains('/'))?;
        Some(Self {
            first: Self::parse(first, zone, now).ok()?.first,
            last: Self::parse(last, zone, now).ok()?.last,
        })
    }

    fn dated(text: &str, zone: &TimeZone) -> Result<Self> {
        // `date` and Go put a space before the offset.
        let text = text.replace(" +", "+").replace(" -", "-");
        let pieces = Pieces::parse(&text).map_err(|_| anyhow!(FORMS))?;
        let zone = match pieces.to_numeric_offset() {
            Some(offset) => TimeZone::fixed(offset),
            None => pieces.to_time_zone()?.unwrap_or_else(|| zone.clone()),
        };
        let Some(time) = pieces.time() else {
            let start = pieces.date().to_zoned(zone)?;
            let day = start.duration_until(&start.tomorrow()?.start_of_day()?);
            return Ok(Self::new(start.timestamp(), day.as_millis() as u64));
        };
        let local = zone.to_ambiguous_timestamp(pieces.date().to_datetime(time));
        let Ok(start) = local.unambiguous() else {
            bail!(
                "the clocks changed then, so it names two times or none: add an offset, as in +01:00"
            );
        };
        let clock = text.split(['T', 't', ' ']).nth(1).unwrap_or_default();
        let clock = clock.split(['+', '-', '[']).next().unwrap_or_default();
        let millis = match clock.bytes().filter(u8::is_ascii_digit).count() {
            ..=2 => 3_600_000,
            3..=4 => 60_000,
            5..=6 => 1000,
            _ => 1,
        };
        Ok(Self::new(start, millis))
    }

    fn new(start: Timestamp, millis: u64) -> Self {
        // Not every system's clock goes back further.
        let first = start.max(Timestamp::UNIX_EPOCH);
        let last = first.checked_add(Duration::from_millis(millis.saturating_sub(1)));
        Self {
            first: first.into(),
            last: last.unwrap_or(Timestamp::MAX).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = parse_rfc3339("2026-01-02T14:00:00Z").unwrap();
        let Window { first, last } = Window::parse(text, &berlin, now)?;
        Ok(format!(
            "{} {}",
            rfc3339(first),
            between(first, last).as_millis() + 1
        ))
    }

    #[test]
    fn a_time_lasts_as_long_as_its_last_unit() {
        for (text, start_and_millis) in [
            ("2026-01-02T13:02:03Z", "2026-01-02T13:02:03.000Z 1000"),
            ("2026-01-02t13:02:03.25z", "2026-01-02T13:02:03.250Z 1"),
            ("2026-01-02T08:02:03-05:00", "2026-01-02T13:02:03.000Z 1000"),
            ("2026-01-02 18:32 +0530", "2026-01-02T13:02:00.000Z 60000"),
            (" 2026-01-02 14:02 ", "2026-01-02T13:02:00.000Z 60000"),
            ("2025-07-02 14:02", "2025-07-02T12:02:00.000Z 60000"),
            ("2026-01-02 13:02 UTC", "2026-01-02T13:02:00.000Z 60000"),
            ("2025-10-26", "2025-10-25T22:00:00.000Z 90000000"),
            ("14:02", "2026-01-02T13:02:00.000Z 60000"),
            ("9:05:07", "2026-01-02T08:05:07.000Z 1000"),
            ("15:01", "2026-01-01T14:01:00.000Z 60000"),
            ("13:02Z", "2026-01-02T13:02:00.000Z 60000"),
            ("00:30+12:00", "2026-01-02T12:30:00.000Z 60000"),
            ("1h 10m ago", "2026-01-02T12:50:00.000Z 1"),
            ("14:02/14:03", "2026-01-02T13:02:00.000Z 120000"),
            (
                "2026-01-02T13:02:00.000Z/2026-01-02T13:02:00.009Z",
                "2026-01-02T13:02:00.000Z 10",
            ),
            ("now", "2026-01-02T14:00:00.000Z 1"),
        ] {
            assert_eq!(parse(text).unwrap(), start_and_millis, "{text}");
        }
    }

    #[test]
    fn a_doubtful_time_is_refused() {
        for (text, cause) in [
            ("2025-10-26 02:30", "clocks changed"),
            ("2025-03-30 02:30", "clocks changed"),
            ("01/02/2026 14:02", "write 2026"),
            ("2026-01-02 14:02 EST", "write 2026"),
            ("2:02 pm", "write 2026"),
            ("14:03/14:01", "ends before"),
            ("25:00", "write 2026"),
            ("10 ago", "write 2026"),
            ("", "write 2026"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
