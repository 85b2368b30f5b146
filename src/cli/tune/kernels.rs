//! The settings that each kernel has for itself, and the values to try for them.
//!
//! One candidate gives all kernels the same value, and the timers tell what that does to each. So a
//! value costs one compilation, however many kernels there are.

use std::collections::BTreeMap;

use septum_core::lang::{Descriptor, ElementType, ParamKind};
use septum_core::options::{Form, Rtc};
use septum_core::timers::{Kind, TimerReport};
use septum_core::{Device, Options};
use toml::Value;

use crate::cli::timing::{MS_PER_SECOND, Setting, Trial, is_really_slower, median};

/// A kernel's value must save this share of the time of all kernels to be worth a line.
const MIN_SAVED_SHARE: f64 = 0.003;
/// The most blocks that a multiprocessor of NVIDIA's holds.
const MAX_RESIDENT_BLOCKS: u32 = 32;

/// A kernel that the workflow may launch.
pub(super) struct TunedKernel {
    pub name: String,
    descriptor: Descriptor,
    has_forms: bool,
}

impl TunedKernel {
    /// In the order of their names.
    pub fn all(trial: &Trial) -> Vec<Self> {
        let mut kernels = BTreeMap::new();
        for kernel in trial.kernels() {
            let own = kernels.entry(kernel.name()).or_insert_with(|| Self {
                name: kernel.name().to_owned(),
                descriptor: kernel.descriptor().clone(),
                has_forms: false,
            });
            own.has_forms |= kernel.info().has_forms();
        }
        kernels.into_values().collect()
    }

    pub fn has_uniform_struct(&self) -> bool {
        self.descriptor.params.iter().any(|param| {
            param.kind == ParamKind::Uniform && matches!(param.element, ElementType::Struct(_))
        })
    }

    /// The settings that undo what `rtc` has for it.
    pub fn defaults(&self, rtc: &Rtc) -> impl Iterator<Item = Setting> {
        let defaults = [
            Choice::BlockSize(Rtc::DEFAULT_BLOCK_SIZE),
            Choice::ResidentThreads(0),
            Choice::Form(Form::Auto),
        ];
        defaults
            .into_iter()
            .filter_map(|choice| choice.setting(self, rtc))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Choice {
    BlockSize(u32),
    /// How many threads a multiprocessor must fit, or 0 for any number.
    ResidentThreads(u32),
    Form(Form),
}

/// Values of one setting, of which each kernel may take one.
pub(super) struct Dimension {
    pub name: &'static str,
    pub choices: Vec<Choice>,
}

impl Dimension {
    /// Those that matter on `device`, the weightiest first.
    pub fn all(device: &Device) -> Vec<Self> {
        let block_sizes = |sizes: &[u32]| Self {
            name: "block sizes",
            choices: sizes.iter().copied().map(Choice::BlockSize).collect(),
        };
        if device.info().is_cpu_device {
            let forms = Self {
                name: "forms of loops",
                choices: [Form::Auto, Form::Lanes, Form::Scalar]
                    .map(Choice::Form)
                    .into(),
            };
            return vec![forms, block_sizes(&[64, 256, 1024])];
        }

        let mut all = vec![block_sizes(&[64, 128, 256, 512, 1024])];
        if matches!(device.info().backend.as_str(), "cuda" | "hip") {
            all.push(Self {
                name: "blocks on a multiprocessor",
                choices: [0, 1024, 1536, 2048].map(Choice::ResidentThreads).into(),
            });
        }
        all
    }
}

impl Choice {
    /// The setting for each kernel that it applies to, and that does not have it yet.
    pub fn settings(self, kernels: &[TunedKernel], options: &Options) -> Vec<KernelSetting> {
        let with_name = |kernel: &TunedKernel| {
            Some(KernelSetting {
                kernel: kernel.name.clone(),
                setting: self.setting(kernel, &options.rtc)?,
            })
        };
        kernels.iter().filter_map(with_name).collect()
    }

    fn setting(self, kernel: &TunedKernel, rtc: &Rtc) -> Option<Setting> {
        let TunedKernel {
            name, descriptor, ..
        } = kernel;
        let bounds = rtc.launch_bounds(name, descriptor);
        let (table, value, is_new) = match self {
            Self::BlockSize(size) => {
                let is_free = descriptor.block_size.is_none();
                (
                    "launch",
                    Value::from(size),
                    is_free && size != bounds.block_size,
                )
            }
            Self::ResidentThreads(threads) => {
                let blocks = (threads / bounds.block_size.max(1)).min(MAX_RESIDENT_BLOCKS);
                (
                    "min_blocks",
                    blocks.into(),
                    blocks != bounds.min_blocks.unwrap_or(0),
                )
            }
            Self::Form(form) => {
                let is_new = kernel.has_forms && form != rtc.form_of(name);
                ("form", Value::try_from(form).ok()?, is_new)
            }
        };
        is_new.then(|| Setting::new(format!("rtc.{table}.{name}"), value))
    }
}

#[derive(Clone)]
pub(super) struct KernelSetting {
    pub kernel: String,
    pub setting: Setting,
}

/// The milliseconds of each kernel, in each round.
#[derive(Default)]
pub(super) struct KernelTimes(BTreeMap<String, Vec<f64>>);

impl KernelTimes {
    pub fn add_round(&mut self, report: &TimerReport) {
        for row in report.rows().iter().filter(|row| row.kind == Kind::Kernel) {
            let times_ms = self.0.entry(row.name.to_string()).or_default();
            times_ms.push(row.time.as_secs_f64() * MS_PER_SECOND);
        }
    }

    /// How much less time `kernel` takes here than in `before`, if that is real and matters.
    pub fn saving_ms(&self, kernel: &str, before: &Self) -> Option<f64> {
        let own = self.0.get(kernel)?;
        let old = before.0.get(kernel)?;
        let total_ms: f64 = before.0.values().map(|times_ms| median(times_ms)).sum();
        let saving_ms = median(old) - median(own);
        (is_really_slower(old, own) && saving_ms > MIN_SAVED_SHARE * total_ms).then_some(saving_ms)
    }
}
