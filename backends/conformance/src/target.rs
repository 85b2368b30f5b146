//! A device to test, the features that it lacks, and which outcomes of a test that excuses.

use libtest_mimic::{Completion, Failed, Trial};
use septum_core::backend::DeviceInfo;
use septum_core::{Device, Error, ErrorDetail, ErrorKind, Options, Result};

/// Something that a device may lack, and still pass the suite.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// Lending a stream to another library, and adopting one.
    NativeStreams,
    /// Kernels in C++.
    Cpp,
    /// A buffer of more than 4 GiB.
    LargeBuffers,
}

#[derive(Debug, Clone)]
struct MissingFeature {
    feature: Feature,
    applies_to: fn(&DeviceInfo) -> bool,
}

/// A device to test.
#[derive(Debug, Clone)]
pub struct Target {
    name: String,
    options: Options,
    is_required: bool,
    missing_features: Vec<MissingFeature>,
    /// Whether a refusal counts as a declared lack.
    may_lack_any: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
struct AbsentInput {
    reason: String,
}

impl ErrorDetail for AbsentInput {
    fn kind(&self) -> ErrorKind {
        ErrorKind::NotFound
    }
}

/// The error for a test to return when something of its own is absent, such as reference data.
///
/// That says nothing about the device, so the test is reported as ignored, with this reason.
pub fn absent(reason: String) -> Error {
    AbsentInput { reason }.into()
}

impl Target {
    /// The device that `options` open. Its tests' names start with `name`.
    pub fn new(name: &str, options: Options) -> Self {
        Self {
            name: name.to_owned(),
            options,
            is_required: false,
            missing_features: Vec::new(),
            may_lack_any: false,
        }
    }

    /// Makes its tests fail, and not be ignored, if the device is absent.
    #[must_use]
    pub fn required(mut self, is_required: bool) -> Self {
        self.is_required = is_required;
        self
    }

    /// Declares that the device lacks a feature.
    #[must_use]
    pub fn lacking(self, feature: Feature) -> Self {
        self.lacking_if(feature, |_| true)
    }

    /// Declares that some of the backend's devices lack a feature: those that `applies_to` picks.
    #[must_use]
    pub fn lacking_if(mut self, feature: Feature, applies_to: fn(&DeviceInfo) -> bool) -> Self {
        self.missing_features.push(MissingFeature {
            feature,
            applies_to,
        });
        self
    }

    /// Lets the device refuse any optional feature, for one whose features are not known.
    #[must_use]
    pub fn lacking_what_it_refuses(mut self) -> Self {
        self.may_lack_any = true;
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// A test of your own on this device, for [`run`](crate::run). It is named `target::name`.
    ///
    /// The device is opened anew for it. The test fails if it panics or returns an error, unless
    /// that is from [`absent`]. It must need no optional [`Feature`].
    pub fn trial(
        &self,
        name: &str,
        test: impl FnOnce(&Device) -> Result<()> + Send + 'static,
    ) -> Trial {
        self.trial_needing(None, name, test)
    }

    pub(crate) fn trial_needing(
        &self,
        needs: Option<Feature>,
        name: &str,
        test: impl FnOnce(&Device) -> Result<()> + Send + 'static,
    ) -> Trial {
        let target = self.clone();
        Trial::ignorable_test(format!("{}::{name}", self.name), move || {
            target.run(needs, test)
        })
    }

    fn run(
        &self,
        needs: Option<Feature>,
        test: impl FnOnce(&Device) -> Result<()>,
    ) -> Result<Completion, Failed> {
        let device = match Device::open(&self.options) {
            Ok(device) => device,
            Err(error) if error.kind() == ErrorKind::Unavailable && !self.is_required => {
                return Ok(Completion::ignored_with(error));
            }
            Err(error) => return Err(error.into()),
        };
        let name = &self.name;
        let missing = needs.filter(|&feature| self.lacks(feature, device.info()));

        let Err(error) = test(&device) else {
            let Some(feature) = missing else {
                return Ok(Completion::Completed);
            };
            let message = format!("it passes, but `{name}` is declared to lack `{feature:?}`");
            return Err(message.into());
        };
        if error.downcast_ref::<AbsentInput>().is_some() {
            return Ok(Completion::ignored_with(error));
        }
        if error.kind() != ErrorKind::Unsupported {
            return Err(error.into());
        }

        // The device refused the test, which only a declared lack excuses.
        if let Some(feature) = missing.or(needs.filter(|_| self.may_lack_any)) {
            let reason = format!("it lacks `{feature:?}`: {error}");
            return Ok(Completion::ignored_with(reason));
        }
        let message = match needs {
            Some(feature) => format!("`{name}` is not declared to lack `{feature:?}`: {error}"),
            None => format!("`{name}` lacks something that is not optional: {error}"),
        };
        Err(message.into())
    }

    /// Whether `device` is declared to lack `feature`.
    fn lacks(&self, feature: Feature, device: &DeviceInfo) -> bool {
        self.missing_features
            .iter()
            .any(|missing| missing.feature == feature && (missing.applies_to)(device))
    }
}

#[cfg(test)]
mod tests {
    use septum_cpu as _;

    use super::*;

    fn cpu() -> Target {
        Target::new("cpu", Options::default())
    }

    fn outcome(
        target: &Target,
        needs: Option<Feature>,
        test: impl FnOnce() -> Result<()>,
    ) -> &'static str {
        match target.run(needs, |_| test()) {
            Ok(Completion::Completed) => "passed",
            Ok(Completion::Ignored { .. }) => "ignored",
            Err(_) => "failed",
        }
    }

    fn unsupported() -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "no"))
    }

    #[test]
    fn only_a_declared_lack_is_ignored() {
        let target = cpu()
            .lacking(Feature::Cpp)
            .lacking_if(Feature::LargeBuffers, |_| false);
        assert_eq!(outcome(&target, Some(Feature::Cpp), unsupported), "ignored");
        for needs in [
            None,
            Some(Feature::NativeStreams),
            Some(Feature::LargeBuffers),
        ] {
            assert_eq!(outcome(&target, needs, unsupported), "failed");
            assert_eq!(outcome(&target, needs, || Ok(())), "passed");
        }
    }

    #[test]
    fn a_declared_lack_excuses_neither_a_pass_nor_another_error() {
        let target = cpu().lacking(Feature::Cpp);
        let broken = || Err(Error::new(ErrorKind::Compile, "no"));
        assert_eq!(outcome(&target, Some(Feature::Cpp), || Ok(())), "failed");
        assert_eq!(outcome(&target, Some(Feature::Cpp), broken), "failed");
    }

    #[test]
    fn absent_data_excuses_only_the_test_that_needs_it() {
        assert_eq!(
            outcome(&cpu(), None, || Err(absent("data".into()))),
            "ignored"
        );
        assert_eq!(outcome(&cpu(), None, unsupported), "failed");
    }

    #[test]
    fn an_absent_device_fails_if_it_is_required() {
        let mut target = cpu();
        target.options.device = septum_core::options::DeviceChoice::Index(9);
        assert_eq!(outcome(&target, None, || Ok(())), "ignored");
        assert_eq!(outcome(&target.required(true), None, || Ok(())), "failed");
    }
}
