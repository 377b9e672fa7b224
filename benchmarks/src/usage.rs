//! What a child process cost: CPU time, wall time and peak memory.

use std::{
    io,
    mem::MaybeUninit,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

/// What a process used, together with the children that it waited for.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// How it ended.
    pub status: ExitStatus,
    /// User and system time.
    pub cpu: Duration,
    /// From its start until it was waited for.
    pub wall: Duration,
    /// The most bytes that any one of those processes had resident. A child starts as a copy of
    /// its parent, so this is never less than what the caller held then: keep the caller small.
    pub peak_bytes: u64,
}

impl Usage {
    /// Runs a command to its end. Send its output to a file or nowhere, since no pipe is read.
    pub fn of(command: &mut Command) -> io::Result<Self> {
        Running::start(command)?.wait()
    }

    /// The peak memory in megabytes.
    pub fn megabytes(&self) -> f64 {
        self.peak_bytes as f64 / 1e6
    }
}

/// A process that is being measured, such as a server.
#[derive(Debug)]
pub struct Running {
    /// The process, for its pipes and to kill it.
    pub child: Child,
    started: Instant,
}

impl Running {
    /// Starts a command.
    #[expect(unsafe_code, reason = "std forks only for a command that has a hook")]
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // A child that shares our memory until it starts is charged with our peak, and a forked
        // one only with the data that we hold now.
        // SAFETY: the hook does nothing.
        unsafe { command.pre_exec(|| Ok(())) };
        let started = Instant::now();
        Ok(Self { child: command.spawn()?, started })
    }

    /// Waits for it to end.
    #[expect(unsafe_code, reason = "only wait4 tells one child's usage, and std does not offer it")]
    pub fn wait(self) -> io::Result<Usage> {
        let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::uninit());
        let id = self.child.id().cast_signed();
        // SAFETY: both pointers are to locals of the types that wait4 writes.
        if unsafe { libc::wait4(id, &raw mut status, 0, usage.as_mut_ptr()) } < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: wait4 succeeded, so it filled this in.
        let usage = unsafe { usage.assume_init() };
        let time = |time: libc::timeval| {
            Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
        };
        let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
        Ok(Usage {
            status: ExitStatus::from_raw(status),
            cpu: time(usage.ru_utime) + time(usage.ru_stime),
            wall: self.started.elapsed(),
            peak_bytes: usage.ru_maxrss as u64 * unit,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_charged_with_its_own_memory_and_not_its_parents_peak() {
        drop(std::hint::black_box(vec![1_u8; 300_000_000]));
        let script = "dd if=/dev/zero of=/dev/null bs=60000000 count=1 2>/dev/null; exit 3";
        let usage = Usage::of(Command::new("sh").args(["-c", script])).unwrap();
        assert_eq!(usage.status.code(), Some(3));
        assert!((60.0..200.0).contains(&usage.megabytes()), "{usage:?}");
    }
}
