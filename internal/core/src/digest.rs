use std::{fmt, fs::Metadata, num::ParseIntError, str::FromStr, time::SystemTime};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A 48-bit fingerprint that tells whether something was edited. Snapshots store these, so the
/// function behind them can never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(u64);

impl Digest {
    /// The digest of some bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(bytes.as_ref()) >> 16)
    }

    /// The digest of a text, the same whatever line ends git gave it.
    pub fn of_lines(text: &str) -> Self {
        text.lines().fold(Self::default(), Self::and)
    }

    /// The digest of a file's size and time, which tells an edit without reading it.
    #[doc(hidden)]
    pub fn of_stamp(file: &Metadata) -> Self {
        let changed =
            file.modified().ok().and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
        Self::of(file.len().to_le_bytes()).and(changed.unwrap_or_default().as_nanos().to_le_bytes())
    }

    /// The digest of what this one covers, followed by `bytes`.
    #[must_use]
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(bytes.as_ref(), self.0) >> 16)
    }

    /// The digest of what this one covers, followed by what `other` covers.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        self.and(other.0.to_le_bytes())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(hex, 16).map(Self)
    }
}

impl serde::Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Digest {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
