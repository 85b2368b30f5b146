//! The system's C compiler. It is started without a shell, in a private folder, under a time limit.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use septum_core::backend::{BlockStack, KernelLimits};
use septum_core::lang::{
    EXACT_C_FLAGS, Isa, Target, inexact_macro, language_flags, split_macro_flags,
};
use septum_core::options::Rtc;
use septum_core::{Error, Result};
use septum_rtc::{Job, Maths, Toolchain, compile_error, digest};

use crate::error::CompilerError;
use crate::processor;
use crate::stack::VARIABLES_BYTES;
use crate::subprocess::{ProcessGroup, TempFolder};

/// How much of the compiler's messages is read.
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
/// How much of the digest of the processor's features goes into the name of an architecture.
const FEATURE_DIGEST_CHARS: usize = 16;

const SHARED_LIBRARY_FLAGS: &[&str] = &["-shared", "-fPIC", "-fvisibility=hidden"];
const FAST_MATHS_FLAGS: &[&str] = &[
    "-ffast-math",
    "-fno-finite-math-only",
    "-ffp-contract=fast",
    "-DSEPTUM_FAST_MATH",
];
/// A loop's body in lanes has so many instructions that gcc would leave even loops over a small
/// matrix rolled, and the matrix in memory. clang unrolls them as it is.
const GCC_FLAGS: &[&str] = &["--param=max-completely-peeled-insns=1000"];
const DEBUG_FLAGS: &[&str] = &["-g", "-Og"];

pub(crate) struct SystemCompiler {
    /// The words of `rtc.compiler`: the program, and then its first arguments. It is not empty.
    command: Vec<String>,
    /// `rtc.flags`
    flags: Vec<String>,
    /// `rtc.debug_info`
    has_debug_info: bool,
    isa: Isa,
    timeout: Option<Duration>,
    identity: OnceLock<Result<Identity>>,
}

/// Which compiler a command starts.
struct Identity {
    /// What the cache's key has of it, which covers `own_flags`.
    description: String,
    /// The flags that only this kind of compiler gets. They are not among [`Toolchain::flags`],
    /// by which a machine that has no compiler finds stored code.
    own_flags: &'static [&'static str],
}

impl Identity {
    /// Predefined macros name a compiler's true version behind any wrapper and the features that
    /// the flags enable, and they do not depend on the locale.
    fn from_macros(command: &str, macros: &str) -> Self {
        let mut lines: Vec<&str> = macros.lines().collect();
        lines.sort_unstable();
        let value_of = |name: &str| {
            let start = format!("#define {name} ");
            lines.iter().find_map(|line| line.strip_prefix(&start))
        };

        let version = value_of("__VERSION__").unwrap_or("unknown");
        let is_gcc = value_of("__GNUC__").is_some() && value_of("__clang__").is_none();
        let own_flags = if is_gcc { GCC_FLAGS } else { &[] };
        let digest = digest(lines.iter().chain(own_flags));
        Self {
            description: format!("{command} {version} {digest}"),
            own_flags,
        }
    }
}

/// How a compiler that ran to its end did.
enum Exit {
    Success,
    Failure { output: String },
}

impl SystemCompiler {
    pub fn new(options: &Rtc) -> Result<Self> {
        Ok(Self {
            command: parse_command(&options.compiler)?,
            flags: options.flags.clone(),
            has_debug_info: options.debug_info,
            isa: processor::parse_arch(&options.arch)?,
            timeout: options.timeout.duration(),
            identity: OnceLock::new(),
        })
    }

    fn command_line(&self) -> String {
        self.command.join(" ")
    }

