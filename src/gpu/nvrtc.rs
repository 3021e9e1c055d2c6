//! NVIDIA's run-time compiler. cudarc's binding is not used: it does not find `libnvrtc.so.13`, and
//! it produces only PTX, which a driver older than the compiler refuses. This one produces a CUBIN.

use std::ffi::{CString, c_char, c_int, c_void};
use std::iter::once;
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::{Library, Symbol};

use super::{Device, nvrtc_search};
use crate::support::environment::variable;
use crate::support::error::{Context, Error, Result};

/// Fused multiply-add is off, because it rounds differently and results must match the CPU's exactly.
const OPTIONS: [&str; 2] = ["--std=c++17", "--fmad=false"];

type Program = *mut c_void;
type Strings = *const *const c_char;
type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
type GetNumbers = unsafe extern "C" fn(*mut c_int) -> c_int;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// CUDA source code. It cannot include headers, because NVRTC has none.
pub struct Kernel {
    /// The file name that compiler messages show.
    pub name: &'static str,
    pub source: String,
}

pub struct Nvrtc {
    library: Library,
    /// NVRTC loads this library by name, and pip's NVRTC finds it only if it is loaded already.
    _builtins: Option<Library>,
    major: u32,
    /// What it compiles for, such as 90 for `sm_90`, in ascending order.
    architectures: Vec<u32>,
    /// Such as "13.0".
    pub version: String,
}

impl Nvrtc {
    /// The NVRTC that suits this machine's GPU and driver. Without a GPU, any will do.
    pub fn find() -> Result<Self> {
        Self::for_device(Device::find().ok().as_ref())
    }

    /// The first that compiles for `device` itself, or else one whose PTX the driver can translate.
    pub fn for_device(device: Option<&Device>) -> Result<Self> {
        let installed: Box<dyn Iterator<Item = Self>> = match variable("PODIUM_NVRTC") {
            Some(path) => Box::new(once(
                Self::open(Path::new(&path)).cannot("use PODIUM_NVRTC")?,
            )),
            None => Box::new(nvrtc_search::candidates().filter_map(|path| Self::open(&path).ok())),
        };
        let (mut older_than_card, mut first_misfit) = (None, None);
        for nvrtc in installed {
            let Some(device) = device else {
                return Ok(nvrtc);
            };
            if let Some(cause) = nvrtc.misfit(device) {
                first_misfit.get_or_insert(cause);
            } else if nvrtc.architectures.contains(&device.architecture) {
                return Ok(nvrtc);
            } else {
                older_than_card.get_or_insert(nvrtc);
            }
        }
        older_than_card.ok_or_else(|| {
            Error::failure(first_misfit.as_deref().unwrap_or(
                "NVRTC was not found; install the CUDA toolkit or set PODIUM_NVRTC to libnvrtc.so",
            ))
        })
    }

    /// Why nothing that it compiles can run on `device`.
    fn misfit(&self, device: &Device) -> Option<String> {
        let (version, card) = (&self.version, device.architecture);
        match device.newest_cuda {
            Some(newest) if newest < self.major => Some(format!(
                "NVRTC {version} needs a newer driver; install the toolkit of CUDA {newest}, or update the driver"
            )),
            _ if self.architectures.iter().all(|&known| known > card) => Some(format!(
                "NVRTC {version} no longer compiles for this GPU (sm_{card}); install an older CUDA toolkit"
            )),
            _ => None,
        }
    }

    fn open(path: &Path) -> Result<Self, String> {
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the library has NVRTC's file name, or the user named it in PODIUM_NVRTC. The types
        // are the signatures that nvrtc.h gives, and the list has the length asked for.
        let mut load = || unsafe {
            let library = Library::new(path.as_os_str())?;
            library.get::<Version>("nvrtcVersion")?(&mut major, &mut minor);
            library.get::<GetNumbers>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<GetNumbers>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            let real = path
                .canonicalize()
                .ok()
                .filter(|_| path.parent() != Some(Path::new("")));
            let builtins = format!("libnvrtc-builtins.so.{major}.{minor}");
            Ok(Self {
                library,
                _builtins: real.and_then(|real| Library::new(real.with_file_name(builtins)).ok()),
                major: major as u32,
                architectures: architectures.into_iter().map(c_int::unsigned_abs).collect(),
                version: format!("{major}.{minor}"),
            })
        };
        load().map_err(|_: libloading::Error| format!("{} is not a usable NVRTC", path.display()))
    }

