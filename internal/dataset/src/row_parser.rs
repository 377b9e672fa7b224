//! Deserializes a row into the task's type.

use std::{collections::BTreeMap, iter};

use forge_harness_core::json::Verbatim;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, Visitor,
    value::{MapAccessDeserializer, MapDeserializer},
};

use crate::{
    DatasetError,
    error::{Result, ValueError, ValueResult},
    field::{FieldName, FieldRole, FieldValue, Notation},
    table::{RowTable, StoredField, StoredRow},
    unread::{UnreadValues, ValuePlace},
    with_row::WithRow,
};

/// Parses one row, adjusting it until the type accepts it.
///
/// Serde can't ask a type whether a field has a default, nor a flattened struct for its field
/// names. So the row is first tried as it is. After an error that a [`FieldFix`] can cure, such
/// as a blank cell for a field with a default, it is tried again.
pub(super) struct RowParser<'a> {
    table: &'a RowTable,
    stored: &'a StoredRow,
    fields: &'a [StoredField],
    /// By the index of the field. The index after the last field stands for the supplied id.
    fixes: BTreeMap<usize, FieldFix>,
    unread: Option<&'a UnreadValues>,
}

#[derive(Clone, Copy)]
enum FieldFix {
    LeaveOut,
    Rename(&'static str),
    /// Gives an empty map in place of the value. Only a type that ignores the field accepts that.
    Corrupt,
}

impl<'a> RowParser<'a> {
    pub fn new(table: &'a RowTable, stored: &'a StoredRow) -> Self {
        Self { table, stored, fields: table.fields(stored), fixes: BTreeMap::new(), unread: None }
    }

    /// Has parsing note the values that the type does not read.
    pub fn noting(self, unread: &'a UnreadValues) -> Self {
        Self { unread: Some(unread), ..self }
    }

    pub fn corrupting(mut self, index: usize) -> Self {
        self.fixes.insert(index, FieldFix::Corrupt);
        self
    }

    pub fn parse<T: DeserializeOwned>(mut self) -> Result<T> {
        if let [only] = self.fields
            && matches!(self.table.name(only).role, FieldRole::Whole)
        {
            return Ok(T::deserialize(self.value(0))?);
        }
        loop {
            // Only the attempt that succeeds counts.
            self.unread.map(UnreadValues::take);
            match T::deserialize(RowDeserializer {
                row: &self,
                wanted: None,
                next: 0,
                listed: true,
            }) {
                Ok(row) => return Ok(row),
                Err(error) => self.add_fix_for(error)?,
            }
        }
    }

    /// Adds a fix for `error`, or fails. Each field gets at most one, so the retries end.
    fn add_fix_for(&mut self, error: ValueError) -> Result<()> {
        let supplied_id = self.fields.len();
        let fix = match (error.index, error.missing) {
            (Some(index), _) => {
                let is_nothing = index == supplied_id || self.value(index).is_blank();
                is_nothing.then_some((index, FieldFix::LeaveOut))
            }
            (None, Some(field)) => {
                let supplied = (field == "id").then_some(supplied_id);
                let index = self.find(|name| name.among(&[field]).is_some()).or(supplied);
                index.map(|index| (index, FieldFix::Rename(field)))
            }
            // A struct that flattens another reports an unknown field only as text.
            (None, None) => {
                let unknown = |name: &FieldName| format!("unknown field `{}`", name.key);
                self.find(|name| name.role.is_reserved() && error.cause.starts_with(&unknown(name)))
                    .map(|index| (index, FieldFix::LeaveOut))
            }
        };
        match fix {
            Some((index, new)) if self.fixes.insert(index, new).is_none() => Ok(()),
            _ => Err(self.explain(error)),
        }
    }

    fn explain(&self, mut error: ValueError) -> DatasetError {
        if let (None, Some(field)) = (error.index, error.missing) {
            let names = self.fields.iter().map(|field| self.table.name(field));
            if let Some(name) = names.clone().find(|name| name.among(&[field]).is_some()) {
                return DatasetError::new("has no value").in_field(&name.written);
            }
            let names: Vec<_> = names.map(|name| format!("`{}`", name.written)).collect();
            if !names.is_empty() {
                error.cause += &format!("; the row has {}", names.join(", "));
            }
        }
        error.into()
    }

    /// The fields whose names are wanted, as a JSON object.
    fn to_json(&self, is_wanted: impl Fn(&FieldName) -> bool) -> String {
        let entry = |field| {
            let key = FieldValue::new(Notation::Text, &self.table.name(field).key);
            format!("{}:{}", key.to_json(), self.table.value(field).to_json())
        };
        let fields = self.fields.iter().filter(|field| is_wanted(self.table.name(field)));
        format!("{{{}}}", fields.map(entry).collect::<Vec<_>>().join(","))
    }

