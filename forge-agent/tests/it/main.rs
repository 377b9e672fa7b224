//! The model side, through real HTTP to the mock.

mod agent;
mod budget;
mod cache;
mod decoding;
#[cfg(all(unix, feature = "proxy"))]
mod external;
mod guard;
mod protocols;
mod providers;
#[cfg(feature = "proxy")]
mod proxy;
mod reasoning;
mod refusals;
#[cfg(feature = "json-schema")]
mod repair;
mod request_types;
mod retries;
mod schemas;
mod spec;
mod tools;

use std::path::Path;

use forge_harness_agent::{
    __private::{CacheMode, CallPurpose, CallSettings, RunContext},
    Error, Failure, LlmAgent, Provider, ProviderError, ProviderErrorKind, Reply, Result,
    calls::Scope,
    mock::Answer,
    tool,
};
use serde_json::{Value, json};

/// One provider of each protocol that `Model` speaks.
const PROVIDERS: [Provider; 3] = [Provider::OpenAi, Provider::Anthropic, Provider::Azure];

/// Adds two numbers.
#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// The scope of a trial in a new run without a cache.
fn trial() -> Scope {
    trial_with(json!({}))
}

fn trial_with(settings: Value) -> Scope {
    let mut settings: CallSettings = serde_json::from_value(settings).unwrap();
    settings.cache.mode = CacheMode::Off;
    Scope::new(&RunContext::new(settings), 0, CallPurpose::Live)
}

fn cached_run(dir: &Path, mode: CacheMode) -> RunContext {
    let mut settings = CallSettings::default();
    (settings.cache.dir, settings.cache.mode) = (dir.into(), mode);
    RunContext::new(settings)
}

/// The scope of a trial in a new run that takes all that it can from the cache.
fn cached_trial(dir: &Path) -> Scope {
    Scope::new(&cached_run(dir, CacheMode::All), 0, CallPurpose::Live)
}

/// The scope of a trial in a new run that may only replay the cache.
fn replay_trial(dir: &Path) -> Scope {
    Scope::new(&cached_run(dir, CacheMode::Replay), 0, CallPurpose::Live)
}

/// The scope of another trial in the same run.
fn next_trial(scope: &Scope) -> Scope {
    Scope::new(scope.run(), 1, CallPurpose::Live)
}

/// Asks a question whose text does not matter.
fn ask_in(scope: &Scope, agent: &LlmAgent) -> Result<Reply> {
    scope.enter_blocking(|| agent.ask_blocking("?"))
}

fn kind(error: &Error) -> ProviderErrorKind {
    ProviderError::find(error.as_std()).unwrap_or_else(|| panic!("{error}")).kind()
}

fn failure(error: &Error) -> &str {
    Failure::find(error.as_std()).unwrap_or_else(|| panic!("{error}"))
}

fn body(json: Value) -> Answer {
    Answer::raw(json.to_string())
}

/// A chat completion with that message.
fn chat(message: Value) -> Answer {
    body(json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
}

/// A chunk of a streamed chat completion.
fn delta(delta: Value) -> String {
    json!({"choices": [{"delta": delta}]}).to_string()
}
