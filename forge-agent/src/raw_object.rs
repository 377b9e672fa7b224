use std::{collections::BTreeMap, fmt};

use forge_harness_core::json;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A JSON object whose values stay as they were written: no integer in them is rounded, and a
/// schema's properties keep their order.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct RawObject(pub BTreeMap<String, Box<RawValue>>);

impl RawObject {
    /// The field, unless it is missing or null.
    pub fn raw(&self, field: &str) -> Option<&RawValue> {
        self.0.get(field).map(AsRef::as_ref).filter(|value| value.get() != "null")
    }

    pub fn first_of(&self, fields: &[&str]) -> Option<&RawValue> {
        fields.iter().find_map(|field| self.raw(field))
    }

    pub fn has(&self, field: &str) -> bool {
        self.raw(field).is_some()
    }

    /// The field, unless it is missing, null or of another type.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, field: &str) -> Option<T> {
        json::from_str(self.raw(field)?.get()).ok()
    }

    pub fn require<'a, T: Deserialize<'a>>(&'a self, field: &str) -> Result<T, String> {
        let value = self.raw(field).ok_or_else(|| format!("missing field `{field}`"))?;
        json::from_str(value.get()).map_err(|why| format!("`{field}`: {why}"))
    }

    pub fn set(&mut self, field: &str, value: &impl Serialize) {
        let value = serde_json::value::to_raw_value(value).expect("JSON values can be written");
        self.0.insert(field.into(), value);
    }
}

/// Writes it as JSON.
impl fmt::Display for RawObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
