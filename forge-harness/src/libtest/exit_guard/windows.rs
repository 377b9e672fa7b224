//! `process::exit` is `ExitProcess` here, which skips `atexit` but does call the executable's TLS
//! callbacks. The other threads are dead by then, with whatever locks they held, so nothing more is
//! done than to say why and to change the exit code. A crash is red by itself, and nothing is
//! captured that would hide its message.

use std::{ffi::c_void, fs::File, hint, io, os::windows::io::AsHandle, sync::OnceLock};

use forge_harness_gate::Verdict;

use super::{EXITED, say_briefly, start_dying};

const DLL_PROCESS_DETACH: u32 = 0;

static STDERR: OnceLock<File> = OnceLock::new();

/// The loader calls every pointer in the sections from `.CRT$XLB` to `.CRT$XLY`.
#[used]
#[unsafe(link_section = ".CRT$XLY")]
static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = on_event;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetCurrentProcess() -> *mut c_void;
    fn TerminateProcess(process: *mut c_void, code: u32) -> i32;
}

pub fn install(_: impl FnOnce(String, &str) -> String) -> io::Result<()> {
    // A linker may drop what nothing refers to.
    hint::black_box(&CALLBACK);
    let stderr = io::stderr().as_handle().try_clone_to_owned()?;
    STDERR.get_or_init(|| stderr.into());
    Ok(())
}

extern "system" fn on_event(_module: *mut c_void, event: u32, _reserved: *mut c_void) {
    if event == DLL_PROCESS_DETACH && start_dying() {
        STDERR.get().inspect(|stderr| say_briefly(stderr, EXITED));
        // SAFETY: the handle of the current process is always valid.
        unsafe { TerminateProcess(GetCurrentProcess(), Verdict::Invalid.exit_code().into()) };
    }
}
