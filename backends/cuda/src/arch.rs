//! The names of NVIDIA's architectures, and which code runs on which GPU.

use std::fmt;

/// Added to the suitability of a CUBIN, so that any CUBIN ranks above any PTX.
const CUBIN_BONUS: u32 = 10_000;

/// What code is compiled for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Arch {
    pub form: CodeForm,
    /// A compute capability, as 10 × major + minor.
    pub capability: u32,
    /// The `a` of `sm_90a` or the `f` of `sm_100f`, for instructions that later GPUs lack.
    pub suffix: Option<char>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodeForm {
    /// `sm_90`: machine code, which runs on later minor versions too.
    Cubin,
    /// `compute_90`: the driver compiles it for any later GPU.
    Ptx,
}

impl Arch {
    pub fn new(form: CodeForm, capability: u32) -> Self {
        Self {
            form,
            capability,
            suffix: None,
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (form, version) = match name.split_once('_')? {
            ("sm", version) => (CodeForm::Cubin, version),
            ("compute", version) => (CodeForm::Ptx, version),
            _ => return None,
        };
        let number = version.strip_suffix(['a', 'f']).unwrap_or(version);
        Some(Self {
            form,
            capability: number.parse().ok()?,
            suffix: version[number.len()..].chars().next(),
        })
    }

    /// How well its code suits a GPU of this capability, if it runs there: the latest CUBIN is best,
    /// and then the latest PTX.
    pub fn suitability(self, device: u32) -> Option<u32> {
        let is_same_major = self.capability / 10 == device / 10;
        let runs = match (self.suffix, self.form) {
            (Some('a'), _) => self.capability == device,
            (Some(_), _) | (None, CodeForm::Cubin) => self.capability <= device && is_same_major,
            (None, CodeForm::Ptx) => self.capability <= device,
        };
        runs.then_some(match self.form {
            CodeForm::Cubin => CUBIN_BONUS + self.capability,
            CodeForm::Ptx => self.capability,
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.form {
            CodeForm::Cubin => "sm",
            CodeForm::Ptx => "compute",
        };
        write!(
            f,
            "{prefix}_{}{}",
            self.capability,
            String::from_iter(self.suffix)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_the_gpus_that_its_name_says() {
        let runs_on = |name: &str| {
            let arch = Arch::parse(name).unwrap();
            assert_eq!(arch.to_string(), name);
            let devices = [80, 86, 90, 100, 103, 120].into_iter();
            Vec::from_iter(devices.filter(|&device| arch.suitability(device).is_some()))
        };
        assert_eq!(runs_on("sm_80"), [80, 86]);
        assert_eq!(runs_on("compute_90"), [90, 100, 103, 120]);
        assert_eq!(runs_on("compute_90a"), [90]);
        assert_eq!(runs_on("sm_100a"), [100]);
        assert_eq!(runs_on("sm_100f"), [100, 103]);
    }
}
