//! NVIDIA's run-time compiler. cudarc's binding is not used: it does not find `libnvrtc.so.13`, and
//! it produces only PTX, which a driver older than the compiler refuses. This one produces a CUBIN.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::{Library, Symbol};

use crate::support::environment::variable;
use crate::support::error::{Context, Error, Result};

const LIBRARY_NAMES: [&str; 3] = ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"];
/// Fused multiply-add is off, because it rounds differently and results must match the CPU's exactly.
const OPTIONS: [&str; 2] = ["--std=c++17", "--fmad=false"];

type Program = *mut c_void;
type Strings = *const *const c_char;
type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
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
    /// Such as "13.0".
    pub version: String,
}

impl Nvrtc {
    pub fn find() -> Result<Self> {
        if let Some(chosen) = variable("PODIUM_NVRTC") {
            return Self::open(Path::new(&chosen)).cannot("use PODIUM_NVRTC");
        }
        let mut candidates = search_folders()
            .into_iter()
            .flat_map(|folder| LIBRARY_NAMES.map(|name| folder.join(name)));
        candidates
            .find_map(|path| Self::open(&path).ok())
            .ok_or_else(|| {
                Error::failure(
                    "NVRTC was not found; install the CUDA toolkit or set PODIUM_NVRTC to libnvrtc.so",
                )
            })
    }

    fn open(path: &Path) -> Result<Self, String> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the library has NVRTC's file name, or the user named it in PODIUM_NVRTC.
        // `Version` is the signature that nvrtc.h gives.
        let opened = unsafe {
            Library::new(path.as_os_str()).and_then(|library| {
                library.get::<Version>("nvrtcVersion")?(&mut major, &mut minor);
                Ok(library)
            })
        };
        Ok(Self {
            library: opened.map_err(|_| format!("{} is not a usable NVRTC", path.display()))?,
            version: format!("{major}.{minor}"),
        })
    }

    /// The compiler's version and options, for a cache key.
    pub fn identity(&self) -> String {
        format!("{} {OPTIONS:?}", self.version)
    }

    /// Compiles to a CUBIN for `sm_<architecture>`.
    pub fn compile(&self, kernel: &Kernel, architecture: u32) -> Result<Vec<u8>> {
        let text = |text: &str| CString::new(text).cannot("pass text to NVRTC");
        let (source, name) = (text(&kernel.source)?, text(kernel.name)?);
        let target = format!("--gpu-architecture=sm_{architecture}");
        let options = OPTIONS.into_iter().chain([target.as_str()]).map(text);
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
            let output = self.fetch(program, if compiled { "CUBIN" } else { "ProgramLog" });
            destroy(&mut program);
            if compiled {
                return output;
            }
            Err(Error::failure(format_args!(
                "NVRTC {} cannot compile {} for sm_{architecture}:\n{}",
                self.version,
                kernel.name,
                String::from_utf8_lossy(&output?).trim_end_matches(['\0', '\n'])
            )))
        }
    }

    /// # Safety
    /// `program` must be alive.
    unsafe fn fetch(&self, program: Program, output: &str) -> Result<Vec<u8>> {
        // SAFETY: both pairs of getters have these signatures, and the buffer has the size asked for.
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

/// Where to look for NVRTC, in order: toolkits named by environment variables, toolkits whose nvcc
/// is on the PATH, the dynamic loader's search path (the empty folder), and the default location.
fn search_folders() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let compilers = which::which_all_global("nvcc").into_iter().flatten();
    let beside_nvcc = compilers.map(|nvcc| nvcc.with_file_name(".."));
    named
        .chain(beside_nvcc)
        .filter(|root| root.is_absolute())
        .flat_map(|root| [root.join("lib64"), root.join("lib")])
        .chain([PathBuf::new(), PathBuf::from("/usr/local/cuda/lib64")])
        .collect()
}
