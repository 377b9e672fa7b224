use std::fmt;

/// A decimal number that keeps every digit, where an `f64` keeps only about 16.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decimal {
    negative: bool,
    /// Without leading or trailing zeros, so that equal numbers have equal fields. Empty for 0.
    digits: String,
    /// The power of ten that multiplies the digits.
    exponent: i64,
}

impl Decimal {
    /// Parses a plain number, such as `-12`, `.5` or `1.5e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let size = Self::from_digits(whole, fraction)?.shifted(exponent.into());
        Some(if unsigned.len() < text.len() { size.negated() } else { size })
    }

    /// The number with these ASCII digits before and after its decimal point.
    pub(super) fn from_digits(whole: &str, fraction: &str) -> Option<Self> {
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_end_matches('0');
        let digits = Self { digits: significant.trim_start_matches('0').into(), ..Self::default() };
        Some(digits.shifted(whole.len() as i64 - significant.len() as i64))
    }

    /// This number without its sign.
    pub fn abs(self) -> Self {
        Self { negative: false, ..self }
    }

    /// This number times ten to the `power`.
    pub(super) fn shifted(self, power: i64) -> Self {
        if self.digits.is_empty() { self } else { Self { exponent: self.exponent + power, ..self } }
    }

    pub(super) fn negated(self) -> Self {
        Self { negative: !self.negative && !self.digits.is_empty(), ..self }
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::INFINITY)
    }

    /// Whether the two are at most `tolerance` apart.
    pub fn is_within(&self, tolerance: f64, other: &Self) -> bool {
        self == other || (tolerance > 0.0 && self.distance(other) <= tolerance * (1.0 + 1e-12))
    }

    /// Subtracts exactly where the digits fit an `i128`, so that 1000.1 is 0.1 from 1000.
    fn distance(&self, other: &Self) -> f64 {
        let exponent = self.exponent.min(other.exponent);
        let exact = || {
            let units = self.in_units(exponent)?.abs_diff(other.in_units(exponent)?);
            format!("{units}e{exponent}").parse().ok()
        };
        exact().unwrap_or_else(|| (self.to_f64() - other.to_f64()).abs())
    }

    fn in_units(&self, exponent: i64) -> Option<i128> {
        let scale = 10_i128.checked_pow((self.exponent - exponent).try_into().ok()?)?;
        let digits: i128 = if self.digits.is_empty() { 0 } else { self.digits.parse().ok()? };
        digits.checked_mul(if self.negative { -scale } else { scale })
    }
}

/// The canonical spelling. Stored digests are made from it, so it must never change.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { negative, digits, exponent } = self;
        let sign = if *negative { "-" } else { "" };
        let places = exponent.unsigned_abs() as usize;
        match exponent {
            _ if digits.is_empty() => f.write_str("0"),
            0..=20 => write!(f, "{sign}{digits}{}", "0".repeat(places)),
            -20..0 => {
                let padded = "0".repeat((places + 1).saturating_sub(digits.len())) + digits;
                let (whole, fraction) = padded.split_at(padded.len() - places);
                write!(f, "{sign}{whole}.{fraction}")
            }
            _ => write!(f, "{sign}{digits}e{exponent}"),
        }
    }
}
