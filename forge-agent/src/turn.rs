use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use forge_harness_core::{Attachment, Message};

use crate::{Input, Spec, Tool};

/// One question to an agent, with all that it may use to answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Turn {
    /// The question.
    pub input: Input,
    /// The files and images that go with it.
    pub attachments: Vec<Attachment>,
    /// The conversation so far, without this question.
    pub history: Vec<Message>,
    /// The tools that the trial offers, besides the agent's own.
    pub tools: Vec<Tool>,
    /// The instructions under test, if the package has any.
    pub spec: Option<Spec>,
    /// The trial's folder; see [`dir`](Self::dir).
    #[doc(hidden)]
    pub folder: Option<Arc<TrialFolder>>,
}

impl Turn {
    /// A first turn that holds nothing but its input.
    pub fn new(input: impl Into<Input>) -> Self {
        Self {
            input: input.into(),
            attachments: Vec::new(),
            history: Vec::new(),
            tools: Vec::new(),
            spec: None,
            folder: None,
        }
    }

    /// Adds a file or an image.
    #[must_use]
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// The question as text; a typed one is JSON.
    pub fn text(&self) -> &str {
        self.input.text()
    }

    /// The folder to work in: the trial's own, or outside a trial the current one.
    pub fn dir(&self) -> &Path {
        self.folder.as_deref().map_or(Path::new("."), TrialFolder::path)
    }

    /// The trial's tool of that name.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name() == name)
    }
}

impl<T: Into<Input>> From<T> for Turn {
    fn from(input: T) -> Self {
        Self::new(input)
    }
}

impl From<&Self> for Turn {
    fn from(turn: &Self) -> Self {
        turn.clone()
    }
}

type CreatedPath = io::Result<PathBuf>;

/// A trial's folder. It is made on first use, because most trials never look at it.
#[derive(Debug)]
pub struct TrialFolder(LazyLock<CreatedPath, Box<dyn FnOnce() -> CreatedPath + Send>>);

impl TrialFolder {
    /// A folder that will be at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::named_by(|| Ok(path))
    }

    /// A folder whose path is computed on first use too.
    pub fn named_by(path: impl FnOnce() -> io::Result<PathBuf> + Send + 'static) -> Self {
        let make = || path().and_then(|path| fs::create_dir_all(&path).map(|()| path));
        Self(LazyLock::new(Box::new(make)))
    }

    /// Creates the folder on first use. [`made`](Self::made) tells whether that failed.
    pub fn path(&self) -> &Path {
        // Any use of a NUL path fails, whereas an empty path would mean the current folder.
        self.0.as_deref().unwrap_or(Path::new("\0"))
    }

    /// The result of creating the folder, or `None` if it was never used.
    pub fn made(&self) -> Option<Result<&Path, &io::Error>> {
        LazyLock::get(&self.0).map(CreatedPath::as_deref)
    }
}