    /// The compiler's version and options, for a cache key.
    pub fn identity(&self) -> String {
        format!("{} {OPTIONS:?}", self.version)
    }

    /// Compiles to a CUBIN for `sm_<architecture>`.
    pub fn compile(&self, kernel: &Kernel, architecture: u32) -> Result<Vec<u8>> {
        self.compile_to("CUBIN", &format!("sm_{architecture}"), kernel)
    }

    /// Like `compile`, but for a card that is newer than this NVRTC it makes PTX, which the driver
    /// translates.
    pub(super) fn compile_for_driver(&self, kernel: &Kernel, architecture: u32) -> Result<Vec<u8>> {
        match self
            .architectures
            .iter()
            .rfind(|&&known| known <= architecture)
        {
            Some(&older) if older < architecture => {
                self.compile_to("PTX", &format!("compute_{older}"), kernel)
            }
            _ => self.compile(kernel, architecture),
        }
    }

    fn compile_to(&self, format: &str, target: &str, kernel: &Kernel) -> Result<Vec<u8>> {
        let text = |text: &str| CString::new(text).cannot("pass text to NVRTC");
        let (source, name) = (text(&kernel.source)?, text(kernel.name)?);
        let choice = format!("--gpu-architecture={target}");
        let options = OPTIONS.into_iter().chain([choice.as_str()]).map(text);
        let options = options.collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the types are the signatures in nvrtc.h, the strings outlive the calls, and
        // `program` is used only between its creation and its destruction.
        unsafe {
            let create = self.symbol::<Create>("nvrtcCreateProgram")?;
            let compile = self.symbol::<Compile>("nvrtcCompileProgram")?;
            let destroy = self.symbol::<Destroy>("nvrtcDestroyProgram")?;
            if create(
                &mut program,
                source.as_ptr(),
                name.as_ptr(),
                0,
                null(),
                null(),
            ) != 0
            {
                return Err(Error::failure("NVRTC could not create a program"));
            }
            let compiled = compile(program, pointers.len() as c_int, pointers.as_ptr()) == 0;
            let output = self.fetch(program, if compiled { format } else { "ProgramLog" });
            destroy(&mut program);
            if compiled {
                return output;
            }
            Err(Error::failure(format_args!(
                "NVRTC {} cannot compile {} for {target}:\n{}",
                self.version,
                kernel.name,
                String::from_utf8_lossy(&output?).trim_end_matches(['\0', '\n'])
            )))
        }
    }

    /// # Safety
    /// `program` must be alive.
    unsafe fn fetch(&self, program: Program, output: &str) -> Result<Vec<u8>> {
        // SAFETY: all pairs of getters have these signatures, and the buffer has the size asked for.
        unsafe {
            let mut size = 0;
            let sized =
                self.symbol::<GetSize>(&format!("nvrtcGet{output}Size"))?(program, &mut size);
            let mut bytes = vec![0; size];
            let get = self.symbol::<GetBytes>(&format!("nvrtcGet{output}"))?;
            if sized != 0 || get(program, bytes.as_mut_ptr()) != 0 {
                return Err(Error::failure(format_args!("NVRTC gave no {output}")));
            }
            Ok(bytes)
        }
    }

    /// # Safety
    /// `T` must be the function's signature.
    unsafe fn symbol<T>(&self, name: &str) -> Result<Symbol<'_, T>> {
        // SAFETY: the caller guarantees that `T` is the function's signature.
        unsafe { self.library.get(name) }.cannot(format_args!("find {name} in NVRTC"))
    }
}
