//! Lengths of time, such as `10m`, `1h 30m` or `2 days`.
//!
//! Not by jiff, which refuses `1.5d` and `30s1m`, and takes the time of day `02:30:00` for a length.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// With more, parts could add up to exactly 2⁶⁴ seconds, at which humantime panics.
const MAX_DIGITS: usize = 15;

pub fn parse(text: &str) -> Result<Duration> {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    ensure!(
        digits <= MAX_DIGITS,
        "a length has at most {MAX_DIGITS} digits"
    );
    let length = humantime::parse_duration(text.trim()).ok();
    length.context("write a length with its unit, such as 30s, 10m, 1h30m or 2d")
}

/// In a form that [`parse`] reads.
pub fn show(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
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
            ("30s1m", 90_000),
            ("1.5h30m", 7_200_000),
            ("1.5d", 129_600_000),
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
            "02:30:00",
            "99999999999999y",
            "18446744073709551615s 1000ms",
            "18446744073709551615s 1s",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
