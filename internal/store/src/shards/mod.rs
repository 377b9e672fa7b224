//! What each shard of a run leaves, and their merge.
