//! The digest of a row's content. Snapshots store these and the ids made of them, so nothing here
//! can ever change what it computes.

use forge_harness_core::Digest;

use super::{json, limits, mismatch::Mismatch, value::Kind};

/// The digest of named values, given the digest of each, in any order.
pub(super) fn of_fields(fields: &mut [Digest]) -> Digest {
    fields.sort_unstable();
    fields.iter().fold(Digest::default(), |all, field| all.join(*field))
}

/// Extends `place`, the digest of where a value stands, with the value.
pub(super) fn of_value(place: Digest, kind: Kind, text: &str) -> Result<Digest, Mismatch> {
    nested(place, kind, text, 0)
}

fn nested(place: Digest, kind: Kind, text: &str, depth: usize) -> Result<Digest, Mismatch> {
    if depth > limits::DEPTH {
        let cause = format!("nested deeper than the limit of {} levels", limits::DEPTH);
        return Err(Mismatch::new(cause));
    }
    let inner = |place, json| {
        let (kind, text) = json::unquote(json)?;
        nested(place, kind, &text, depth + 1)
    };
    match (kind, text.as_bytes()) {
        (Kind::Text | Kind::Cell, _) => Ok(place.and(text)),
        (Kind::Json, [b'[', ..]) => {
            let items = json::items(text)?;
            let list = items.iter().try_fold(Digest::default(), |all, item| inner(all, item.get()));
            Ok(place.and("list").join(list?))
        }
        (Kind::Json, [b'{', ..]) => {
            let mut entries = json::entries(text)?;
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(Mismatch::new(format!("the key {:?} is given twice", pair[0].0)));
            }
            let object = entries.iter().try_fold(Digest::default(), |all, (key, value)| {
                inner(all.and(key.as_bytes()), value.get())
            });
            Ok(place.and("object").join(object?))
        }
        (Kind::Json, _) => Ok(place.and("literal").and(text)),
    }
}
