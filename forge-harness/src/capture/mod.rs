//! Captures what agents and tasks print, which libtest-mimic does not.
//!
//! Stable Rust can't capture output by thread, so the process's own streams are redirected to a
//! pipe. That also catches child processes. Only Unix has this; elsewhere nothing is captured.

#[cfg(unix)]
mod unix;

#[cfg(not(unix))]
pub use elsewhere::*;
#[cfg(unix)]
pub use unix::*;

/// What happens to the output of agents and tasks. API keys are redacted in both modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// It is kept in memory until [`release`].
    Captured,
    /// It is forwarded line by line, or untouched to a terminal, which debuggers and prompts need.
    Shown,
}

#[cfg(not(unix))]
mod elsewhere {
    pub fn intercept(_: super::CaptureMode) -> std::io::Result<()> {
        Ok(())
    }

    pub fn release() -> String {
        String::new()
    }

    pub fn terminal() -> console::Term {
        console::Term::stderr()
    }
}
