use std::{
    io::{self, Write},
    mem,
    sync::{Arc, Mutex},
};

use forge_harness_core::{lock, redact};
use tokio::io::{AsyncRead, AsyncReadExt};

/// How much of what a child prints in a turn is kept.
const TAIL_BYTES: usize = 16 << 10;
/// How many of its last lines an error quotes.
const QUOTED_LINES: usize = 12;

/// The tail of what a child printed, other than its answers. Unless an error quotes it, it goes to
/// this process's standard error.
#[derive(Clone, Debug, Default)]
pub(super) struct CapturedOutput(Arc<Mutex<Vec<u8>>>);

impl CapturedOutput {
    /// Reads a pipe for as long as it is open, so that the child never waits for room in it.
    pub async fn drain(self, mut pipe: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
            self.push(&buffer[..read]);
        }
    }

    pub fn push(&self, bytes: &[u8]) {
        let mut buffer = lock(&self.0);
        buffer.extend_from_slice(bytes);
        if buffer.len() > 2 * TAIL_BYTES {
            // Half a key would not be redacted, so cut at white space.
            let tail = &buffer[buffer.len() - TAIL_BYTES..];
            let word = tail.iter().position(u8::is_ascii_whitespace).unwrap_or(TAIL_BYTES / 2);
            *buffer = [b"...", &tail[word..]].concat();
        }
    }

    /// Its last lines, as the end of an error's message.
    pub fn quote(&self) -> String {
        let text = self.take();
        let lines: Vec<_> = text.trim().lines().collect();
        match &lines[lines.len().saturating_sub(QUOTED_LINES)..] {
            [] => String::new(),
            last => format!(":\n{}", last.join("\n")),
        }
    }

    pub fn pass_on(&self) {
        let text = self.take();
        if !text.is_empty() {
            let _ = writeln!(io::stderr(), "{}", text.trim_end());
        }
    }

    fn take(&self) -> String {
        redact(&String::from_utf8_lossy(&mem::take(&mut *lock(&self.0)))).into()
    }
}
