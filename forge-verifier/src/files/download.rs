//! Brings one file of a hub repository into the cache.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    sync::LazyLock,
    thread,
    time::Duration,
};

use forge_harness_core::{Backoff, Format, whole_file};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Client, Response, StatusCode, Url, header, redirect};

use super::{Checksum, checksum::Receipt, is_offline, lock_for_writing, variable};
use crate::{Error, Result};

const RETRIES: u32 = 2;
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(250), factor: 8, longest: Duration::from_secs(2) };
const MAX_REDIRECTS: usize = 10;

/// A file on the hub.
pub(super) struct HubFile<'a> {
    pub repo: &'a str,
    pub commit: &'a str,
    pub name: &'a str,
    pub pinned: Option<Checksum>,
}

/// Why an attempt at a download failed.
enum FetchError {
    Transient(Error),
    Permanent(Error),
}

/// Makes `path` an intact copy of the file. If it already is one, this needs neither the network
/// nor write access.
pub(super) fn ensure(file: &HubFile<'_>, path: &Path) -> Result<()> {
    let is_intact = || {
        let recorded = || Checksum::parse(&Receipt::beside(path)?.checksum);
        file.pinned.clone().or_else(recorded).is_some_and(|checksum| checksum.matches(path))
    };
    if is_intact() {
        return Ok(());
    }
    if is_offline() {
        let state = if path.exists() { "is damaged" } else { "is not there" };
        return Err(file.error(format!(
            "HF_HUB_OFFLINE is set, and {} {state}. Run once online, or copy the cache folder \
             from a machine that has",
            path.display()
        )));
    }
    let _lock = lock_for_writing(path)?;
    if is_intact() {
        return Ok(());
    }
    // The name is fixed, so that the leftovers of a killed download are overwritten.
    let part = path.with_added_extension("part");
    let installed = file.download(&part).and_then(|checksum| {
        let (repo, checksum) = (file.repo.into(), checksum.to_string());
        whole_file::write_json(Receipt::path(path), &Receipt { format: Format, repo, checksum })
            .and_then(|()| fs::rename(&part, path))
            .map_err(|error| Error::file(path, error))
    });
    installed.inspect_err(|_| drop(fs::remove_file(&part)))
}

impl HubFile<'_> {
    fn download(&self, part: &Path) -> Result<Checksum> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| self.error(error))?;
        let mut waits = (0..RETRIES).map(|retry| BACKOFF.wait(retry));
        loop {
            match runtime.block_on(self.attempt(part)) {
                Ok(checksum) => return Ok(checksum),
                Err(FetchError::Transient(error)) => thread::sleep(waits.next().ok_or(error)?),
                Err(FetchError::Permanent(error)) => return Err(error),
            }
        }
    }

    async fn attempt(&self, part: &Path) -> Result<Checksum, FetchError> {
        let (mut response, announced) = self.request().await?;
        let expected = self.pinned.clone().or(announced).ok_or_else(|| {
            FetchError::Permanent(self.error("the hub gave no checksum for it; check HF_ENDPOINT"))
        })?;
        let unwritable = |error| FetchError::Permanent(Error::file(part, error));
        let mut file = File::create(part).map_err(unwritable)?;
        let bar = progress_bar(self.file(), response.content_length());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.network_error(error))? {
            file.write_all(&chunk).map_err(unwritable)?;
            bar.inc(chunk.len() as u64);
        }
        let actual = expected.of_file(part).map_err(FetchError::Permanent)?;
        if actual == expected {
            return Ok(actual);
        }
        let (expected, actual) = (expected.to_string(), actual.to_string());
        Err(FetchError::Permanent(Error::Damaged { file: self.file(), expected, actual }))
    }

    /// Follows redirects by hand, because the checksum is a header of the hub's own redirect. The
    /// ETag of the storage behind it is not a checksum.
    async fn request(&self) -> Result<(Response, Option<Checksum>), FetchError> {
        let refused = |why: &str| FetchError::Permanent(self.error(why));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let (endpoint, Self { repo, commit, name, .. }) = (endpoint.trim_end_matches('/'), self);
        let mut url = Url::parse(&format!("{endpoint}/{repo}/resolve/{commit}/{name}"))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| refused("HF_ENDPOINT is not a URL that starts with http(s)://"))?;
        let (hub, client) = (url.origin(), client().map_err(|error| self.network_error(error))?);
        let mut announced = None;
        for _ in 0..MAX_REDIRECTS {
            let at_hub = url.origin() == hub;
            let mut request = client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity");
            if let Some(token) = variable("HF_TOKEN").filter(|_| at_hub) {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(|error| self.network_error(error))?;
            let header = |name| response.headers().get(name)?.to_str().ok();
            let status = response.status();
            if at_hub {
                let etag = header("etag").filter(|_| status.is_success());
                announced =
                    announced.or(header("x-linked-etag").or(etag).and_then(Checksum::parse));
            }
            match header("location").filter(|_| status.is_redirection()) {
                Some(next) => url = url.join(next).map_err(|_| refused("a bad redirect"))?,
                None if status.is_success() => return Ok((response, announced)),
                None => return Err(self.status_error(status)),
            }
        }
        Err(refused("too many redirects"))
    }

    fn status_error(&self, status: StatusCode) -> FetchError {
        let error = |advice| self.error(format!("the hub answered {status}; {advice}"));
        match status.as_u16() {
            401 | 403 => FetchError::Permanent(error(
                "check the repository's name, and set HF_TOKEN to a token that may read it",
            )),
            408 | 429 | 500.. => FetchError::Transient(error("try again later")),
            _ => FetchError::Permanent(error(
                "check that the repository has this file at this commit",
            )),
        }
    }

    fn network_error(&self, error: reqwest::Error) -> FetchError {
        // A URL may hold a password or a signature.
        let why = forge_harness_agent::Error::from(error.without_url());
        FetchError::Transient(
            self.error(format!("{why}; check the network, HF_ENDPOINT and HF_TOKEN")),
        )
    }

    fn error(&self, why: impl ToString) -> Error {
        Error::Download { file: self.file(), why: why.to_string() }
    }

    fn file(&self) -> String {
        format!("{}/{}", self.repo, self.name)
    }
}

fn client() -> reqwest::Result<Client> {
    forge_harness_agent::__private::https_client(&[])
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(Duration::from_secs(120))
        .build()
}

/// A bar on stderr, if that is a terminal.
fn progress_bar(file: String, bytes: Option<u64>) -> ProgressBar {
    static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")
        .expect("the template is valid");
    let bar = BARS.add(bytes.map_or_else(ProgressBar::no_length, ProgressBar::new));
    bar.with_style(style).with_message(file).with_finish(ProgressFinish::AndClear)
}
