//! The toolchain: the driver's compiler, whose program binaries go into the cache.

use std::ffi::CString;
use std::sync::Arc;

use cl3::{device, platform, program};
use septum_core::lang::Target;
use septum_core::{Options, Result, bail};
use septum_rtc::{Job, Maths, Toolchain, compile_error, digest, within};

use crate::context::{Check, Context, Owned};

/// Starts the stored code of a driver that gives no binaries. The source follows.
const SOURCE_MARK: &[u8] = b"septum: OpenCL source\n";

/// `[backends.opencl]` has no keys.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {}

pub(crate) struct Compiler {
    context: Arc<Context>,
    /// A binary is good for one device under one driver, so both are the architecture.
    arch: String,
    is_exact: bool,
    flags: Vec<String>,
}

impl Compiler {
    pub fn new(context: &Arc<Context>, options: &Options) -> Result<Self> {
        let Settings {} = options.backend_table(crate::device::NAME)?;
        if options.rtc.arch != "native" {
            bail!(
                Config,
                "`rtc.arch` is `{}`, but OpenCL compiles for the device that is there: `native`",
                options.rtc.arch
            );
        }
        let id = context.device;
        let name = id.text(device::CL_DEVICE_NAME)?;
        let versions = [
            id.platform_text(platform::CL_PLATFORM_NAME)?,
            id.platform_text(platform::CL_PLATFORM_VERSION)?,
            id.text(device::CL_DEVICE_VERSION)?,
            id.text(device::CL_DRIVER_VERSION)?,
        ];
        let needed = device::CL_FP_DENORM
            | device::CL_FP_ROUND_TO_NEAREST
            | device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
        let is_exact = id.number(device::CL_DEVICE_SINGLE_FP_CONFIG)? & needed == needed;
        Ok(Self {
            context: context.clone(),
            arch: format!("{name} ({})", &digest(versions)[..16]),
            is_exact,
            flags: options.rtc.flags.clone(),
        })
    }
}

/// Makes a program of what [`Compiler::compile`] gave. A binary has to be built too, with the same flags.
pub(crate) fn build(context: &Context, name: &str, code: &[u8], flags: &[String]) -> Result<Owned> {
    let devices = [context.device.raw()];
    // SAFETY: the device is the context's, and the program is new.
    let program = unsafe {
        let created = match code.strip_prefix(SOURCE_MARK) {
            Some(text) => program::create_program_with_source(
                context.handle.raw,
                &[&String::from_utf8_lossy(text)],
            ),
            None => program::create_program_with_binary(context.handle.raw, &devices, &[code]),
        };
        Owned::new(created.check("create a program")?, program::release_program)
    };
    let options = CString::new(flags.join(" "))
        .map_err(|_| compile_error(name, "a NUL byte is in its flags"))?;
    if let Err(error) =
        program::build_program(program.raw, &devices, &options, None, std::ptr::null_mut())
            .check("build it")
    {
        let log =
            program::get_program_build_info(program.raw, devices[0], program::CL_PROGRAM_BUILD_LOG)
                .map(String::from);
        let log = log
            .ok()
            .filter(|log| !log.trim().is_empty())
            .unwrap_or_else(|| error.to_string());
        return Err(compile_error(
            name,
            &with_source_lines(
                &log,
                &String::from_utf8_lossy(code.strip_prefix(SOURCE_MARK).unwrap_or_default()),
            ),
        ));
    }
    Ok(program)
}

impl Toolchain for Compiler {
    fn target(&self) -> Target {
        Target::OpenCl
    }

    fn arch(&self) -> String {
        self.arch.clone()
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        let arithmetic: &[&str] = match maths {
            Maths::Fast => &["-cl-unsafe-math-optimizations", "-DSEPTUM_FAST_MATH"],
            _ if self.is_exact => &["-cl-fp32-correctly-rounded-divide-sqrt"],
            Maths::Inexact => &[],
            _ => bail!(
                Unsupported,
                "this device flushes denormals or rounds division loosely, so it cannot give the same bits; set `rtc.fast_math`"
            ),
        };
        Ok(["-cl-std=CL1.2", "-w"]
            .iter()
            .chain(arithmetic)
            .map(|&flag| flag.to_owned())
            .chain(self.flags.iter().cloned())
            .collect())
    }

    fn identity(&self) -> Result<String> {
        self.context.device.text(device::CL_DRIVER_VERSION)
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let (context, name, flags) = (
            self.context.clone(),
            job.name.to_owned(),
            job.flags.to_vec(),
        );
        let source = [SOURCE_MARK, job.text.as_bytes()].concat();
        within(job, move || {
            let program = build(&context, &name, &source, &flags)?;
            let binaries = program::get_program_info(program.raw, program::CL_PROGRAM_BINARIES)
                .map(Vec::<Vec<u8>>::from);
            Ok(binaries
                .ok()
                .and_then(|mut binaries| binaries.pop())
                // Some drivers refuse their own binaries.
                .filter(|binary| {
                    !binary.is_empty() && build(&context, &name, binary, &flags).is_ok()
                })
                .unwrap_or(source))
        })
    }
}

/// NVIDIA's compiler ignores `#line`, and counts the lines of the whole text as `<kernel>:N`.
fn with_source_lines(log: &str, text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let relocate = |message: &str| {
        let (number, rest) = message.strip_prefix("<kernel>:")?.split_once(':')?;
        let mut above = lines
            .get(..number.parse::<usize>().ok()?.checked_sub(1)?)?
            .iter()
            .rev()
            .enumerate();
        let (since, (first, file)) = above.find_map(|(since, line)| {
            Some((since, line.strip_prefix("#line ")?.split_once(' ')?))
        })?;
        Some(format!(
            "{}:{}:{rest}",
            file.trim_matches('"'),
            first.parse::<usize>().ok()? + since
        ))
    };
    log.lines()
        .map(|message| relocate(message).unwrap_or_else(|| message.to_owned()) + "\n")
        .collect()
}

#[cfg(test)]
mod tests {
    use septum_core::lang::{Source, Translation};

    use super::*;

    #[test]
    fn a_line_of_the_whole_text_becomes_the_authors() {
        let source = Source::from_text(
            "k.c",
            "#include <septum.h>\nKERNEL(k,\n OUT(f32, y)) { here;\n there; }",
        )
        .unwrap();
        let text = source.translate(&Translation::new(Target::OpenCl, "test"));
        for (word, line) in [(" here;", 3), (" there;", 4)] {
            let number = text.lines().position(|line| line.contains(word)).unwrap() + 1;
            assert_eq!(
                with_source_lines(&format!("<kernel>:{number}:2: no"), &text),
                format!("k.c:{line}:2: no\n")
            );
        }
    }
}
