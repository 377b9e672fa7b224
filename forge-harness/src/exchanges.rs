//! Records what a trial sends to models, and in a replay answers it from an earlier trial.

use std::{
    borrow::Cow,
    collections::HashMap,
    mem,
    path::Path,
    sync::{Arc, Mutex, OnceLock},
};

use forge_harness_agent::__private::{CallRecorder, Lookup, TrialFolder};
use forge_harness_core::{
    Digest,
    exchange::{Exchange, ExchangePacker, Exchanges},
    lock,
    secret::redact_json,
};
use forge_harness_store::journal::{Divergence, RequestParts};
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error as _};

/// What stands for these folders in a recording, since each run has its own.
const TRIAL_FOLDER: &str = "<trial folder>";
const PACKAGE_FOLDER: &str = "<package folder>";
/// Base64 of this length is an attachment, which a digest stands for.
const ATTACHMENT_BYTES: usize = 1024;

/// The setting `mask`: patterns of the text that does not count when requests are compared.
#[derive(Clone, Debug, Default)]
pub struct Masks(Arc<[Regex]>);

impl Masks {
    fn parts(&self, address: &str, request: &str) -> RequestParts {
        RequestParts::of(address, request).masked(|text| {
            for mask in self.0.iter() {
                if let Cow::Owned(masked) = mask.replace_all(text, "<masked>") {
                    *text = masked;
                }
            }
        })
    }
}

impl<'de> Deserialize<'de> for Masks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let compile = |pattern: String| match Regex::new(&pattern) {
            Ok(mask) if mask.is_match("") => Err(format!("`{pattern}` matches every text")),
            compiled => compiled.map_err(|error| error.to_string()),
        };
        let masks = Vec::deserialize(deserializer)?.into_iter().map(compile);
        masks.collect::<Result<_, _>>().map(Self).map_err(D::Error::custom)
    }
}

/// The recorded exchanges that a trial is to repeat.
pub struct ExchangeReplay {
    /// Those that it has not repeated yet, each after the digest of its request.
    left: Vec<(Digest, Exchange)>,
    masks: Masks,
    /// Whether calls go live once a request differs, or the trial ends there.
    may_call: bool,
    /// The recorded text of each request that it has answered and that was not the very same.
    recorded_as: HashMap<String, String>,
    /// How many of the agent's requests it has answered.
    answered: usize,
    divergence: Option<Divergence>,
    /// Gets the divergence at once, as the run may stop before the trial ends.
    watcher: Option<Arc<OnceLock<Divergence>>>,
}

impl ExchangeReplay {
    pub fn new(
        recorded: &Exchanges,
        masks: Masks,
        may_call: bool,
        watcher: Option<Arc<OnceLock<Divergence>>>,
    ) -> Self {
        // A reply that held a key was left out.
        let whole = recorded.iter().take_while(|it| !it.reply.is_empty());
        let left = whole.map(|it| (masks.parts(&it.address, &it.request).digest(), it)).collect();
        let (recorded_as, answered, divergence) = Default::default();
        Self { left, masks, may_call, recorded_as, answered, divergence, watcher }
    }

    /// Calls that are made together come in any order, so any recorded request may be the one.
    fn take(&mut self, address: &str, request: &str, auxiliary: bool) -> Option<Exchange> {
        if self.divergence.is_some() {
            return None;
        }
        let sent = self.masks.parts(address, request);
        let digest = sent.digest();
        if let Some(position) = self.left.iter().position(|(recorded, _)| *recorded == digest) {
            self.answered += usize::from(!auxiliary);
            let (_, mut recorded) = self.left.remove(position);
            if recorded.request != request {
                self.recorded_as.insert(request.into(), mem::take(&mut recorded.request));
            }
            return Some(recorded);
        }
        let divergence = match self.next(false) {
            // A judge is asked something else only about another answer, or by an edited check.
            _ if auxiliary => Divergence::Result,
            Some(next) => {
                self.masks.parts(&next.address, &next.request).difference(&sent, self.answered + 1)
            }
            None => Divergence::MoreRequests,
        };
        self.watcher.iter().for_each(|watcher| drop(watcher.set(divergence.clone())));
        self.divergence = Some(divergence);
        None
    }

    fn next(&self, auxiliary: bool) -> Option<&Exchange> {
        self.left.iter().map(|(_, exchange)| exchange).find(|it| it.auxiliary == auxiliary)
    }

    /// Whether any call was answered from the recording.
    pub fn has_answered(&self) -> bool {
        self.answered > 0
    }

