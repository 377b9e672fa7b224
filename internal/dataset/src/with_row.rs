//! Gives a field the rest of its row, as [`WITH_ROW`](forge_harness_core::json::WITH_ROW) describes.

use serde::de::{DeserializeSeed, Deserializer, SeqAccess, Visitor};

use crate::{
    error::{ValueError, ValueResult},
    field::{FieldValue, Notation},
};

pub(super) struct WithRow<'a> {
    /// The other fields, and then those that the type does not list.
    pub objects: std::array::IntoIter<String, 2>,
    /// The field's own name and value, if the row has it.
    pub own: Option<(&'a str, FieldValue<'a>)>,
}

impl<'de> SeqAccess<'de> for WithRow<'_> {
    type Error = ValueError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> ValueResult<Option<S::Value>> {
        if let Some(object) = self.objects.next() {
            return seed.deserialize(FieldValue::new(Notation::Text, &object)).map(Some);
        }
        let Some((name, value)) = self.own.take() else { return Ok(None) };
        seed.deserialize(value).map(Some).map_err(|error| error.under(name))
    }
}

impl<'de> Deserializer<'de> for WithRow<'_> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        visitor.visit_some(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
