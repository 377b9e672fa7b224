//! Hands the fields of a row to the task's type.

use std::iter;

use forge_harness_core::json::Verbatim;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, Visitor,
    value::{MapAccessDeserializer, MapDeserializer},
};

use super::{
    DatasetError,
    mismatch::Mismatch,
    name::{Name, Role},
    table::{Entry, Field, Table},
    value::{Kind, Value},
};

/// A row on its way into a type.
///
/// Serde can't ask a type whether a field has a default, nor a flattened struct for its names. So
/// the row is offered as it stands, and again with a change for each refusal that one can meet.
pub(super) struct Fields<'a> {
    table: &'a Table,
    entry: &'a Entry,
    fields: &'a [Field],
    /// By index. The index after the last field is that of the supplied id.
    changes: Vec<(usize, Change)>,
}

#[derive(Clone, Copy)]
enum Change {
    LeaveOut,
    OfferAs(&'static str),
    /// Offers an empty map in its place, which only a type that does not read it will take.
    Spoil,
}

impl<'a> Fields<'a> {
    pub fn new(table: &'a Table, entry: &'a Entry) -> Self {
        Self { table, entry, fields: table.fields(entry), changes: Vec::new() }
    }

    pub fn spoiling(mut self, index: usize) -> Self {
        self.changes.push((index, Change::Spoil));
        self
    }

    pub fn parse<T: DeserializeOwned>(mut self) -> Result<T, DatasetError> {
        if let [only] = self.fields
            && matches!(self.table.name(only).role, Role::Whole)
        {
            return Ok(T::deserialize(self.table.value(only))?);
        }
        loop {
            match T::deserialize(Offer { row: &self, wanted: None, next: 0 }) {
                Ok(row) => return Ok(row),
                Err(mismatch) => self.meet(mismatch)?,
            }
        }
    }

    /// Adds the change that meets a refusal. A field is changed only once, so the offers end.
    fn meet(&mut self, mismatch: Mismatch) -> Result<(), DatasetError> {
        let supplied_id = self.fields.len();
        let change = match (mismatch.index, mismatch.missing) {
            (Some(index), _) => {
                let is_nothing = index == supplied_id || self.value(index).is_blank();
                is_nothing.then_some((index, Change::LeaveOut))
            }
            (None, Some(field)) => {
                let supplied = (field == "id").then_some(supplied_id);
                let index = self.find(|name| name.among(&[field]).is_some()).or(supplied);
                index.map(|index| (index, Change::OfferAs(field)))
            }
            // A struct that flattens another reports an unknown field only as text.
            (None, None) => {
                let unknown = |name: &Name| format!("unknown field `{}`", name.key);
                self.find(|name| name.role.is_own() && mismatch.cause.starts_with(&unknown(name)))
                    .map(|index| (index, Change::LeaveOut))
            }
        };
        match change {
            Some(change) if self.change(change.0).is_none() => {
                self.changes.push(change);
                Ok(())
            }
            _ => Err(self.explain(mismatch)),
        }
    }

    fn explain(&self, mut mismatch: Mismatch) -> DatasetError {
        if let (None, Some(field)) = (mismatch.index, mismatch.missing) {
            let names = self.fields.iter().map(|field| self.table.name(field));
            if let Some(name) = names.clone().find(|name| name.among(&[field]).is_some()) {
                return DatasetError::new("has no value").in_field(&name.written);
            }
            let names: Vec<_> = names.map(|name| format!("`{}`", name.written)).collect();
            if !names.is_empty() {
                mismatch.cause += &format!("; the row has {}", names.join(", "));
            }
        }
        mismatch.into()
    }

    fn to_json(&self) -> String {
        let entry = |field| {
            let key = Value::new(Kind::Text, &self.table.name(field).key);
            format!("{}:{}", key.to_json(), self.table.value(field).to_json())
        };
        format!("{{{}}}", self.fields.iter().map(entry).collect::<Vec<_>>().join(","))
    }

    fn find(&self, is_it: impl Fn(&Name) -> bool) -> Option<usize> {
        self.fields.iter().position(|field| is_it(self.table.name(field)))
    }

    fn change(&self, index: usize) -> Option<Change> {
        if self.changes.is_empty() {
            return None;
        }
        self.changes.iter().find(|change| change.0 == index).map(|change| change.1)
    }

    fn value(&self, index: usize) -> Value<'a> {
        match self.fields.get(index) {
            Some(field) => self.table.value(field),
            None => Value::new(Kind::Text, self.table.text(self.entry.id)),
        }
    }

    /// The key under which a type with the `wanted` fields gets a value, if it gets it.
    fn key(&self, index: usize, wanted: Option<&'static [&'static str]>) -> Option<&'a str> {
        match self.change(index) {
            Some(Change::LeaveOut) => return None,
            Some(Change::OfferAs(key)) => return Some(key),
            Some(Change::Spoil) | None => {}
        }
        let Some(field) = self.fields.get(index) else {
            return (wanted?.contains(&"id") && !self.table.has_written_id(self.entry))
                .then_some("id");
        };
        let name = self.table.name(field);
        let Some(wanted) = wanted else { return Some(&name.key) };
        let is_as_loaded = std::ptr::eq(wanted, self.table.type_fields);
        match if is_as_loaded { name.fills } else { name.among(wanted) } {
            Some(key) if key == name.written => Some(key),
            Some(key) if self.find(|other| other.written == key).is_none() => Some(key),
            _ if name.role.is_own() => None,
            _ => Some(&name.written),
        }
    }
}

/// One attempt at giving the row to a type.
struct Offer<'a> {
    row: &'a Fields<'a>,
    /// The fields of the type, where it has told them.
    wanted: Option<&'static [&'static str]>,
    next: usize,
}

impl<'de> MapAccess<'de> for Offer<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        while self.next <= self.row.fields.len() {
            self.next += 1;
            if let Some(key) = self.row.key(self.next - 1, self.wanted) {
                return seed.deserialize(Value::new(Kind::Text, key)).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        let index = self.next.saturating_sub(1);
        if let Some(Change::Spoil) = self.row.change(index) {
            return seed.deserialize(MapDeserializer::new(iter::empty::<((), ())>()));
        }
        seed.deserialize(self.row.value(index)).map_err(|mismatch| {
            let field = self.row.fields.get(index);
            let name = field.map_or("id", |field| &self.row.table.name(field).written);
            Mismatch { index: Some(index), ..mismatch.under(name) }
        })
    }
}

impl<'de> Deserializer<'de> for Offer<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_map(Self { wanted: Some(fields), ..self })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        if name == Verbatim::REQUEST {
            return Value::new(Kind::Json, &self.row.to_json())
                .deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_enum(MapAccessDeserializer::new(Self { wanted: Some(variants), ..self }))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}