    /// How the trial's requests differ from the recorded ones, once it has ended.
    pub fn into_divergence(self) -> Option<Divergence> {
        let fewer = self.next(false).map(|_| Divergence::FewerRequests);
        let unjudged = self.next(true).map(|_| Divergence::Result);
        self.divergence.or(fewer).or(unjudged)
    }
}

/// The exchanges of one attempt at a trial.
pub struct TrialExchanges {
    root: Arc<Path>,
    folder: Arc<TrialFolder>,
    made: Mutex<Option<ExchangePacker>>,
    replay: Mutex<Option<ExchangeReplay>>,
}

impl TrialExchanges {
    /// `root` is the package's folder.
    pub fn new(root: Arc<Path>, folder: Arc<TrialFolder>, replay: Option<ExchangeReplay>) -> Self {
        Self { root, folder, made: Mutex::default(), replay: replay.into() }
    }

    /// Takes what the attempt has sent, and what is left of its replay.
    pub fn finish(&self) -> (Exchanges, Option<ExchangeReplay>) {
        let made = lock(&self.made).take().map(|packer| packer.pack([]));
        (made.unwrap_or_default(), mem::take(&mut *lock(&self.replay)))
    }

    /// A body without the paths that differ from run to run.
    fn portable(&self, body: &str) -> String {
        let body = match self.folder.made() {
            Some(Ok(folder)) => &replace_path(body, &in_json(folder), TRIAL_FOLDER),
            _ => body,
        };
        replace_path(body, &in_json(&self.root), PACKAGE_FOLDER)
    }

    fn portable_request(&self, request: &str) -> String {
        self.portable(&without_attachments(&redact_json(request)))
    }
}

impl CallRecorder for TrialExchanges {
    fn look_up(&self, address: &str, request: &str, auxiliary: bool) -> Lookup {
        let Some(replay) = &mut *lock(&self.replay) else { return Lookup::Send };
        match replay.take(address, &self.portable_request(request), auxiliary) {
            Some(Exchange { call, mut reply, .. }) => {
                if reply.contains(TRIAL_FOLDER) {
                    reply = reply.replace(TRIAL_FOLDER, &in_json(self.folder.path()));
                }
                Lookup::Recorded(call, reply.replace(PACKAGE_FOLDER, &in_json(&self.root)))
            }
            None if replay.may_call => Lookup::Send,
            None => Lookup::Refuse,
        }
    }

    fn add(&self, exchange: Exchange) {
        let sent = self.portable_request(&exchange.request);
        // A reply stays with the request that it was given to, since a mask may be taken away.
        let recorded = lock(&self.replay).as_mut().and_then(|it| it.recorded_as.remove(&sent));
        let request = recorded.unwrap_or(sent);
        let exchange = Exchange { request, reply: self.portable(&exchange.reply), ..exchange };
        lock(&self.made).get_or_insert_with(|| ExchangePacker::after("")).push(exchange);
    }

    fn next_address(&self, auxiliary: bool) -> Option<String> {
        Some(lock(&self.replay).as_ref()?.next(auxiliary)?.address.clone())
    }
}

/// A path as it is written inside a JSON string.
pub fn in_json(path: &Path) -> String {
    let quoted = serde_json::Value::from(path.to_string_lossy()).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// Replaces a path wherever it is not just the start of a longer name.
pub fn replace_path(text: &str, path: &str, by: &str) -> String {
    let mut pieces = text.split(path);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let goes_on = piece.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '-'));
        replaced.extend([if goes_on { path } else { by }, piece]);
    }
    replaced
}

fn without_attachments(request: &str) -> Cow<'_, str> {
    if request.len() < ATTACHMENT_BYTES || !request.contains("base64") {
        return request.into();
    }
    let pieces = request.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c));
    let shorten = |piece: &str| match piece.char_indices().last() {
        Some((length, end)) if length >= ATTACHMENT_BYTES => {
            format!("<{}>{end}", Digest::of(piece))
        }
        _ => piece.into(),
    };
    pieces.map(shorten).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_replaced_only_as_a_whole() {
        assert_eq!(replace_path("/app /apple /app/x /app", "/app", "~"), "~ /apple ~/x ~");
    }

    #[test]
    fn a_digest_stands_for_an_attachment() {
        let request =
            |data: &str| format!(r#"{{"url":"data:;base64,{}=","a":1}}"#, data.repeat(999));
        let [one, other] =
            ["Ab+/", "Ab/+"].map(|it| without_attachments(&request(it)).into_owned());
        assert!(one != other && one.len() < 50 && one.ends_with(r#">=","a":1}"#), "{one}");
    }
}
