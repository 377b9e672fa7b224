//! JSON Schemas, in the forms that models take.

#[cfg(feature = "tools")]
use std::{
    any::TypeId,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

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

/// Writes out what providers refuse to assume, and allows the same values: every list gets `items`,
/// and `true` becomes `{}`.
pub(crate) fn complete(schema: &mut Map<String, Value>) {
    if allows(schema, "array") && !schema.contains_key("items") {
        let prefix = schema.get("prefixItems").and_then(Value::as_array);
        let most = schema.get("maxItems").and_then(Value::as_u64);
        let mut kinds =
            prefix.filter(|it| most == Some(it.len() as u64)).cloned().unwrap_or_default();
        kinds.dedup();
        let items = if kinds.len() > 1 {
            json!({"anyOf": kinds})
        } else {
            kinds.pop().unwrap_or(json!({}))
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

/// Asks in words for what a provider can't enforce.
#[cfg(feature = "http")]
pub(crate) fn instruction(schema: &str) -> String {
    format!("Give your final answer as JSON alone. It must follow this JSON Schema:\n{schema}")
}

/// A generator that writes types out in place, since small servers do not follow references.
#[cfg(feature = "tools")]
pub(crate) fn generator() -> schemars::SchemaGenerator {
    let mut settings = schemars::generate::SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator()
}

/// Drops what says nothing to a model and what providers refuse, such as the format `uint32`.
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

/// The schema of a tool's arguments of type `T`, made once.
#[cfg(feature = "tools")]
pub(crate) fn of_arguments<T: schemars::JsonSchema + 'static>() -> Arc<Value> {
    static MADE: Made = Made::new();
    MADE.once::<T>(|mut schema| {
        schema.remove("title");
        // Providers want `properties` even where there are none.
        schema.ensure_object().entry("properties").or_insert(Map::new().into());
        let mut schema = schema.to_value();
        each(&mut schema, &mut simplify);
        schema
    })
}

/// The schema of an answer of type `T`, made once. Every field is required and no other allowed,
/// which lets providers enforce it; an `Option` may still be null.
#[cfg(all(feature = "tools", feature = "http"))]
pub(crate) fn of_output<T: schemars::JsonSchema + 'static>() -> Arc<Value> {
    static MADE: Made = Made::new();
    MADE.once::<T>(|schema| {
        let mut schema = schema.to_value();
        each(&mut schema, &mut |schema| {
            simplify(schema);
            schema.remove("default");
            let Some(Value::Object(properties)) = schema.get("properties") else { return };
            let required = schema.get("required").and_then(Value::as_array);
            let mut all = required.cloned().unwrap_or_default();
            for name in properties.keys().map(|name| Value::from(name.as_str())) {
                if !all.contains(&name) {
                    all.push(name);
                }
            }
            schema.insert("required".into(), all.into());
            schema.entry("additionalProperties").or_insert(false.into());
        });
        schema
    })
}

/// Schemas by type, since every trial builds its agent and tools anew.
#[cfg(feature = "tools")]
struct Made(Mutex<BTreeMap<TypeId, Arc<Value>>>);

#[cfg(feature = "tools")]
impl Made {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn once<T: schemars::JsonSchema + 'static>(
        &self,
        finish: fn(schemars::Schema) -> Value,
    ) -> Arc<Value> {
        let make = || Arc::new(finish(generator().into_root_schema_for::<T>()));
        forge_harness_core::lock(&self.0).entry(TypeId::of::<T>()).or_insert_with(make).clone()
    }
}
