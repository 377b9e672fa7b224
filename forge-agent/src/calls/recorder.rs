use forge_harness_core::{ModelCall, exchange::Exchange};
use serde::{Deserialize, Serialize};

/// Sees the requests and replies of a trial. In a replay it answers them too.
pub trait CallRecorder: Send + Sync {
    /// What to do about a request to this address.
    fn look_up(&self, address: &str, request: &str, auxiliary: bool) -> Lookup;

    /// Takes a request that has been answered, from wherever.
    fn add(&self, exchange: Exchange);

    /// The address of the next recorded request that has not been made again.
    fn next_address(&self, auxiliary: bool) -> Option<String>;
}

/// A [`CallRecorder`]'s answer to a request.
#[derive(Debug, Serialize, Deserialize)]
pub enum Lookup {
    /// The recorded call, and the body of its reply.
    Recorded(ModelCall, String),
    /// The request is not recorded, and may be sent.
    Send,
    /// The request is not recorded, and the trial ends there.
    Refuse,
}
