//! Kills a child process together with all that it started.

pub use platform::ProcessGroup;

#[cfg(unix)]
mod platform {
    use std::{io, process::Stdio};

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::process::{Child, Command};

    /// Kills its process group once its input closes, which happens however this process dies,
    /// `kill -9` included.
    const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

    /// A process group whose leader is a watchdog shell. As long as the leader is not reaped, the
    /// group's id can't be reused by an unrelated process.
    #[derive(Debug)]
    pub struct ProcessGroup(Child);

    impl ProcessGroup {
        /// Starts `command` in a new group, which ends when it is dropped.
        pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
            let mut watchdog = Command::new("/bin/sh");
            watchdog.args(["-c", WATCHDOG]).env_clear().process_group(0);
            watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let group = Self(watchdog.spawn()?);
            let id = group.id().ok_or_else(|| io::Error::other("its process group is gone"))?;
            Ok((group, command.process_group(id.as_raw_pid()).spawn()?))
        }

        fn id(&self) -> Option<Pid> {
            Pid::from_raw(self.0.id()?.try_into().ok()?)
        }
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            // It fails only if all are dead already.
            let _ = self.id().map(|id| kill_process_group(id, Signal::KILL));
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::io;

    use tokio::process::{Child, Command};

    /// A process and its descendants.
    #[derive(Debug)]
    pub struct ProcessGroup {
        id: u32,
        /// While this is open, the id can't be reused by an unrelated process.
        _handle: std::os::windows::io::OwnedHandle,
    }

    impl ProcessGroup {
        /// Starts `command` in a new group, which ends when it is dropped.
        pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
            let child = command.spawn()?;
            let (Some(id), Some(handle)) = (child.id(), child.raw_handle()) else {
                return Err(io::Error::other("it is gone"));
            };
            #[expect(unsafe_code, reason = "tokio lends a child's handle only raw")]
            // SAFETY: `child` keeps the handle open until it has been duplicated.
            let handle = unsafe { std::os::windows::io::BorrowedHandle::borrow_raw(handle) };
            Ok((Self { id, _handle: handle.try_clone_to_owned()? }, child))
        }
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            let mut taskkill = std::process::Command::new("taskkill");
            let _ = taskkill.args(["/T", "/F", "/PID", &self.id.to_string()]).output();
        }
    }
}
