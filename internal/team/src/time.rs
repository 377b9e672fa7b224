//! Times as the database and the API have them: milliseconds since 1970.

use std::time::SystemTime;

use forge_harness_store::run;

pub fn millis(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}

/// The time with which the id of a run or a loop starts, such as `20270102T101500.123`.
pub fn from_id(id: &str) -> Option<i64> {
    run::parse_timestamp(id).map(millis)
}
