//! What `#[tool]` and the other crates of Forge Harness need. It may change in any release.

#[cfg(feature = "proxy")]
pub use crate::external::ProcessGroup;
#[cfg(feature = "tools")]
pub use crate::tool_macro::{Arguments, Output, Parameters, PlainOutput, on_thread};
pub use crate::{
    calls::{
        budget::Budget,
        cache_owner::CacheOwner,
        clock::Stopwatch,
        run::RunContext,
        scope::CallPurpose,
        settings::{CacheMode, CacheSettings, CallSettings, RetrySettings},
    },
    folder::TrialFolder,
    rules::{
        rulebook::Rulebook,
        schema::{CompiledSchema, Violation},
    },
    tls::install_tls_provider,
};
#[cfg(feature = "http")]
pub use crate::{
    tls::https_client,
    wire::{Decoder, Endpoint, ModelRequest, SseEvent, StreamUpdate},
};
