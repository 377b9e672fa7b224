use serde::{Deserialize, Deserializer, de::Error};

/// A model's price, in dollars a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// Tokens that the model reads.
    #[serde(deserialize_with = "dollars")]
    pub input: f64,
    /// Tokens that it writes.
    #[serde(deserialize_with = "dollars")]
    pub output: f64,
    /// Input that the provider reads from its prompt cache, if that costs less.
    #[serde(default, deserialize_with = "some_dollars")]
    pub cache_read: Option<f64>,
    /// Input that the provider writes to its prompt cache, if that costs more.
    #[serde(default, deserialize_with = "some_dollars")]
    pub cache_write: Option<f64>,
}

impl Price {
    /// Dollars a million tokens read, and written.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cache_read: None, cache_write: None }
    }
}

/// Reads an amount of dollars. NaN or a negative amount would keep a budget from ever being spent.
fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        amount if amount.is_finite() && amount >= 0.0 => Ok(amount),
        amount => Err(Error::custom(format!("{amount} is not an amount of dollars"))),
    }
}

pub(super) fn some_dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    dollars(from).map(Some)
}
