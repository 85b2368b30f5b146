//! The system's C compiler: started with an argument vector, in a private folder, under a time limit.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use septum_core::lang::{EXACT_C_FLAGS, Isa, Target, did_you_mean, language_flags};
use septum_core::options::Rtc;
use septum_core::{Error, ErrorKind, Result, bail};
use septum_rtc::{Job, Maths, Toolchain, compile_error, digest};

const MOST_OUTPUT_BYTES: u64 = 64 << 10;

/// The instruction set that `rtc.arch` names.
pub(crate) fn chosen_isa(arch: &str) -> Result<Isa> {
    match Isa::ALL
        .iter()
        .copied()
        .rfind(|isa| isa.name() == arch || (arch == "native" && isa.is_available()))
    {
        Some(isa) => Ok(isa),
        None => {
            let known = Isa::ALL.iter().map(|isa| isa.name()).chain(["native"]);
            bail!(
                Config,
                "`rtc.arch`: the CPU device has no architecture `{arch}`{}",
                did_you_mean(arch, known)
            )
        }
    }
}

/// A line of the system's description of the first processor.
pub(crate) fn processor_fact(name: &str) -> Option<String> {
    let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?)
        .lines()
        .map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).find_map(|line| {
        line.split_once(':')
            .filter(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim().to_owned())
    })
}

pub(crate) struct SystemCompiler {
    /// The program, and the arguments that the setting gives it.
    command: Vec<String>,
    flags: Vec<String>,
    isa: Isa,
    timeout: Option<Duration>,
    identity: OnceLock<Result<String>>,
}

impl SystemCompiler {
    pub fn new(options: &Rtc) -> Result<Self> {
        // A path with spaces in it needs no quotes if it is the whole setting.
        let whole = Path::new(&options.compiler)
            .is_file()
            .then(|| vec![options.compiler.clone()]);
        let Some(command) = whole
            .or_else(|| shlex::split(&options.compiler))
            .filter(|words| !words.is_empty())
        else {
            bail!(
                Config,
                "`rtc.compiler` is `{}`, which is empty or has an open quote",
                options.compiler
            );
        };
        let (flags, isa, timeout) = (
            options.flags.clone(),
            chosen_isa(&options.arch)?,
            options.timeout.duration(),
        );
        Ok(Self {
            command,
            flags,
            isa,
            timeout,
            identity: OnceLock::new(),
        })
    }

    /// Runs the compiler, and gives its output if it fails.
    fn run(&self, folder: &Path, arguments: &[&str], name: &str) -> Result<Result<(), String>> {
        let log_path = folder.join("output.txt");
        let unwritable = |cause| Error::io("write to", folder, cause);
        let log = File::create(&log_path).map_err(unwritable)?;
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .args(self.isa.c_flags())
            .args(arguments)
            .env("TMPDIR", folder);
        // A group of its own lets us end the compiler's children too.
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().map_err(unwritable)?)
            .stderr(log)
            .process_group(0);
        tracing::debug!("running {command:?}");
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(cause) => {
                bail!(
                    Unavailable,
                    "the compiler `{}` cannot be started: {cause}; set `rtc.compiler`",
                    self.command[0]
                )
            }
        };
        let group = child.id() as libc::pid_t;
        let (finished, finishing) = mpsc::channel::<()>();
        let (status, is_late) = std::thread::scope(|scope| {
            let watch = move || {
                let is_late = self.timeout.is_some_and(|limit| {
                    finishing.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout)
                });
                // SAFETY: the signal goes to the group that was made for this child.
                is_late && unsafe { libc::kill(-group, libc::SIGKILL) } == 0
            };
            let watchdog = std::thread::Builder::new().spawn_scoped(scope, watch);
            let status = child.wait();
            drop(finished);
            (
                status,
                watchdog.is_ok_and(|watchdog| watchdog.join().unwrap_or(false)),
            )
        });
        if let Some(limit) = self.timeout.filter(|_| is_late) {
            bail!(
                Timeout,
                "compiling `{name}` took longer than `rtc.timeout` ({limit:?})"
            );
        }
        let status =
            status.map_err(|cause| Error::io("wait for", Path::new(&self.command[0]), cause))?;
        let mut output = Vec::new();
        let _ = File::open(&log_path)
            .and_then(|log| log.take(MOST_OUTPUT_BYTES).read_to_end(&mut output));
        let output = if output.is_empty() {
            format!("the compiler ended with {status}")
        } else {
            String::from_utf8_lossy(&output).into()
        };
        Ok(if status.success() {
            Ok(())
        } else {
            Err(output)
        })
    }

    /// The compiler's predefined macros name its true version behind any wrapper, and the features that the flags
    /// come to, in no human language.
    fn identify(&self) -> Result<String> {
        let folder = private_folder()?;
        let macros = path_text(folder.path().join("macros.h"));
        let flags = self.flags.iter().map(String::as_str);
        let arguments: Vec<&str> = flags
            .chain(["-E", "-dM", "-x", "c", "/dev/null", "-o", &macros])
            .collect();
        if let Err(output) = self.run(folder.path(), &arguments, "an empty file")? {
            bail!(
                Unavailable,
                "the compiler `{}` does not work: {}",
                self.command.join(" "),
                compile_error("an empty file", &output)
            );
        }
        let macros = String::from_utf8_lossy(&fs::read(&macros).unwrap_or_default()).into_owned();
        let mut lines: Vec<&str> = macros.lines().collect();
        lines.sort_unstable();
        let version = lines
            .iter()
            .find_map(|line| line.strip_prefix("#define __VERSION__ "))
            .unwrap_or("unknown");
        Ok(format!(
            "{} {version} {}",
            self.command.join(" "),
            digest(lines.iter())
        ))
    }
}

