//! JSON Schemas, in the forms that models take.

#[cfg(feature = "tools")]
mod derived;

#[cfg(feature = "tools")]
pub(crate) use derived::*;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

/// Calls `visit` on the schema and on each schema inside it, but not on data such as a `default`.
pub(crate) fn each(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(schema) = schema else { return };
    visit(schema);
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|schema| each(schema, visit));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(list)) => {
                list.iter_mut().for_each(|schema| each(schema, visit));
            }
            ("items" | "additionalProperties", schema) => each(schema, visit),
            _ => {}
        }
    }
}

/// Whether the schema names that type, alone or in a list.
pub(crate) fn allows(schema: &Map<String, Value>, kind: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|name| name == kind),
        name => name.is_some_and(|name| name == kind),
    }
}

/// Spells out defaults that providers require, without changing which values are valid: every array
/// gets `items`, and the schema `true` becomes `{}`.
pub(crate) fn complete(schema: &mut Map<String, Value>) {
    if allows(schema, "array") && !schema.contains_key("items") {
        let prefix = schema.get("prefixItems").and_then(Value::as_array);
        let most = schema.get("maxItems").and_then(Value::as_u64);
        let mut kinds =
            prefix.filter(|it| most == Some(it.len() as u64)).cloned().unwrap_or_default();
        kinds.dedup();
        let items = match kinds.len() {
            ..=1 => kinds.pop().unwrap_or(json!({})),
            _ => json!({"anyOf": kinds}),
        };
        schema.insert("items".into(), items);
    }
    for (keyword, value) in schema {
        let inside: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => named.values_mut().collect(),
            ("anyOf", Value::Array(list)) => list.iter_mut().collect(),
            ("items", schema) => vec![schema],
            _ => continue,
        };
        inside.into_iter().filter(|it| **it == true).for_each(|any| *any = json!({}));
    }
}

/// The instruction for a schema that the provider can't enforce.
pub(crate) fn instruction(schema: &str) -> String {
    format!("Give your final answer as JSON alone. It must follow this JSON Schema:\n{schema}")
}

/// Drops keywords that mean nothing to a model or that providers refuse, such as the format
/// `uint32`.
pub(crate) fn simplify(schema: &mut Map<String, Value>) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
    if ["int", "uint", "float", "double"].iter().any(|number| format.starts_with(number)) {
        schema.remove("format");
    }
    if !schema.contains_key("anyOf")
        && let Some(variants) = schema.remove("oneOf")
    {
        schema.insert("anyOf".into(), variants);
    }
    complete(schema);
}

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
