//! Fetches ONNX Runtime, and loads it once a process.

use std::{
    env::{
        self,
        consts::{ARCH, OS},
    },
    fs, io,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
};

use forge_harness_core::lock;
use ort::environment::Environment;

use crate::{
    Error, Result,
    files::{Checksum, cache_dir, is_offline, lock_for_writing, variable},
};

/// The runtime at `ORT_DYLIB_PATH`, else the pinned one. This blocks.
pub(crate) fn environment() -> Result<Environment> {
    static LOADED: Mutex<Option<Environment>> = Mutex::new(None);
    let mut loaded = lock(&LOADED);
    if let Some(environment) = &*loaded {
        return Ok(environment.clone());
    }
    if users_library().is_some() {
        disable_telemetry();
    }
    let environment = ort::init_from(library()?)
        .map_err(|error| Error::Runtime(error.to_string()))?
        .with_name("forge-harness")
        .with_telemetry(false)
        .build()
        .map_err(|error| Error::Runtime(error.to_string()))?;
    Ok(loaded.insert(environment).clone())
}

/// Where the runtime's library is, after fetching it if need be. This blocks.
pub(crate) fn library() -> Result<PathBuf> {
    users_library().map_or_else(pinned_library, Ok)
}

fn users_library() -> Option<PathBuf> {
    let library = PathBuf::from(variable("ORT_DYLIB_PATH")?);
    // ort would look for a relative path beside the executable. A bare name that is no file here
    // is left to the system's search.
    Some(path::absolute(&library).ok().filter(|file| file.exists()).unwrap_or(library))
}

/// From 1.29 on, Microsoft's builds upload telemetry unless this variable is set when they load.
/// The pinned version uploads nothing, so only a user's own library needs this.
#[expect(unsafe_code, reason = "the runtime takes this setting in no other way")]
fn disable_telemetry() {
    if env::var_os("ORT_DISABLE_TELEMETRY").is_none() {
        // SAFETY: std locks the environment against all Rust code. What remains is C code that
        // reads it at this very moment, which users rule out by setting the variable themselves.
        unsafe { env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    }
}

/// The last version without a telemetry uploader.
const VERSION: &str = "1.28.0";

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// Microsoft's Python wheel of the runtime. pip does the download, so the user's index, proxy and
/// certificates apply. No Python code of the wheel is run, and only the library is kept.
struct Wheel {
    platform: &'static str,
    library: &'static str,
    /// The library's checksum.
    sha256: &'static str,
}

impl Wheel {
    fn for_this_machine() -> Option<Self> {
        let (platform, library, sha256) = match (OS, ARCH) {
            _ if cfg!(target_env = "musl") => return None,
            ("linux", "x86_64") => (
                "manylinux_2_28_x86_64",
                "libonnxruntime.so.1.28.0",
                "aa4079d18f4ea7a5f3a94d80cd4bbe0f2740436626622d64d793803a20381083",
            ),
            ("linux", "aarch64") => (
                "manylinux_2_28_aarch64",
                "libonnxruntime.so.1.28.0",
                "23a37c2994bc273e1d59a4f49af6cba5bf1cfbc29f04907ec27df375aba50a7d",
            ),
            ("macos", "aarch64") => (
                "macosx_14_0_arm64",
                "libonnxruntime.1.28.0.dylib",
                "cadd9517e089d197e5d381bc31813875eb8addce8712bac501645fea8008800c",
            ),
            ("windows", "x86_64") => (
                "win_amd64",
                "onnxruntime.dll",
                "3d6bd02dc137b9a1dfdac045a52b147ffb920bb06ab812b08fc8e14279859855",
            ),
            ("windows", "aarch64") => (
                "win_arm64",
                "onnxruntime.dll",
                "e651433cfe465292e80abf7b9624c181a749cd4f34e1770e34f18fa0196bba3e",
            ),
            _ => return None,
        };
        Some(Self { platform, library, sha256 })
    }

    /// Makes pip unpack the wheel in `folder`, and returns the library's path.
    fn unpack(&self, folder: &Path) -> Result<PathBuf> {
        let output = Command::new(PYTHON)
            // `python -m` would prefer a `pip.py` in the user's working folder.
            .current_dir(folder)
            .stdin(Stdio::null())
            .args(["-m", "pip"])
            .args(["install", "--quiet", "--no-input", "--no-deps", "--no-compile", "--no-user"])
            .args(["--disable-pip-version-check", "--only-binary=:all:", "--target=wheel"])
            .args(["--implementation=cp", "--python-version=3.12", "--platform", self.platform])
            .arg(format!("onnxruntime=={VERSION}"))
            .output()
            .map_err(|error| {
                Error::Runtime(match error.kind() {
                    io::ErrorKind::NotFound => {
                        format!("it is fetched with {PYTHON} -m pip, which is not on PATH")
                    }
                    _ => format!("pip did not start ({error})"),
                })
            })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let last = said.trim().lines().last().unwrap_or_default();
            return Err(Error::Runtime(format!("pip could not fetch it: {last:?}")));
        }
        Ok(folder.join("wheel/onnxruntime/capi").join(self.library))
    }
}

/// The pinned library in the cache, which is fetched unless it is there and intact.
fn pinned_library() -> Result<PathBuf> {
    let wheel = Wheel::for_this_machine().ok_or_else(|| {
        Error::Runtime(format!("version {VERSION} has no wheel for this kind of {ARCH} {OS}"))
    })?;
    let folder = cache_dir()?.join(format!("onnxruntime-{VERSION}-{}", wheel.platform));
    let path = folder.join(wheel.library);
    let pinned = Checksum::Sha256(wheel.sha256.into());
    if pinned.matches(&path) {
        return Ok(path);
    }
    if is_offline() {
        let why = format!("HF_HUB_OFFLINE is set, and {} is absent or damaged", path.display());
        return Err(Error::Runtime(why));
    }
    let _lock = lock_for_writing(&path)?;
    if !pinned.matches(&path) {
        let scratch = tempfile::tempdir_in(&folder).map_err(|error| Error::file(&folder, error))?;
        let unpacked = wheel.unpack(scratch.path())?;
        if !pinned.matches(&unpacked) {
            let why = format!("pip's download is damaged, as its checksum is not {pinned}");
            return Err(Error::Runtime(why));
        }
        fs::rename(unpacked, &path).map_err(|error| Error::file(&path, error))?;
    }
    Ok(path)
}
