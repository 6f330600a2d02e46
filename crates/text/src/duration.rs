//! Lengths of time, such as `10m`, `1h 30m` or `2 days`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Span, SpanRelativeTo};

/// The averages, since there is no date to count from.
const MONTH: Duration = Duration::from_secs(2_630_016);
const YEAR: Duration = Duration::from_secs(31_557_600);

/// jiff knows the units. The parts are added up here, since it takes them in only one order.
pub fn parse(text: &str) -> Result<Duration> {
    let (mut rest, mut total) = (text.trim(), Duration::ZERO);
    ensure!(!rest.is_empty(), "it is empty");
    while !matches!((rest, total.is_zero()), ("", _) | ("0", true)) {
        let (amount, after) = split(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split(after, char::is_alphabetic);
        let number = amount.parse::<f64>().ok();
        let number = number.with_context(|| format!("expected a number at {rest:?}"))?;
        let unit = length_of(unit)
            .with_context(|| format!("{amount} needs a unit, such as ms, s, m, h or d"))?;
        let part = Duration::try_from_secs_f64(unit.as_secs_f64() * number).ok();
        total = part
            .and_then(|it| total.checked_add(it))
            .context("it is too long")?;
        rest = after;
    }
    Ok(total)
}

/// In a form that [`parse`] reads.
pub fn show(duration: Duration) -> String {
    format!(
        "{:#}",
        SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX)
    )
}

fn split(text: &str, belongs: fn(char) -> bool) -> (&str, &str) {
    let (start, rest) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    (start, rest.trim_start())
}

fn length_of(unit: &str) -> Option<Duration> {
    let one: Span = format!("1{}", if unit == "M" { "month" } else { unit })
        .parse()
        .ok()?;
    match (one.get_years(), one.get_months()) {
        (1, _) => Some(YEAR),
        (_, 1) => Some(MONTH),
        _ => one
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .ok()?
            .try_into()
            .ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_of_0_1_0_is_read() {
        for (units, nanos) in [
            ("nanos nsec ns", 1),
            ("usec us µs", 1_000),
            ("millis msec ms", 1_000_000),
            ("seconds second secs sec s", 1_000_000_000),
            ("minutes minute mins min m", 60_000_000_000),
            ("hours hour hrs hr h", 3_600_000_000_000),
            ("days day d", 86_400_000_000_000),
            ("weeks week wks wk w", 604_800_000_000_000),
            ("months month M", 2_630_016_000_000_000),
            ("years year yrs yr y", 31_557_600_000_000_000),
        ] {
            for unit in units.split(' ') {
                assert_eq!(
                    parse(&format!("3{unit}")).unwrap().as_nanos(),
                    3 * nanos,
                    "{unit}"
                );
            }
        }
    }

    #[test]
    fn parts_are_added_up_in_any_order() {
        for (text, millis) in [
            ("0", 0),
            ("10ms", 10),
            (" 1h30m ", 5_400_000),
            ("30 s 1m 1m", 150_000),
            ("1.5d", 129_600_000),
        ] {
            let duration = parse(text).unwrap();
            assert_eq!(duration.as_millis(), millis, "{text}");
            assert_eq!(parse(&show(duration)).unwrap(), duration);
        }
        for text in [
            "",
            "5",
            "m",
            "-1s",
            "1x",
            "1s 0",
            "1..2s",
            "14:02",
            "99999999999999y",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
