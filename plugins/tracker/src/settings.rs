//! The parameters. All stages read all of them, so that all kernels get the same constants and compile as one unit.

use septum_sdk::{Constants, Input, KernelRef, Number, Output, Result, Setup, bail};

pub(crate) const PARAMETERS: &[&str] = &[
    "layers",
    "frame",
    "field",
    "pt_min",
    "z0_max",
    "scattering",
    "resolution",
    "cell_chi2",
    "road_chi2",
    "z0_resolution",
    "vertex_gap",
    "vertex_tracks",
];

/// The curvature, in 1/mm, of a track of 1 GeV in 1 T.
pub(crate) const CURVATURE: f64 = 0.299_792_458e-3;
pub(crate) const MAX_LAYERS: u32 = 10;

pub(crate) struct Settings {
    pub layers: usize,
    pub resolution: f32,
    pub scattering: f32,
    pub k_per_gev: f32,
    pub pt_min: f32,
    constants: Constants,
}

impl Settings {
    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let positive = |name: &str| match setup.required::<f32>(name)? {
            value if (1e-9..=1e9).contains(&value) => Ok(value),
            value => bail!(
                InvalidArgument,
                "parameter `{name}` must be from 1e-9 to 1e9, but is {value}"
            ),
        };
        let (layers, field) = (
            setup.required::<u32>("layers")?,
            setup.required::<f32>("field")?,
        );
        if !(3..=MAX_LAYERS).contains(&layers) {
            bail!(
                InvalidArgument,
                "parameter `layers` must be from 3 to {MAX_LAYERS}, but is {layers}"
            );
        }
        if !(1e-3..=1e3).contains(&field.abs()) {
            bail!(
                InvalidArgument,
                "parameter `field` must be from 0.001 to 1000 T, of either sign, but is {field}"
            );
        }
        let k_per_gev = CURVATURE as f32 * field;
        let mut constants = Constants::new()
            .with("layers", layers)
            .with("k_per_gev", k_per_gev)
            .with(
                "vertex_tracks",
                setup.required::<u32>("vertex_tracks")?.max(1),
            );
        for name in [
            "z0_max",
            "scattering",
            "cell_chi2",
            "road_chi2",
            "z0_resolution",
            "vertex_gap",
        ] {
            constants = constants.with(name, positive(name)?);
        }
        let (resolution, scattering, pt_min) = (
            positive("resolution")?,
            positive("scattering")?,
            positive("pt_min")?,
        );
        Ok(Self {
            layers: layers as usize,
            resolution,
            scattering,
            k_per_gev,
            pt_min,
            constants,
        })
    }

    pub fn kernel(&self, setup: &mut Setup<'_>, name: &str) -> Result<KernelRef> {
        setup.kernel_with(&format!("tracker.{name}"), &self.constants)
    }

    pub fn kernels<const N: usize>(
        &self,
        setup: &mut Setup<'_>,
        names: [&str; N],
    ) -> Result<[KernelRef; N]> {
        let kernels = names
            .iter()
            .map(|name| self.kernel(setup, name))
            .collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| kernels[at]))
    }

    /// `h0`, `h1`, …
    pub fn hit_columns(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.layers).map(|layer| format!("h{layer}"))
    }

    pub fn road_hits(&self, setup: &mut Setup<'_>) -> Result<Vec<Input<u32>>> {
        self.hit_columns()
            .map(|name| setup.input(&format!("roads.{name}")))
            .collect()
    }

    pub fn hit_outputs<T: Number>(
        &self,
        setup: &mut Setup<'_>,
        table: &str,
    ) -> Result<Vec<Output<T>>> {
        self.hit_columns()
            .map(|name| setup.output_in(table, &name))
            .collect()
    }
}
