//! A signal handler may do next to nothing, so the dying thread only wakes a healthy one, and waits.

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

use super::{EXITED, say_briefly, start_dying};
use crate::{libtest::console, run::in_flight};

const CRASHES: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL, libc::SIGFPE];
/// Stands for an exit where a signal's number is expected.
const NO_SIGNAL: c_int = 0;
/// The report may never come, as the dying thread can hold a lock of the allocator.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a handler needs, made beforehand.
struct Prepared {
    /// A forked child inherits the handlers, and its end is its own affair.
    process: u32,
    wake: PipeWriter,
    stderr: File,
}

static PREPARED: OnceLock<Prepared> = OnceLock::new();

pub fn install(last_words: impl FnOnce(String, &str) -> String + Send + 'static) -> io::Result<()> {
    let (woken, wake) = io::pipe()?;
    let stderr = io::stderr().as_fd().try_clone_to_owned()?.into();
    let prepared = PREPARED.get_or_init(|| Prepared { process: process::id(), wake, stderr });
    thread::Builder::new().name("forge-guard".into()).spawn(move || {
        let Ok((signal, thread)) = wait_for_end(woken) else { return };
        let why = format!("{}{}", cause(signal), in_flight::describe(thread));
        let _ = (&prepared.stderr).write_all(last_words(why, &console::captured()).as_bytes());
        exit_invalid()
    })?;
    // SAFETY: all zeroes are a `sigaction` with an empty mask. The handlers live as long as the
    // process, can't unwind, and make only calls that are safe in a signal handler.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as libc::sighandler_t;
        // std gives each thread a second stack, for when its own is full.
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

/// Returns only if the guard is not responsible.
fn die(signal: c_int) {
    let ours = PREPARED.get().filter(|prepared| prepared.process == process::id());
    let Some(Prepared { wake, stderr, .. }) = ours.filter(|_| start_dying()) else { return };
    let message = [signal as usize, in_flight::this_thread()].map(usize::to_ne_bytes);
    let _ = { wake }.write_all(message.as_flattened());
    thread::sleep(PATIENCE);
    say_briefly(stderr, cause(signal));
    exit_invalid()
}

extern "C" fn on_exit() {
    die(NO_SIGNAL);
}

extern "C" fn on_signal(signal: c_int) {
    die(signal);
    // SAFETY: both may be called from a signal handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn exit_invalid() -> ! {
    // SAFETY: unlike `exit`, `_exit` may be called from an exit handler or a signal handler.
    unsafe { libc::_exit(Verdict::Invalid.exit_code().into()) }
}
