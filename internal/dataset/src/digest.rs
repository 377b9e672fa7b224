//! The digest of a row's content. Snapshots store these digests and the ids made from them, so the
//! results here must never change.

use forge_harness_core::{Digest, json_tree};

use crate::{
    error::{ValueError, ValueResult},
    field::{FieldValue, Notation},
    limits,
    unread::ValuePlace,
};

/// Combines the digests of a row's fields. Their order does not matter.
pub(super) fn of_fields(fields: &mut [Digest]) -> Digest {
    fields.sort_unstable();
    fields.iter().fold(Digest::default(), |all, field| all.join(*field))
}

/// Adds a value to `place`, the digest of its name or position. The keys whose values are in the
/// sorted list `unread` are left out.
pub(super) fn of_value(
    place: Digest,
    value: FieldValue<'_>,
    unread: &[ValuePlace],
) -> ValueResult<Digest> {
    nested(place, value.kind, value.text, unread, 0)
}

fn nested(
    place: Digest,
    kind: Notation,
    text: &str,
    unread: &[ValuePlace],
    depth: usize,
) -> ValueResult<Digest> {
    if depth > limits::DEPTH {
        let cause = format!("nested deeper than the limit of {} levels", limits::DEPTH);
        return Err(ValueError::new(cause));
    }
    let inner = |place, json| {
        let (kind, text) = Notation::unquote(json)?;
        nested(place, kind, &text, unread, depth + 1)
    };
    match (kind, text.as_bytes()) {
        (Notation::Text | Notation::Cell, _) => Ok(place.and(text)),
        (Notation::Json, [b'[', ..]) => {
            let items = json_tree::items(text)?;
            let list = items.iter().try_fold(Digest::default(), |all, item| inner(all, item.get()));
            Ok(place.and("list").join(list?))
        }
        (Notation::Json, [b'{', ..]) => {
            let mut entries = json_tree::entries(text)?;
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(ValueError::new(format!("the key {:?} is given twice", pair[0].0)));
            }
            entries.retain(|(_, value)| unread.binary_search(&ValuePlace::of(value)).is_err());
            let object = entries.iter().try_fold(Digest::default(), |all, (key, value)| {
                inner(all.and(key.as_bytes()), value.get())
            });
            Ok(place.and("object").join(object?))
        }
        (Notation::Json, _) => Ok(place.and("literal").and(text)),
    }
}
