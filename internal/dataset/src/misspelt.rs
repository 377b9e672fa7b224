//! Refuses a column that was probably meant as a mark or as the answer, and would have no effect.

use forge_harness_core::near_miss;

use crate::{
    DatasetError,
    error::Result,
    name::FieldRole,
    row_parser::RowParser,
    row_type::RowType,
    table::{RowTable, StoredRow},
};

/// Without `tags`: `tag` is a common column, and a filter or floor for a tag that no case has is
/// refused anyway.
const MARKS: [&str; 3] = ["critical", "must_pass", "held_out"];

/// Checks the names in a row that is known to fit its type.
pub(super) fn check(table: &RowTable, stored: &StoredRow, row_type: RowType) -> Result<()> {
    let names = || table.fields(stored).iter().map(|field| table.name(field));
    let lacks_answer = row_type.fields.contains(&"expected")
        && !names().any(|name| name.fills == Some("expected"));
    let unread =
        names().enumerate().filter(|(_, it)| it.role == FieldRole::Content && it.fills.is_none());
    for (index, name) in unread {
        let meanings = MARKS.into_iter().chain(lacks_answer.then_some("expected"));
        // A map or a flattened struct does not list its fields, so test whether a corrupt value
        // makes it fail.
        let is_read = || (row_type.check)(RowParser::new(table, stored).corrupting(index)).is_err();
        if let Some(meant) = near_miss(&name.written, meanings)
            && (!row_type.fields.is_empty() || !is_read())
        {
            let cause = format!(
                "this looks like `{meant}`, but has no effect; rename it, or if it means something \
                 else, give the row's type a field for it"
            );
            return Err(DatasetError::new(cause).in_field(&name.written));
        }
    }
    Ok(())
}
