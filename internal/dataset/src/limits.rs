//! The sizes past which a dataset is refused. docs/datasets.md states them.

pub(super) const MIB: usize = 1 << 20;

/// Rows in a dataset, all its files together.
pub(super) const ROWS: usize = 1_000_000;

/// Bytes in a JSONL, JSON, CSV or TSV file. Even decoded, offsets into one fit in a `u32`.
pub(super) const FILE_BYTES: usize = 256 * MIB;

/// Bytes in a YAML or TOML file, whose parsers need far more time and memory per byte.
pub(super) const MARKUP_FILE_BYTES: usize = 32 * MIB;

/// Bytes in the values of one row.
pub(super) const ROW_BYTES: usize = 16 * MIB;

/// Fields in one row.
pub(super) const FIELDS: usize = 1_000;

/// Tags of one row.
pub(super) const TAGS: usize = 100;

/// Levels of nested lists and objects.
pub(super) const DEPTH: usize = 64;

/// Bytes that a YAML file's anchors and aliases may copy, on top of `ALIAS_FACTOR` times its size.
#[cfg(feature = "yaml")]
pub(super) const ALIAS_BYTES: usize = 8 * MIB;
#[cfg(feature = "yaml")]
pub(super) const ALIAS_FACTOR: usize = 10;
