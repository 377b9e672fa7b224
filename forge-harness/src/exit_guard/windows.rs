//! On Windows `process::exit` is `ExitProcess`, which skips `atexit` but calls the executable's TLS
//! callbacks. By then the other threads are dead and may have left locks held, so the callback only
//! prints the reason and changes the exit code. A crash needs no hook: it fails the run by itself,
//! and no capture hides its message.

use std::{ffi::c_void, fs::File, hint, io, os::windows::io::AsHandle, sync::OnceLock};

use forge_harness_gate::Verdict;

use super::{EXITED, claim_exit, print_reason};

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
    if event == DLL_PROCESS_DETACH && claim_exit() {
        STDERR.get().inspect(|stderr| print_reason(stderr, EXITED));
        // SAFETY: the handle of the current process is always valid.
        unsafe { TerminateProcess(GetCurrentProcess(), Verdict::Invalid.exit_code().into()) };
    }
}
