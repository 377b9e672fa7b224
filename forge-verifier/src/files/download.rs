//! Brings one file of a hub repository into the cache.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    sync::LazyLock,
    thread,
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Client, Response, StatusCode, Url, header, redirect};

use super::{Checksum, is_offline, locked, receipt::Receipt, variable};
use crate::{Error, Result};

/// How long to wait before each further attempt.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];
const MAX_REDIRECTS: usize = 10;

/// A file on the hub.
pub(super) struct Remote<'a> {
    pub repo: &'a str,
    pub commit: &'a str,
    pub name: &'a str,
    pub pinned: Option<Checksum>,
}

/// How an attempt failed.
enum Failed {
    ForNow(Error),
    ForGood(Error),
}

/// Makes `path` an intact copy of the file. One that is there already needs neither the network
/// nor the right to write.
pub(super) fn ensure(remote: &Remote<'_>, path: &Path) -> Result<()> {
    let is_intact = || {
        let recorded = || Checksum::parse(&Receipt::beside(path)?.checksum);
        remote.pinned.clone().or_else(recorded).is_some_and(|checksum| checksum.holds_for(path))
    };
    if is_intact() {
        return Ok(());
    }
    if is_offline() {
        let state = if path.exists() { "is damaged" } else { "is not there" };
        return Err(remote.error(format!(
            "HF_HUB_OFFLINE is set, and {} {state}. Run once online, or copy the cache folder \
             from a machine that has",
            path.display()
        )));
    }
    let _lock = locked(path)?;
    if is_intact() {
        return Ok(());
    }
    // The lock makes this name ours, so what a killed process left is overwritten.
    let part = path.with_added_extension("part");
    let installed = remote.download(&part).and_then(|checksum| {
        Receipt::new(remote.repo, &checksum)
            .write_beside(path)
            .and_then(|()| fs::rename(&part, path))
            .map_err(|error| Error::file(path, error))
    });
    installed.inspect_err(|_| drop(fs::remove_file(&part)))
}

impl Remote<'_> {
    fn download(&self, part: &Path) -> Result<Checksum> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| self.error(error))?;
        let mut pauses = PAUSES.into_iter();
        loop {
            match runtime.block_on(self.attempt(part)) {
                Ok(checksum) => return Ok(checksum),
                Err(Failed::ForNow(error)) => thread::sleep(pauses.next().ok_or(error)?),
                Err(Failed::ForGood(error)) => return Err(error),
            }
        }
    }

    async fn attempt(&self, part: &Path) -> Result<Checksum, Failed> {
        let (mut response, announced) = self.request().await?;
        let expected = self.pinned.clone().or(announced).ok_or_else(|| {
            Failed::ForGood(self.error("the hub gave no checksum for it; check HF_ENDPOINT"))
        })?;
        let unwritable = |error| Failed::ForGood(Error::file(part, error));
        let mut file = File::create(part).map_err(unwritable)?;
        let bar = progress_bar(self.file(), response.content_length());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broke(error))? {
            file.write_all(&chunk).map_err(unwritable)?;
            bar.inc(chunk.len() as u64);
        }
        let actual = expected.same_kind_of(part).map_err(Failed::ForGood)?;
        if actual == expected {
            return Ok(actual);
        }
        let (expected, actual) = (expected.to_string(), actual.to_string());
        Err(Failed::ForGood(Error::Damaged { file: self.file(), expected, actual }))
    }

    /// Follows redirects by hand, because the checksum is a header of the hub's redirect: the
    /// ETag of the storage that it leads to is something else.
    async fn request(&self) -> Result<(Response, Option<Checksum>), Failed> {
        let refused = |why: &str| Failed::ForGood(self.error(why));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let (endpoint, Self { repo, commit, name, .. }) = (endpoint.trim_end_matches('/'), self);
        let mut url = Url::parse(&format!("{endpoint}/{repo}/resolve/{commit}/{name}"))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| refused("HF_ENDPOINT is not a URL that starts with http(s)://"))?;
        let (hub, client) = (url.origin(), client().map_err(|error| self.broke(error))?);
        let mut announced = None;
        for _ in 0..MAX_REDIRECTS {
            let at_hub = url.origin() == hub;
            let mut request = client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity");
            if let Some(token) = variable("HF_TOKEN").filter(|_| at_hub) {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(|error| self.broke(error))?;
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
                None => return Err(self.answered(status)),
            }
        }
        Err(refused("too many redirects"))
    }

    fn answered(&self, status: StatusCode) -> Failed {
        let error = |advice| self.error(format!("the hub answered {status}; {advice}"));
        match status.as_u16() {
            401 | 403 => Failed::ForGood(error(
                "check the repository's name, and set HF_TOKEN to a token that may read it",
            )),
            408 | 429 | 500.. => Failed::ForNow(error("try again later")),
            _ => Failed::ForGood(error("check that the repository has this file at this commit")),
        }
    }

    fn broke(&self, error: reqwest::Error) -> Failed {
        // A URL may hold a password or a signature.
        let why = forge_harness_agent::Error::from(error.without_url());
        Failed::ForNow(self.error(format!("{why}; check the network, HF_ENDPOINT and HF_TOKEN")))
    }

    fn error(&self, why: impl ToString) -> Error {
        Error::Download { file: self.file(), why: why.to_string() }
    }

    fn file(&self) -> String {
        format!("{}/{}", self.repo, self.name)
    }
}

fn client() -> reqwest::Result<Client> {
    forge_harness_agent::https_client(&[])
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
