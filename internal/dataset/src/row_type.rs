use serde::de::{DeserializeOwned, Deserializer, Visitor};

use crate::{
    error::Result,
    row_parser::RowParser,
    value_error::{ValueError, ValueResult},
};

/// A task's row type with the generics erased, so that the readers are compiled only once.
#[derive(Clone, Copy)]
pub(super) struct RowType {
    /// Empty unless the type is a plain struct.
    pub fields: &'static [&'static str],
    pub check: fn(RowParser<'_>) -> Result<()>,
}

impl RowType {
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut fields: &[&str] = &[];
        // The probe has no data to give, so this always fails.
        let _ = T::deserialize(FieldProbe(&mut fields));
        Self { fields, check: |fields| fields.parse::<T>().map(drop) }
    }
}

/// A deserializer that only records the field names that a struct asks for.
struct FieldProbe<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldProbe<'_> {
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
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
