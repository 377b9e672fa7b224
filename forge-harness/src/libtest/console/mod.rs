//! Captures what agents and tasks print, which libtest-mimic does not.
//!
//! Stable Rust has no capture by thread, so the process's own streams are pointed at a pipe. That
//! also catches child processes. Elsewhere than on Unix nothing is captured.

#[cfg(unix)]
mod pipe;
#[cfg(unix)]
mod unix;

#[cfg(not(unix))]
pub use elsewhere::*;
#[cfg(unix)]
pub use unix::*;

/// What becomes of the output of agents and tasks. Either way it loses its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// It is held back until [`release`].
    Captured,
    /// It goes out a line at a time. A terminal gets it directly, as debuggers and prompts need.
    Shown,
}

#[cfg(not(unix))]
mod elsewhere {
    pub fn intercept(_: super::Output) -> std::io::Result<()> {
        Ok(())
    }

    pub fn release() -> String {
        String::new()
    }

    pub fn terminal() -> console::Term {
        console::Term::stderr()
    }
}
