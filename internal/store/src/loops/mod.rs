//! What a loop of `forge-harness improve` stores.
