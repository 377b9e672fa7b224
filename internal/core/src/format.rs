use std::io;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The version of a stored format, as a field: `format: Format<1>`.
///
/// It is written as the number, and reading refuses a higher one. Make it the first field, so that a
/// newer file gets this error rather than one about a field that has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format<const VERSION: u32>;

impl<const VERSION: u32> Format<VERSION> {
    /// Accepts the version that a file states, unless it is newer than this one.
    pub fn admit(stated: u32) -> io::Result<Self> {
        if stated > VERSION {
            let message = format!("its format {stated} needs a newer forge-harness");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Ok(Self)
    }
}

impl<const VERSION: u32> Serialize for Format<VERSION> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(VERSION)
    }
}

impl<'de, const VERSION: u32> Deserialize<'de> for Format<VERSION> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::admit(u32::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Serialize, Deserialize)]
    struct File {
        format: Format<2>,
        count: u32,
    }

    #[test]
    fn an_older_file_opens_and_a_newer_one_is_refused_for_its_version() {
        let read = serde_json::from_str::<File>;
        let older = read(r#"{"format": 1, "count": 7}"#).unwrap();
        assert_eq!(serde_json::to_string(&older).unwrap(), r#"{"format":2,"count":7}"#);
        let error = |json| read(json).unwrap_err().to_string();
        assert!(error(r#"{"format": 3, "count": []}"#).contains("3 needs a newer forge-harness"));
        assert!(error(r#"{"count": 7}"#).starts_with("missing field `format`"));
    }
}