fn path_text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}

pub(crate) fn private_folder() -> Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let make = |parent: &Path| {
        tempfile::Builder::new()
            .prefix("septum-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)
    };
    let usual = std::env::temp_dir();
    make(&usual).or_else(|cause| {
        ["/tmp", "/dev/shm"]
            .iter()
            .find_map(|other| make(Path::new(other)).ok())
            .ok_or_else(|| Error::io("make a folder in", &usual, cause))
    })
}

impl Toolchain for SystemCompiler {
    fn target(&self) -> Target {
        Target::Cpu
    }

    fn arch(&self) -> String {
        let arch = format!("{}-{}", std::env::consts::ARCH, self.isa.name());
        // Such code is for this very kind of processor.
        if self
            .flags
            .iter()
            .chain(&self.command)
            .any(|flag| flag.ends_with("=native"))
        {
            let features = processor_fact("flags")
                .or_else(|| processor_fact("Features"))
                .unwrap_or_default();
            return format!("{arch}-native-{}", &digest([features])[..16]);
        }
        arch
    }

    fn suitability(&self, arch: &str) -> Option<u32> {
        let is_named = |isa: &Isa| arch == format!("{}-{}", std::env::consts::ARCH, isa.name());
        let lesser = Isa::ALL
            .iter()
            .filter(|&&isa| isa <= self.isa)
            .position(is_named);
        if arch == self.arch() {
            Some(u32::MAX)
        } else {
            lesser.map(|rank| rank as u32)
        }
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        let fast: &[&str] = if maths == Maths::Fast {
            &[
                "-ffast-math",
                "-fno-finite-math-only",
                "-ffp-contract=fast",
                "-DSEPTUM_FAST_MATH",
            ]
        } else {
            &[]
        };
        Ok(EXACT_C_FLAGS
            .iter()
            .chain(fast)
            .map(|&flag| flag.to_owned())
            .chain(self.flags.iter().cloned())
            .collect())
    }

    fn identity(&self) -> Result<String> {
        self.identity.get_or_init(|| self.identify()).clone()
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let temporary = private_folder()?;
        let folder = job.keep_in.unwrap_or(temporary.path());
        let [source, library] = [if job.is_cpp { "unit.cpp" } else { "unit.c" }, "unit.so"]
            .map(|name| path_text(folder.join(name)));
        fs::write(&source, job.text).map_err(|cause| Error::io("write to", folder, cause))?;
        let mut arguments = vec!["-shared", "-fPIC", "-fvisibility=hidden"];
        arguments.extend(
            language_flags(job.is_cpp)
                .iter()
                .copied()
                .chain(job.flags.iter().map(String::as_str)),
        );
        arguments.extend([&source, "-o", &library, "-lm"]);
        self.run(folder, &arguments, job.name)?
            .map_err(|output| compile_error(job.name, &output))?;
        fs::read(&library).map_err(|cause| {
            Error::new(
                ErrorKind::Compile,
                format!("the compiler wrote no library for `{}`: {cause}", job.name),
            )
        })
    }
}
