//! The call cache, with one file for each reply. A file is renamed into place, so any number of
//! processes may share the cache, and one that is killed leaves at worst a temporary file.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use forge_harness_core::{Format, ModelCall, secret::redact_json};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Endpoint, Protocol};
use crate::{
    ProviderError, ProviderErrorKind,
    calls::{CacheMode, CacheOwner, RunContext, Scope, settings::CacheSettings},
};

const FORMAT: u32 = 1;

/// A file's first line. The reply's body follows as it came.
#[derive(Serialize, Deserialize)]
struct CacheHeader {
    format: Format<FORMAT>,
    /// Seconds since 1970. A file's own time does not survive being copied.
    stored: u64,
    /// The body's length, to detect a file that a power cut left short.
    bytes: usize,
    call: ModelCall,
    #[serde(rename = "payer", default, skip_serializing_if = "Option::is_none")]
    owner: Option<CacheOwner>,
}

#[derive(Deserialize)]
struct StatedFormat {
    format: u32,
}

/// One call's file in the cache, which may not exist yet.
#[derive(Clone, Debug)]
pub(super) struct CacheEntry {
    scope: Scope,
    request: u128,
    repeat: u32,
}

impl CacheEntry {
    /// `None` if the cache is off.
    pub fn new(
        protocol: Protocol,
        endpoint: &Endpoint,
        body: &[u8],
        scope: &Scope,
    ) -> Option<Self> {
        (scope.run().settings().cache.mode != CacheMode::Off).then(|| {
            let mut hash = Xxh3::new();
            hash.update(format!("{protocol:?} {}\n", endpoint.identity()).as_bytes());
            hash.update(body);
            let request = hash.digest128();
            Self { scope: scope.clone(), request, repeat: scope.repeat(request) }
        })
    }

    /// The recorded call and its body, if the cache holds them and may serve them.
    pub fn load(&self) -> Result<Option<(ModelCall, String)>, ProviderError> {
        self.scope.note_cache_file(|| self.path());
        let (reuses_any, owner) = (self.scope.may_serve_cached(), self.scope.cache_owner());
        if !reuses_any && !owner.is_some_and(CacheOwner::is_resumed) {
            return Ok(None);
        }
        let path = self.path();
        let file = fs::read_to_string(&path).unwrap_or_default();
        let (line, body) = file.split_once('\n').unwrap_or_default();
        if let Ok(StatedFormat { format }) = serde_json::from_str(line)
            && format > FORMAT
            && reuses_any
        {
            let message = format!(
                "{} has format {format}, and this version reads {FORMAT}; upgrade, or delete the cache",
                path.display()
            );
            return Err(ProviderError::new(ProviderErrorKind::Cache, message));
        }
        let usable = |header: &CacheHeader| {
            let age = Duration::from_secs(now().saturating_sub(header.stored));
            let is_own =
                owner.zip(header.owner.as_ref()).is_some_and(|(now, then)| now.resumes(then));
            header.bytes == body.len()
                && (self.is_replay() || age < self.settings().expiry)
                && (reuses_any || is_own)
        };
        Ok(serde_json::from_str(line).ok().filter(usable).map(|header| (header.call, body.into())))
    }

    /// Stores a reply. The call has been paid for, so a failure here is only a warning.
    pub fn store(&self, body: &str, call: &ModelCall) {
        if let Err(error) = self.write(body, call) {
            let dir = self.settings().dir.display();
            let warning = format!("can't write to the call cache {dir}: {}", error.kind());
            self.scope.run().warn(&warning);
        }
    }

    /// Lets the next equal request use this entry.
    pub fn release(&self) {
        self.scope.release_repeat(self.request, self.repeat);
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

    /// Not through `whole_file`: a reply must be readable by its owner alone, and pruning finds a
    /// temporary file that was left behind by its prefix.
    fn write(&self, body: &str, call: &ModelCall) -> io::Result<()> {
        let dir = &self.settings().dir;
        let mut temporary = tempfile::Builder::new();
        temporary.prefix(RunContext::CACHE_FILE_PREFIX).suffix(".tmp");
        let create = || temporary.tempfile_in(dir);
        let mut file = create().or_else(|_| fs::create_dir_all(dir).and_then(|()| create()))?;
        let header = CacheHeader {
            format: Format,
            stored: now(),
            bytes: body.len(),
            call: call.clone(),
            owner: self.scope.cache_owner().cloned(),
        };
        let header = serde_json::to_string(&header)?;
        file.write_all([&redact_json(&header), "\n", body].concat().as_bytes())?;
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
