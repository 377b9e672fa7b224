//! The call cache: a file a reply, renamed into place. Any number of processes may share it, and
//! one that is killed leaves at worst a temporary file.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use forge_harness_core::{
    ModelCall,
    secret::{holds_key, redact_json},
};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Request, Response};
use crate::{
    ProviderError, ProviderErrorKind,
    calls::{CacheMode, CacheOwner, CacheSettings, RunContext, Scope},
};

const FORMAT: u32 = 1;

/// A file's first line. The reply's body follows as it came.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// Seconds since 1970. A file's own time does not survive being copied.
    stored: u64,
    /// The body's length, which shows a file that a power cut left short.
    bytes: usize,
    call: ModelCall,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    payer: Option<CacheOwner>,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

/// The place of one call in the cache.
#[derive(Clone, Debug)]
pub(super) struct Slot {
    scope: Scope,
    request: u128,
    repeat: u32,
}

impl Slot {
    /// `None` if the cache is off.
    pub fn new(request: &Request, scope: &Scope) -> Option<Self> {
        (scope.run().settings().cache.mode != CacheMode::Off).then(|| {
            let mut hash = Xxh3::new();
            hash.update(
                format!("{:?} {}\n", request.protocol, request.endpoint.identity()).as_bytes(),
            );
            hash.update(&request.body);
            let request = hash.digest128();
            Self { scope: scope.clone(), request, repeat: scope.repeat(request) }
        })
    }

    /// The recorded call and its body, if the cache holds them and may serve them.
    pub fn load(&self) -> Result<Option<(ModelCall, String)>, ProviderError> {
        self.scope.cached_at(|| self.path());
        let (reuses_any, payer) = (self.scope.may_reuse(), self.scope.payer());
        if !reuses_any && !payer.is_some_and(CacheOwner::is_resumed) {
            return Ok(None);
        }
        let path = self.path();
        let file = fs::read_to_string(&path).unwrap_or_default();
        let (line, body) = file.split_once('\n').unwrap_or_default();
        if let Ok(Version { format }) = serde_json::from_str(line)
            && format > FORMAT
            && reuses_any
        {
            let message = format!(
                "{} has format {format}, and this version reads {FORMAT}; upgrade, or delete the cache",
                path.display()
            );
            return Err(ProviderError::new(ProviderErrorKind::Cache, message));
        }
        let usable = |header: &Header| {
            let age = Duration::from_secs(now().saturating_sub(header.stored));
            let is_own =
                payer.zip(header.payer.as_ref()).is_some_and(|(now, then)| now.resumes(then));
            header.bytes == body.len()
                && header.format <= FORMAT
                && (self.is_replay() || age < self.settings().expiry)
                && (reuses_any || is_own)
        };
        Ok(serde_json::from_str(line).ok().filter(usable).map(|header| (header.call, body.into())))
    }

    /// The call is paid for by now, so a cache that can't take it is only worth a warning.
    pub fn store(&self, response: &Response) {
        // A stream may split a key over events, so what they add up to is searched as well.
        let message = serde_json::to_string(&response.completion.message()).unwrap_or_default();
        if [&response.body, &message].iter().any(|text| holds_key(text.as_bytes())) {
            self.scope.run().warn("a reply that holds a key was not cached");
        } else if let Err(error) = self.write(response) {
            let dir = self.settings().dir.display();
            self.scope
                .run()
                .warn(&format!("can't write to the call cache {dir}: {}", error.kind()));
        }
    }

    /// Frees the place for the next such request.
    pub fn release(&self) {
        self.scope.unrepeat(self.request, self.repeat);
    }

    pub fn discard(&self) {
        if !self.is_replay() {
            // It is gone already if it was never stored, or another run discarded it.
            let _ = fs::remove_file(self.path());
            self.release();
        }
    }

    pub fn is_replay(&self) -> bool {
        self.settings().mode == CacheMode::Replay
    }

    fn write(&self, Response { body, completion, .. }: &Response) -> io::Result<()> {
        let dir = &self.settings().dir;
        let create = || {
            tempfile::Builder::new()
                .prefix(RunContext::CACHE_FILE_PREFIX)
                .suffix(".tmp")
                .tempfile_in(dir)
        };
        let mut file = create().or_else(|_| fs::create_dir_all(dir).and_then(|()| create()))?;
        let header = Header {
            format: FORMAT,
            stored: now(),
            bytes: body.len(),
            call: completion.call.clone(),
            payer: self.scope.payer().cloned(),
        };
        file.write_all(
            [&redact_json(&serde_json::to_string(&header)?), "\n", body].concat().as_bytes(),
        )?;
        file.persist(self.path())?;
        Ok(())
    }

    fn path(&self) -> PathBuf {
        let Self { scope, request, repeat } = self;
        let name =
            format!("{}{request:032x}-{}-{repeat}", RunContext::CACHE_FILE_PREFIX, scope.trial());
        self.settings().dir.join(name)
    }

    fn settings(&self) -> &CacheSettings {
        &self.scope.run().settings().cache
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
