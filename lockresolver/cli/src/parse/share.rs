//! Shares and counts.

/// Reads `50%`, or `0.5`. A bare number above 1 can only be a percentage, but `1` could be either.
pub fn share(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let (number, is_percent) = text.strip_suffix('%').map_or((text, false), |it| (it.trim(), true));
    match number.parse::<f64>() {
        Ok(1.0) if !is_percent => Err("1 is ambiguous: write 1% or 100%".to_owned()),
        Ok(share) if !is_percent && share > 0.0 && share < 1.0 => Ok(share),
        Ok(percent) if percent > 0.0 && percent <= 100.0 => Ok(percent / 100.0),
        Err(_) if number.contains(',') => Err("write a decimal point, not a comma".to_owned()),
        _ => Err("expected a share above 0% and at most 100%, such as 50%".to_owned()),
    }
}

/// Reads a whole number, whose thousands may be marked as locktide prints them.
pub fn count(text: &str) -> Result<u64, String> {
    let groups: Vec<_> = text.trim().split([',', '_']).collect();
    let number =
        groups.concat().parse().ok().filter(|_| groups[1..].iter().all(|it| it.len() == 3));
    number.ok_or_else(|| "expected a whole number, such as 500000".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_read_in_each_usual_form() {
        for text in ["25%", " 25 %\r", "25", "0.25", ".25"] {
            assert_eq!(share(text), Ok(0.25), "{text}");
        }
        assert_eq!((share("0.5%"), share("100%")), (Ok(0.005), Ok(1.0)));
        for (text, cause) in [
            ("1", "ambiguous"),
            ("0,5", "comma"),
            ("0", "above 0%"),
            ("101", "at most"),
            ("NaN", "such as"),
        ] {
            assert!(share(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_count_may_mark_its_thousands() {
        assert_eq!(["500000", "500,000", " 500_000\r"].map(count), [0; 3].map(|_| Ok(500_000)));
        assert!(["1,5", "-1", ""].map(count).iter().all(Result::is_err));
    }
}
