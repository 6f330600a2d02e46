//! Lengths of time, such as `10m`, `1h 30m` or `2 days`.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Span, SpanRelativeTo};

const FORMS: &str = "write a length such as 30s, 10m, 1h30m or 2d, with the largest unit first";

pub fn parse(text: &str) -> Result<Duration> {
    // Go's programs, such as kubectl, take a zero with no unit.
    let text = match text.trim() {
        "0" => "0s",
        text => text,
    };
    let span = text.parse::<Span>();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    length.and_then(Duration::try_from).ok().context(FORMS)
}

/// In a form that [`parse`] reads.
pub fn show(duration: Duration) -> String {
    format!(
        "{:#}",
        SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_read_and_can_be_passed_on() {
        for (text, millis) in [
            ("0", 0),
            ("10ms", 10),
            (" 1h30m ", 5_400_000),
            ("1.5h", 5_400_000),
            ("2 days", 172_800_000),
            ("1w", 604_800_000),
        ] {
            let duration = parse(text).unwrap();
            assert_eq!(duration.as_millis(), millis, "{text}");
            assert_eq!(parse(&show(duration)).unwrap(), duration);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in [
            "",
            "5",
            "m",
            "-1s",
            "1x",
            "1s 0",
            "1..2s",
            "14:02",
            "1M",
            "1y",
            "99999999999999d",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
