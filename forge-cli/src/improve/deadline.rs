//! Waits for a child process, up to a deadline.

use std::{
    io,
    process::{Child, ExitStatus},
    thread,
    time::{Duration, Instant},
};

/// How long a child that was asked to stop gets to end its own children.
const GRACE: Duration = Duration::from_secs(3);

/// The child's exit status, or `None` if it was still running at the deadline and had to be stopped.
pub fn wait(mut child: Child, deadline: Option<Instant>) -> io::Result<Option<ExitStatus>> {
    let Some(deadline) = deadline else { return child.wait().map(Some) };
    if let Some(status) = poll(&mut child, deadline)? {
        return Ok(Some(status));
    }
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&child), Signal::TERM)?;
    }
    if poll(&mut child, Instant::now() + GRACE)?.is_none() {
        child.kill()?;
        child.wait()?;
    }
    Ok(None)
}

fn poll(child: &mut Child, deadline: Instant) -> io::Result<Option<ExitStatus>> {
    loop {
        match child.try_wait()? {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(5)),
            status => return Ok(status),
        }
    }
}
