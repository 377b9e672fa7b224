//! Which values of a row its type does not read.
//!
//! A value is unread if its struct does not list its key, and then skips it. A map, a `Value` or a
//! struct that flattens another lists no keys, so it reads all of its values.

use std::cell::RefCell;

use serde_json::value::RawValue;

/// A value in a row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ValuePlace {
    /// The field with this index.
    Field(usize),
    /// The value of a key inside a field, by the address of its text.
    Nested(usize),
}

impl ValuePlace {
    pub fn of(json: &RawValue) -> Self {
        Self::Nested(json.get().as_ptr().addr())
    }
}

/// The unread values that parsing one row has met.
#[derive(Default)]
pub(super) struct UnreadValues(RefCell<Vec<ValuePlace>>);

impl UnreadValues {
    pub fn add(&self, place: ValuePlace) {
        self.0.borrow_mut().push(place);
    }

    /// Those met since the last call, sorted.
    pub fn take(&self) -> Vec<ValuePlace> {
        let mut places = self.0.take();
        places.sort_unstable();
        places
    }
}