    /// Runs the compiler, with its messages and temporary files in `folder`.
    fn run(&self, folder: &Path, arguments: &[&str], source_name: &str) -> Result<Exit> {
        let log_path = folder.join("output.txt");
        let write_error = |source| Error::io("write to", folder, source);
        let log = File::create(&log_path).map_err(write_error)?;

        let program = &self.command[0];
        let mut command = Command::new(program);
        command
            .args(&self.command[1..])
            .args(self.isa.c_flags())
            .args(arguments)
            .env("TMPDIR", folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone().map_err(write_error)?)
            .stderr(log);
        tracing::debug!("running {command:?}");

        let child =
            ProcessGroup::spawn(&mut command).map_err(|source| CompilerError::CannotStart {
                program: program.clone(),
                source,
            })?;
        let status = child
            .wait(self.timeout)
            .map_err(|source| Error::io("wait for", Path::new(program), source))?
            .ok_or_else(|| CompilerError::TimedOut {
                name: source_name.to_owned(),
                limit: self.timeout.unwrap_or_default(),
            })?;

        if status.success() {
            return Ok(Exit::Success);
        }
        Ok(Exit::Failure {
            output: failure_output(&log_path, status),
        })
    }

    /// The macros that the compiler predefines under `flags`, one `#define` a line.
    fn predefined_macros(&self, flags: &[&str]) -> Result<String> {
        const SOURCE_NAME: &str = "an empty file";

        let folder = TempFolder::new()?;
        let macros_path = path_argument(folder.path(), "macros.h");
        let mut arguments = flags.to_vec();
        arguments.extend(["-E", "-dM", "-x", "c", "/dev/null", "-o", &macros_path]);

        let error = match self.run(folder.path(), &arguments, SOURCE_NAME) {
            Ok(Exit::Success) => {
                let macros = fs::read(&macros_path).unwrap_or_default();
                return Ok(String::from_utf8_lossy(&macros).into_owned());
            }
            Ok(Exit::Failure { output }) => Error::from(CompilerError::Broken {
                command: self.command_line(),
                source: compile_error(SOURCE_NAME, &output),
            }),
            Err(error) => error,
        };
        folder
            .check_space()
            .map_err(|source| CompilerError::NoSpaceToRun { source })?;
        Err(error)
    }

    /// Refuses a compiler whose fast maths our flags do not turn off, such as a wrapper that puts
    /// its own flags last.
    fn check_exact(&self) -> Result<()> {
        let macros = self.predefined_macros(EXACT_C_FLAGS)?;
        let Some(definition) = inexact_macro(&macros) else {
            return Ok(());
        };
        let error = CompilerError::Inexact {
            command: self.command_line(),
            definition: definition.to_string(),
        };
        Err(error.into())
    }

    /// Compiles in `folder`, and returns the bytes of the shared library.
    fn compile_in(&self, folder: &Path, job: &Job<'_>) -> Result<Vec<u8>> {
        let source_path = path_argument(folder, if job.is_cpp { "unit.cpp" } else { "unit.c" });
        let library_path = path_argument(folder, "unit.so");
        fs::write(&source_path, job.text)
            .map_err(|source| Error::io("write to", folder, source))?;

        let mut arguments = SHARED_LIBRARY_FLAGS.to_vec();
        arguments.extend(language_flags(job.is_cpp));
        arguments.extend(self.identified()?.own_flags);
        arguments.extend(job.flags.iter().map(String::as_str));
        arguments.extend([&source_path, "-o", &library_path, "-lm"]);
        if let Exit::Failure { output } = self.run(folder, &arguments, job.name)? {
            return Err(compile_error(job.name, &output));
        }

        let library = fs::read(&library_path).map_err(|source| CompilerError::NoOutput {
            name: job.name.to_owned(),
            source,
        })?;
        Ok(library)
    }

    /// The first call runs the compiler.
    fn identified(&self) -> Result<&Identity> {
        let identity = self.identity.get_or_init(|| self.identify());
        identity.as_ref().map_err(Clone::clone)
    }

    fn identify(&self) -> Result<Identity> {
        let flags = split_macro_flags(&self.flags).others;
        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        let macros = self.predefined_macros(&flags)?;
        if inexact_macro(&macros).is_some() {
            self.check_exact()?;
        }
        Ok(Identity::from_macros(&self.command_line(), &macros))
    }

