use serde::{Serialize, Serializer};
use serde_json::Value;

/// Serializes a request, with each schema's properties in the order of its `required`. A model
/// fills them in in that order, so a reason can come before its verdict; a `Value` alone would sort
/// them.
pub(crate) fn to_json(body: &Value) -> String {
    serde_json::to_string(&Ordered { value: body, order: &[] }).expect("a value is valid JSON")
}

struct Ordered<'a> {
    value: &'a Value,
    order: &'a [Value],
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|value| Self { value, order: &[] }))
            }
            Value::Object(object) => {
                let mut fields: Vec<_> = object.iter().collect();
                if !self.order.is_empty() {
                    fields.sort_by_cached_key(|(name, _)| {
                        self.order.iter().take_while(|first| first != name).count()
                    });
                }
                serializer.collect_map(fields.into_iter().map(|(name, value)| {
                    let required =
                        (name == "properties").then(|| object.get("required")?.as_array());
                    (name, Self { value, order: required.flatten().map_or(&[], Vec::as_slice) })
                }))
            }
            plain => plain.serialize(serializer),
        }
    }
}
