use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The limits of a whole loop. One that is `None` was not given, and has its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoopLimits {
    /// How many proposals it tries.
    pub iterations: Option<usize>,
    /// How many model calls it makes.
    pub calls: Option<u64>,
    /// How many dollars it spends.
    pub dollars: Option<f64>,
    /// How long it runs.
    #[serde(with = "optional_duration")]
    pub time: Option<Duration>,
    /// How many characters it adds to the spec.
    pub growth: Option<usize>,
}

impl LoopLimits {
    /// The limit on proposals, or its default.
    pub fn max_iterations(&self) -> usize {
        self.iterations.unwrap_or(10)
    }
}

/// For `#[serde(with)]`: an `Option<Duration>` as text, such as `30m`.
pub mod optional_duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    /// Writes it.
    pub fn serialize<S: Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        time.map(|time| humantime::format_duration(time).to_string()).serialize(to)
    }

    /// Reads it.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let parse = |text: String| humantime::parse_duration(&text).map_err(D::Error::custom);
        Option::deserialize(from)?.map(parse).transpose()
    }
}
