use serde::de::{DeserializeOwned, Deserializer, Visitor};

use super::{DatasetError, fields::Fields, mismatch::Mismatch};

/// All that loading needs of a task's row type, so that the readers are compiled once.
#[derive(Clone, Copy)]
pub(super) struct RowType {
    /// Empty unless the type is a plain struct.
    pub fields: &'static [&'static str],
    pub check: fn(Fields<'_>) -> Result<(), DatasetError>,
}

impl RowType {
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut fields: &[&str] = &[];
        // The probe has no data to give, so this always fails.
        let _ = T::deserialize(Probe(&mut fields));
        Self { fields, check: |fields| fields.parse::<T>().map(drop) }
    }
}

/// Notes the fields that a struct asks for.
struct Probe<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Mismatch> {
        Err(Mismatch::new("no data"))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
