//! Kubernetes quantities. The API server rewrites a capacity of 1000 pods as `1k`.

/// The value of a quantity that counts something, rounded up as Kubernetes does.
pub fn parse(text: &str) -> Option<u64> {
    let digits = text.find(|c: char| c.is_ascii_alphabetic());
    let (number, suffix) = text.split_at(digits.unwrap_or(text.len()));
    let scaled = |exponent: &str| format!("{number}{exponent}").parse::<f64>().ok();
    let power =
        |suffixes: [&'static str; 6]| (1..).zip(suffixes).find(|(_, known)| *known == suffix);

    let value = if let Some((power, _)) = power(["k", "M", "G", "T", "P", "E"]) {
        scaled(&format!("e{}", 3 * power))?
    } else if let Some((power, _)) = power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        scaled("")? * 1024_f64.powi(power)
    } else if suffix == "m" {
        scaled("e-3")?
    } else {
        scaled(suffix)?
    };
    (value.is_finite() && value >= 0.0).then(|| value.ceil() as u64)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_notation_has_its_value() {
        for (text, value) in [
            ("0", 0),
            ("110", 110),
            ("+110", 110),
            ("1k", 1000),
            ("1.1k", 1100),
            ("2M", 2_000_000),
            ("1Ki", 1024),
            ("1e3", 1000),
            ("1E3", 1000),
            ("110000m", 110),
            ("1500m", 2),
        ] {
            assert_eq!(parse(text), Some(value), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["", "k", "-1", "1K", "1 k", "inf", "NaN", "many", "1é"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
