//! Hooks `exit` and the signals of a crash. Almost nothing is safe in a signal handler, so the
//! dying thread only wakes a reporting thread, and waits.

use std::{
    ffi::c_int,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    mem,
    os::fd::AsFd,
    process, ptr,
    sync::OnceLock,
    thread,
    time::Duration,
};

use forge_harness_gate::Verdict;

use super::{EXITED, claim_exit, describe_in_flight, print_reason, this_thread};
use crate::capture;

const CRASHES: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL, libc::SIGFPE];
/// Stands for a call of `exit` where a signal number is expected.
const NO_SIGNAL: c_int = 0;
/// The report may never come, because the dying thread may hold the allocator's lock.
const REPORT_TIMEOUT: Duration = Duration::from_secs(10);

/// What the handlers need, made in advance because they can't allocate.
struct HandlerState {
    /// A forked child inherits the handlers, which have to ignore its exit.
    process: u32,
    wake: PipeWriter,
    stderr: File,
}

static HANDLER_STATE: OnceLock<HandlerState> = OnceLock::new();

pub fn install(report: impl FnOnce(String, &str) -> String + Send + 'static) -> io::Result<()> {
    let (woken, wake) = io::pipe()?;
    let stderr = io::stderr().as_fd().try_clone_to_owned()?.into();
    let state = HANDLER_STATE.get_or_init(|| HandlerState { process: process::id(), wake, stderr });
    thread::Builder::new().name("forge-guard".into()).spawn(move || {
        let Ok((signal, thread)) = wait_for_end(woken) else { return };
        let why = format!("{}{}", cause(signal), describe_in_flight(thread));
        let _ = (&state.stderr).write_all(report(why, &capture::captured()).as_bytes());
        exit_at_once()
    })?;
    // SAFETY: all zeroes are a `sigaction` with an empty mask. The handlers live as long as the
    // process, can't unwind, and make only calls that are safe in a signal handler.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as libc::sighandler_t;
        // Use the signal stack that std gives each thread, since its own may have overflowed.
        action.sa_flags = libc::SA_ONSTACK;
        for signal in CRASHES {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
        libc::atexit(on_exit);
    }
    Ok(())
}

fn cause(signal: c_int) -> &'static str {
    match signal {
        NO_SIGNAL => EXITED,
        libc::SIGSEGV | libc::SIGBUS => "the process crashed on a stack overflow or a bad address",
        libc::SIGABRT => "the process aborted",
        _ => "the process crashed on a bad instruction",
    }
}

fn wait_for_end(mut woken: PipeReader) -> io::Result<(c_int, usize)> {
    let mut message = [[0; size_of::<usize>()]; 2];
    woken.read_exact(message.as_flattened_mut())?;
    let [signal, thread] = message.map(usize::from_ne_bytes);
    Ok((signal as c_int, thread))
}

/// Ends the process, unless the guard is off or this is a forked child.
fn handle_end(signal: c_int) {
    let ours = HANDLER_STATE.get().filter(|state| state.process == process::id());
    let Some(HandlerState { wake, stderr, .. }) = ours.filter(|_| claim_exit()) else { return };
    let message = [signal as usize, this_thread()].map(usize::to_ne_bytes);
    let _ = { wake }.write_all(message.as_flattened());
    thread::sleep(REPORT_TIMEOUT);
    print_reason(stderr, cause(signal));
    exit_at_once()
}

extern "C" fn on_exit() {
    handle_end(NO_SIGNAL);
}

extern "C" fn on_signal(signal: c_int) {
    handle_end(signal);
    // SAFETY: both may be called from a signal handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn exit_at_once() -> ! {
    // SAFETY: unlike `exit`, `_exit` may be called from an exit handler or a signal handler.
    unsafe { libc::_exit(Verdict::Invalid.exit_code().into()) }
}
