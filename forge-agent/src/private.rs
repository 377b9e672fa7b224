//! What `#[tool]` and the other crates of Forge Harness need. It may change in any release.

#[cfg(feature = "proxy")]
pub use crate::external::{Language, run_check};
#[cfg(feature = "process")]
pub use crate::process_group::ProcessGroup;
#[cfg(feature = "tools")]
pub use crate::tool_macro::{Parameters, PlainOutput, ToolArguments, ToolOutput, on_thread};
pub use crate::{
    calls::{
        clock::Stopwatch,
        owner::CacheOwner,
        recorder::{CallRecorder, Lookup},
        relay::CallEvent,
        run::RunContext,
        scope::CallPurpose,
        settings::{Budget, CacheMode, CacheSettings, CallSettings, RetrySettings},
    },
    rules::{
        rulebook::Rulebook,
        schema::{CompiledSchema, Violation},
    },
    tls::install_tls_provider,
    turn::TrialFolder,
};
#[cfg(feature = "http")]
pub use crate::{
    model::ModelDescription,
    tls::https_client,
    wire::{Decoder, Endpoint, ModelRequest, SseEvent, StreamUpdate},
};
