//! JSON Schemas, in the forms that models take.

#[cfg(feature = "tools")]
use std::{
    any::TypeId,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use serde_json::{Map, Value};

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

/// Whether OpenAI can enforce it: an object, in which every object is closed and has no optional
/// property.
#[cfg(feature = "http")]
pub(crate) fn is_strict(schema: &Value) -> bool {
    let mut strict = schema["type"] == "object";
    each(&mut schema.clone(), &mut |schema| {
        let is_object = match schema.get("type") {
            Some(Value::Array(types)) => types.iter().any(|name| name == "object"),
            name => name.is_some_and(|name| name == "object"),
        };
        let properties = schema.get("properties").and_then(Value::as_object).map_or(0, Map::len);
        let required = schema.get("required").and_then(Value::as_array).map_or(0, Vec::len);
        let closed = schema.get("additionalProperties") == Some(&Value::Bool(false));
        let typed = ["type", "anyOf", "$ref", "enum"].iter().any(|key| schema.contains_key(*key));
        strict &= typed && (!is_object || closed && required == properties);
    });
    strict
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
#[cfg(feature = "tools")]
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
        crate::calls::lock(&self.0).entry(TypeId::of::<T>()).or_insert_with(make).clone()
    }
}