    /// What the type's field `reader` is given. Its own value stays out of the row's digest, since
    /// each of a row's checks has a digest of its own.
    fn with_row(&self, reader: &str) -> WithRow<'a> {
        let own = self.find(|name| name.fills == Some(reader));
        if let Some((unread, index)) = self.unread.zip(own) {
            unread.add(ValuePlace::Field(index));
        }
        let others = self.to_json(|name| name.fills != Some(reader));
        let unlisted = self.to_json(|name| name.fills.is_none() && !name.role.is_reserved());
        let own = own.map(|at| (&*self.table.name(&self.fields[at]).written, self.value(at)));
        WithRow { objects: [others, unlisted].into_iter(), own }
    }

    fn find(&self, is_it: impl Fn(&FieldName) -> bool) -> Option<usize> {
        self.fields.iter().position(|field| is_it(self.table.name(field)))
    }

    fn value(&self, index: usize) -> FieldValue<'a> {
        match self.fields.get(index) {
            Some(field) => FieldValue { unread: self.unread, ..self.table.value(field) },
            None => FieldValue::new(Notation::Text, self.table.text(self.stored.id)),
        }
    }

    /// The key under which a type with the `wanted` fields gets the value at `index`, if it does.
    fn key(&self, index: usize, wanted: Option<&'static [&'static str]>) -> Option<&'a str> {
        match self.fixes.get(&index) {
            Some(FieldFix::LeaveOut) => return None,
            Some(FieldFix::Rename(key)) => return Some(key),
            Some(FieldFix::Corrupt) | None => {}
        }
        let Some(field) = self.fields.get(index) else {
            return (wanted?.contains(&"id") && !self.table.has_written_id(self.stored))
                .then_some("id");
        };
        let name = self.table.name(field);
        let Some(wanted) = wanted else { return Some(&name.key) };
        let is_as_loaded = std::ptr::eq(wanted, self.table.row_type.fields);
        match if is_as_loaded { name.fills } else { name.among(wanted) } {
            Some(key) if key == name.written => Some(key),
            Some(key) if self.find(|other| other.written == key).is_none() => Some(key),
            _ if name.role.is_reserved() => None,
            _ => Some(&name.written),
        }
    }
}

/// One attempt at deserializing the row.
struct RowDeserializer<'a> {
    row: &'a RowParser<'a>,
    /// The field names of the type, if it is a struct that lists them.
    wanted: Option<&'static [&'static str]>,
    next: usize,
    /// Whether the last key is among the wanted ones.
    listed: bool,
}

impl RowDeserializer<'_> {
    /// The type's field that asks for the row. It comes last, whether or not the row has it.
    fn row_reader(&self) -> Option<&'static str> {
        let loaded = self.row.table.row_type;
        loaded.row_reader.filter(|_| self.wanted.is_some_and(|it| std::ptr::eq(it, loaded.fields)))
    }
}

impl<'de> MapAccess<'de> for RowDeserializer<'_> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ValueResult<Option<S::Value>> {
        let (reader, last) = (self.row_reader(), self.row.fields.len() + 1);
        while self.next <= last {
            self.next += 1;
            let key = match self.next - 1 {
                index if index == last => reader,
                index => self.row.key(index, self.wanted).filter(|key| Some(*key) != reader),
            };
            if let Some(key) = key {
                self.listed = self.wanted.is_none_or(|wanted| wanted.contains(&key));
                return seed.deserialize(FieldValue::new(Notation::Text, key)).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ValueResult<S::Value> {
        let index = self.next.saturating_sub(1);
        if let Some(reader) = self.row_reader().filter(|_| index > self.row.fields.len()) {
            return seed.deserialize(self.row.with_row(reader));
        }
        if let Some(FieldFix::Corrupt) = self.row.fixes.get(&index) {
            return seed.deserialize(MapDeserializer::new(iter::empty::<((), ())>()));
        }
        let unlisted = (!self.listed).then_some(ValuePlace::Field(index));
        seed.deserialize(FieldValue { unlisted, ..self.row.value(index) }).map_err(|error| {
            let field = self.row.fields.get(index);
            let name = field.map_or("id", |field| &self.row.table.name(field).written);
            ValueError { index: Some(index), ..error.under(name) }
        })
    }
}

impl<'de> Deserializer<'de> for RowDeserializer<'_> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> ValueResult<V::Value> {
        visitor.visit_map(Self { wanted: Some(fields), ..self })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> ValueResult<V::Value> {
        if name == Verbatim::REQUEST {
            return FieldValue::new(Notation::Json, &self.row.to_json(|_| true))
                .deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> ValueResult<V::Value> {
        visitor.visit_enum(MapAccessDeserializer::new(Self { wanted: Some(variants), ..self }))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

/// Parses a row as a task's type. With the generics erased, the readers are compiled only once.
pub(super) type RowCheck = fn(RowParser<'_>) -> Result<()>;

pub(super) fn check<T: DeserializeOwned>(row: RowParser<'_>) -> Result<()> {
    row.parse::<T>().map(drop)
}
