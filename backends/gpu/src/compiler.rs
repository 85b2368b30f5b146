//! NVRTC and hiprtc, whose functions differ only in their prefix.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use septum_core::Result;
use septum_rtc::{Job, compile_error, with_timeout};

use crate::library::{LibraryError, VendorLibrary};

type Program = *mut c_void;
type RtcResult = c_int;
const SUCCESS: RtcResult = 0;

type CreateProgramFn = unsafe extern "C" fn(
    program: *mut Program,
    source: *const c_char,
    name: *const c_char,
    header_count: c_int,
    headers: *const c_void,
    include_names: *const c_void,
) -> RtcResult;
type CompileProgramFn =
    unsafe extern "C" fn(Program, flag_count: c_int, flags: *const *const c_char) -> RtcResult;
type DestroyProgramFn = unsafe extern "C" fn(*mut Program) -> RtcResult;

/// A vendor's run-time compiler.
#[derive(Debug, Clone)]
pub struct Compiler {
    create_program: CreateProgramFn,
    compile_program: CompileProgramFn,
    destroy_program: DestroyProgramFn,
    log: Output,
    /// The forms of code, of which the first that is not empty counts.
    code_forms: Vec<Output>,
}

/// The two functions that fetch one output of a program.
#[derive(Debug, Clone, Copy)]
struct Output {
    get_size: unsafe extern "C" fn(Program, size_bytes: *mut usize) -> RtcResult,
    get_bytes: unsafe extern "C" fn(Program, bytes: *mut u8) -> RtcResult,
}

impl Compiler {
    /// Looks up the functions whose names start with `prefix`. `code_forms` are the outputs to try
    /// in turn, such as `CUBIN` for `nvrtcGetCUBIN`.
    ///
    /// # Safety
    ///
    /// Those functions have the types of `nvrtc.h`.
    pub unsafe fn load(
        library: &VendorLibrary,
        prefix: &str,
        code_forms: &[&str],
    ) -> Result<Self, LibraryError> {
        // SAFETY: the caller's duty.
        unsafe {
            let output = |name: &&str| {
                Ok(Output {
                    get_size: library.function(&format!("{prefix}Get{name}Size"))?,
                    get_bytes: library.function(&format!("{prefix}Get{name}"))?,
                })
            };
            Ok(Self {
                create_program: library.function(&format!("{prefix}CreateProgram"))?,
                compile_program: library.function(&format!("{prefix}CompileProgram"))?,
                destroy_program: library.function(&format!("{prefix}DestroyProgram"))?,
                log: output(&"ProgramLog")?,
                code_forms: code_forms.iter().map(output).collect::<Result<_, _>>()?,
            })
        }
    }

    /// Compiles a job under its time limit, with the flag that names the architecture.
    pub fn compile(&self, job: &Job<'_>, arch_flag: String) -> Result<Vec<u8>> {
        let to_c_string = |string: &str| {
            CString::new(string)
                .map_err(|_| compile_error(job.name, "a NUL byte is in its text or its flags"))
        };
        let flags = job.flags.iter().chain([&arch_flag]);
        let request = Request {
            name: to_c_string(job.name)?,
            text: to_c_string(job.text)?,
            flags: flags.map(|flag| to_c_string(flag)).collect::<Result<_>>()?,
        };

        let compiler = self.clone();
        let name = job.name.to_owned();
        with_timeout(job, move || {
            let code = compiler.run(&request);
            code.map_err(|log| compile_error(&name, &log))
        })
    }

    /// Gives the code, or else what the compiler has to say.
    fn run(&self, request: &Request) -> Result<Vec<u8>, String> {
        let Request { name, text, flags } = request;
        let flags: Vec<*const c_char> = flags.iter().map(|flag| flag.as_ptr()).collect();

        let mut program = null_mut();
        // SAFETY: the strings outlive the program, which is not used after it is destroyed.
        unsafe {
            let created = (self.create_program)(
                &mut program,
                text.as_ptr(),
                name.as_ptr(),
                0,
                null(),
                null(),
            );
            if created != SUCCESS {
                return Err("the compiler cannot create a program".to_owned());
            }

            let compiled = (self.compile_program)(program, flags.len() as c_int, flags.as_ptr());
            let code = if compiled == SUCCESS {
                let mut forms = self.code_forms.iter().map(|form| form.read(program));
                forms.find(|code| !code.is_empty())
            } else {
                None
            };
            let outcome = code.ok_or_else(|| {
                let log = self.log.read(program);
                String::from_utf8_lossy(&log).into_owned()
            });
            (self.destroy_program)(&mut program);
            outcome
        }
    }
}

/// A job as the compiler takes it.
struct Request {
    name: CString,
    text: CString,
    flags: Vec<CString>,
}

impl Output {
    /// # Safety
    ///
    /// The program is alive, and of the library that these functions are from.
    unsafe fn read(self, program: Program) -> Vec<u8> {
        let mut size_bytes = 0;
        // SAFETY: the program is alive, and `size_bytes` is valid for a write.
        unsafe { (self.get_size)(program, &mut size_bytes) };

        let mut bytes = vec![0; size_bytes];
        if size_bytes > 0 {
            // SAFETY: the buffer has the size that the compiler asked for.
            unsafe { (self.get_bytes)(program, bytes.as_mut_ptr()) };
        }
        bytes
    }
}
