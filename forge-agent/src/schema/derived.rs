//! The schemas of Rust types.

use std::{
    any::TypeId,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use forge_harness_core::lock;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value};

use super::{each, simplify};

/// A generator that inlines subschemas, since small servers don't follow `$ref`.
pub(crate) fn generator() -> SchemaGenerator {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator()
}

/// The schema of a tool's arguments of type `T`, made once.
pub(crate) fn of_arguments<T: JsonSchema + 'static>() -> Arc<Value> {
    static CACHE: SchemaCache = Mutex::new(BTreeMap::new());
    cached::<T>(&CACHE, |mut schema| {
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
pub(crate) fn of_output<T: JsonSchema + 'static>() -> Arc<Value> {
    static CACHE: SchemaCache = Mutex::new(BTreeMap::new());
    cached::<T>(&CACHE, |schema| {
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
type SchemaCache = Mutex<BTreeMap<TypeId, Arc<Value>>>;

fn cached<T: JsonSchema + 'static>(cache: &SchemaCache, finish: fn(Schema) -> Value) -> Arc<Value> {
    let make = || Arc::new(finish(generator().into_root_schema_for::<T>()));
    lock(cache).entry(TypeId::of::<T>()).or_insert_with(make).clone()
}
