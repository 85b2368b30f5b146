//! The toolchain: the driver's compiler, whose program binaries go into the cache.

use std::sync::Arc;

use cl3::{device, platform};
use septum_core::backend::KernelLimits;
use septum_core::lang::Target;
use septum_core::{Options, Result};
use septum_rtc::{Job, Maths, Toolchain, digest, with_timeout};

use crate::BACKEND_NAME;
use crate::context::Context;
use crate::driver::DeviceId;
use crate::error::DeviceError;
use crate::limits::limits_of;
use crate::program::{Program, source_as_code};

const COMMON_FLAGS: &[&str] = &["-cl-std=CL1.2", "-w"];
const EXACT_MATH_FLAGS: &[&str] = &["-cl-fp32-correctly-rounded-divide-sqrt"];
const FAST_MATH_FLAGS: &[&str] = &["-cl-unsafe-math-optimizations", "-DSEPTUM_FAST_MATH"];
const DIVIDE_IN_F64_FLAGS: &[&str] = &["-DSEPTUM_DIVIDE_IN_F64"];

/// What a device's `float` must have to give the same bits as the CPU, apart from division and roots.
const EXACT_FP_CONFIG: u64 = device::CL_FP_DENORM | device::CL_FP_ROUND_TO_NEAREST;

/// How much of the digest of the driver's versions an architecture's name has.
const ARCH_HEX_DIGITS: usize = 16;

/// `[backends.opencl]` has no keys.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {}

/// The compiler of one device.
pub(crate) struct OpenClToolchain {
    context: Arc<Context>,
    arch: String,
    limits: KernelLimits,
    /// The flags with which it gives the same bits as the CPU, if any do.
    exact_flags: Option<&'static [&'static str]>,
    /// `rtc.flags`.
    user_flags: Vec<String>,
}

impl OpenClToolchain {
    pub fn new(context: &Arc<Context>, options: &Options) -> Result<Self> {
        // This rejects any key in the table.
        let Settings {} = options.backend_table(BACKEND_NAME)?;
        if options.rtc.arch != "native" {
            let arch = options.rtc.arch.clone();
            return Err(DeviceError::ArchNotNative { arch }.into());
        }

        let id = context.device;
        let arch = arch_name(id)?;
        Ok(Self {
            context: context.clone(),
            arch,
            limits: limits_of(id)?,
            exact_flags: exact_flags(id)?,
            user_flags: options.rtc.flags.clone(),
        })
    }
}

fn exact_flags(id: DeviceId) -> Result<Option<&'static [&'static str]>> {
    let single = id.info_u64(device::CL_DEVICE_SINGLE_FP_CONFIG)?;
    if single & EXACT_FP_CONFIG != EXACT_FP_CONFIG {
        return Ok(None);
    }
    if single & device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0 {
        return Ok(Some(EXACT_MATH_FLAGS));
    }
    let has_f64 = id.info_u64(device::CL_DEVICE_DOUBLE_FP_CONFIG)? != 0;
    Ok(has_f64.then_some(DIVIDE_IN_F64_FLAGS))
}

/// A binary is valid for one device under one driver, so the architecture's name has both.
fn arch_name(id: DeviceId) -> Result<String> {
    let name = id.info_string(device::CL_DEVICE_NAME)?;
    let versions = digest([
        id.platform_info_string(platform::CL_PLATFORM_NAME)?,
        id.platform_info_string(platform::CL_PLATFORM_VERSION)?,
        id.info_string(device::CL_DEVICE_VERSION)?,
        id.info_string(device::CL_DRIVER_VERSION)?,
    ]);
    Ok(format!("{name} ({})", &versions[..ARCH_HEX_DIGITS]))
}

impl Toolchain for OpenClToolchain {
    fn target(&self) -> Target {
        Target::OpenCl
    }

    fn limits(&self) -> KernelLimits {
        self.limits
    }

    fn arch(&self) -> String {
        self.arch.clone()
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        let math_flags = match maths {
            Maths::Fast => FAST_MATH_FLAGS,
            Maths::Inexact => self.exact_flags.unwrap_or_default(),
            Maths::Exact => self.exact_flags.ok_or(DeviceError::InexactArithmetic)?,
        };
        let built_in = COMMON_FLAGS.iter().chain(math_flags);
        let mut flags: Vec<String> = built_in.map(|&flag| flag.to_owned()).collect();
        flags.extend_from_slice(&self.user_flags);
        Ok(flags)
    }

    fn identity(&self) -> Result<String> {
        self.context.device.info_string(device::CL_DRIVER_VERSION)
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let context = self.context.clone();
        let name = job.name.to_owned();
        let flags = job.flags.to_vec();
        let source = source_as_code(job.text);

        with_timeout(job, move || {
            let program = Program::build(&context, &name, &source, &flags)?;
            // Some drivers give no binaries, and some refuse their own. Store the source for those.
            if let Some(binary) = program.binary()
                && Program::build(&context, &name, &binary, &flags).is_ok()
            {
                return Ok(binary);
            }
            Ok(source)
        })
    }
}
