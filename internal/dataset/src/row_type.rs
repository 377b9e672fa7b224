//! What a task's row type asks of a row, found by deserializing it from nothing.

use std::{cell::Cell, iter};

use forge_harness_core::json::WITH_ROW;
use serde::de::{
    DeserializeOwned, Deserializer, IntoDeserializer, Visitor, value::MapDeserializer,
};

use crate::error::{ValueError, ValueResult};

#[derive(Clone, Copy, Default)]
pub(super) struct RowType {
    /// Empty unless the type is a plain struct.
    pub fields: &'static [&'static str],
    /// The field that asks for the rest of its row, as a list of checks does.
    pub row_reader: Option<&'static str>,
}

impl RowType {
    pub fn of<T: DeserializeOwned>() -> Self {
        let found = Cell::new(Self::default());
        // A probe has no data to give, so this always fails.
        let probe = |field| drop(T::deserialize(TypeProbe { field, found: &found }));
        probe(None);
        found.get().fields.iter().for_each(|field| probe(Some(field)));
        found.get()
    }
}

/// A deserializer that notes a struct's field names, and then offers it one `field`.
struct TypeProbe<'a> {
    field: Option<&'static str>,
    found: &'a Cell<RowType>,
}

impl<'de> Deserializer<'de> for TypeProbe<'_> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> ValueResult<V::Value> {
        Err(ValueError::new("no data"))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> ValueResult<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> ValueResult<V::Value> {
        self.found.set(RowType { fields, ..self.found.get() });
        let Some(field) = self.field else { return self.deserialize_any(visitor) };
        visitor.visit_map(MapDeserializer::new(iter::once((field, FieldProbe(self)))))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// A deserializer that notes whether its field asks for the row.
struct FieldProbe<'a>(TypeProbe<'a>);

impl IntoDeserializer<'_, ValueError> for FieldProbe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for FieldProbe<'_> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> ValueResult<V::Value> {
        let TypeProbe { field, found } = self.0;
        if name == WITH_ROW {
            found.set(RowType { row_reader: found.get().row_reader.or(field), ..found.get() });
        }
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