    /// Whether a flag such as `-march=native` ties the code to this model of processor.
    fn targets_this_processor(&self) -> bool {
        let mut words = self.flags.iter().chain(&self.command);
        words.any(|word| word.ends_with("=native"))
    }
}

impl Toolchain for SystemCompiler {
    fn target(&self) -> Target {
        Target::Cpu
    }

    fn isa(&self) -> Isa {
        self.isa
    }

    fn limits(&self) -> KernelLimits {
        let mut limits = KernelLimits::default();
        limits.stack = Some(BlockStack::Phases {
            size_bytes: VARIABLES_BYTES,
        });
        limits
    }

    fn arch(&self) -> String {
        let arch = arch_name(self.isa);
        if !self.targets_this_processor() {
            return arch;
        }
        let features = digest([processor::features().unwrap_or_default()]);
        format!("{arch}-native-{}", &features[..FEATURE_DIGEST_CHARS])
    }

    fn suitability(&self, arch: &str) -> Option<u32> {
        if arch == self.arch() {
            return Some(u32::MAX);
        }
        // Code for an older instruction set runs too. The newer it is, the better.
        let rank = Isa::ALL
            .iter()
            .filter(|&&isa| isa <= self.isa)
            .position(|&isa| arch_name(isa) == arch)?;
        Some(rank as u32)
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        let mut flags = EXACT_C_FLAGS.to_vec();
        if maths == Maths::Fast {
            flags.extend(FAST_MATHS_FLAGS);
        }
        if self.has_debug_info {
            flags.extend(DEBUG_FLAGS);
        }
        flags.extend(self.flags.iter().map(String::as_str));
        Ok(flags.into_iter().map(str::to_owned).collect())
    }

    fn identity(&self) -> Result<String> {
        Ok(self.identified()?.description.clone())
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        if let Some(kept_folder) = job.keep_in {
            return self.compile_in(kept_folder, job);
        }
        let folder = TempFolder::new()?;
        self.compile_in(folder.path(), job)
            .map_err(|source| match folder.check_space() {
                Ok(()) => source,
                Err(full) => CompilerError::NoSpaceToCompile { full, source }.into(),
            })
    }
}

/// Splits `rtc.compiler` into words, as a shell would.
fn parse_command(setting: &str) -> Result<Vec<String>, CompilerError> {
    // A path with spaces in it needs no quotes if it is the whole setting.
    if Path::new(setting).is_file() {
        return Ok(vec![setting.to_owned()]);
    }
    match shlex::split(setting) {
        Some(words) if !words.is_empty() => Ok(words),
        _ => Err(CompilerError::InvalidSetting {
            setting: setting.to_owned(),
        }),
    }
}

/// What a failed compiler printed, or else its exit status.
fn failure_output(log_path: &Path, status: ExitStatus) -> String {
    let mut output = Vec::new();
    if let Ok(log) = File::open(log_path) {
        // After a read error, the part that was read is still worth showing.
        let _ = log.take(MAX_OUTPUT_BYTES).read_to_end(&mut output);
    }
    if output.is_empty() {
        return format!("the compiler ended with {status}");
    }
    String::from_utf8_lossy(&output).into_owned()
}

/// The name of an instruction set in the cache and in bundles.
fn arch_name(isa: Isa) -> String {
    format!("{}-{}", std::env::consts::ARCH, isa.name())
}

fn path_argument(folder: &Path, file_name: &str) -> String {
    folder.join(file_name).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gcc_gets_its_flags_and_its_key_has_them() {
        let gcc = Identity::from_macros("/opt/Clang/gcc", "#define __GNUC__ 12");
        assert_eq!(gcc.own_flags, GCC_FLAGS);
        let macros_alone = digest(["#define __GNUC__ 12"]);
        assert!(!gcc.description.ends_with(&macros_alone));

        let intel = Identity::from_macros("icx", "#define __GNUC__ 4\n#define __clang__ 1");
        assert!(intel.own_flags.is_empty());
    }
}
