//! Model calls as they go over HTTP.
//!
//! Every call goes through [`ModelRequest::send`], which looks in the recording and the cache, checks the budget, waits
//! for the rate limiter, retries, decodes the reply and records the call. [`Model`](crate::Model)
//! writes requests for it, and the proxy hands it those of other programs.

pub(crate) mod adjust;
mod cache;
mod completion;
mod decode;
pub(crate) mod endpoint;
mod errors;
mod request;
mod retry_wait;
mod route;
mod sse;
pub(crate) mod transport;
mod usage;

pub(crate) use completion::ProviderState;
pub use completion::{Completion, Finish};
pub use decode::Decoder;
pub use endpoint::{Endpoint, Protocol};

pub use request::ModelRequest;
pub(crate) use route::Route;
pub use sse::{Listener, SseEvent, StreamUpdate, Token};
pub use transport::ModelResponse;
