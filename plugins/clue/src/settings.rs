//! The numerical parameters of the clustering.

use septum_sdk::{Result, Setup};

use crate::error::ParameterError;

/// A radius of more than this many times `dc` is far, and may need the tree.
const FAR_FACTOR: f32 = 4.0;
const DEFAULT_NEIGHBOUR_WEIGHT: f32 = 0.5;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// The radius within which neighbours add to a point's density.
    pub dc: f32,
    /// The lowest density of a seed.
    pub rhoc: f32,
    /// How far a point below `rhoc` looks for a higher one.
    pub dm: f32,
    /// How far any other point looks for a higher one.
    pub seed_dc: f32,
    /// The factor on a neighbour's weight.
    pub neighbour_weight: f32,
    /// `None` if all neighbours count alike.
    pub falloff: Option<Falloff>,
}

/// A radius, with the parameter that sets it.
#[derive(Clone, Copy)]
pub(crate) struct Radius {
    pub parameter: &'static str,
    pub value: f32,
}

impl Settings {
    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let dc = setup.required("dc")?;
        if dc <= 0.0 {
            return Err(ParameterError::DcNotPositive { dc }.into());
        }

        let settings = Self {
            dc,
            rhoc: setup.required("rhoc")?,
            dm: setup.optional("dm")?.unwrap_or(dc),
            seed_dc: setup.optional("seed_dc")?.unwrap_or(dc),
            neighbour_weight: setup
                .optional("neighbour_weight")?
                .unwrap_or(DEFAULT_NEIGHBOUR_WEIGHT),
            falloff: Falloff::new(setup, dc)?,
        };
        for radius in settings.radii() {
            if radius.value < 0.0 {
                let error = ParameterError::NegativeRadius {
                    parameter: radius.parameter,
                    radius: radius.value,
                };
                return Err(error.into());
            }
        }
        Ok(settings)
    }

    /// All radii, with `dc` first.
    fn radii(&self) -> [Radius; 3] {
        let radius = |parameter, value| Radius { parameter, value };
        [
            radius("dc", self.dc),
            radius("dm", self.dm),
            radius("seed_dc", self.seed_dc),
        ]
    }

    /// The smallest radius that is not 0.
    pub fn min_radius(&self) -> Radius {
        let [mut smallest, others @ ..] = self.radii();
        for radius in others {
            if radius.value > 0.0 && radius.value < smallest.value {
                smallest = radius;
            }
        }
        smallest
    }

    pub fn max_radius(&self) -> f32 {
        self.dc.max(self.dm).max(self.seed_dc)
    }

    /// The largest radius that is not far. A search of cells of that size never costs much more
    /// than the densities do.
    pub fn max_near_radius(&self) -> f32 {
        [self.dm, self.seed_dc]
            .into_iter()
            .filter(|&radius| radius <= FAR_FACTOR * self.dc)
            .fold(self.dc, f32::max)
    }

    pub fn has_far_radius(&self) -> bool {
        self.max_near_radius() < self.max_radius()
    }
}

/// How the factor on a neighbour falls with its distance d.
#[derive(Clone, Copy)]
pub(crate) struct Falloff {
    pub shape: Shape,
    pub rate: f32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// exp(rate × d²)
    Gaussian,
    /// exp(rate × d)
    Exponential,
}

impl Falloff {
    fn new(setup: &Setup<'_>, dc: f32) -> Result<Option<Self>> {
        let given_width = setup.optional::<f32>("width")?;
        let shape = match setup.optional::<String>("density")?.as_deref() {
            None | Some("flat") if given_width.is_none() => return Ok(None),
            None | Some("flat") => return Err(ParameterError::WidthWithFlatDensity.into()),
            Some("gaussian") => Shape::Gaussian,
            Some("exponential") => Shape::Exponential,
            Some(name) => {
                let name = name.to_owned();
                return Err(ParameterError::UnknownDensity { name }.into());
            }
        };

        let width = given_width.unwrap_or(dc / 2.0);
        let rate = match shape {
            Shape::Gaussian => -0.5 / (width * width),
            Shape::Exponential => -1.0 / width,
        };
        if width <= 0.0 || !rate.is_normal() {
            return Err(ParameterError::WidthOutOfRange { width }.into());
        }
        Ok(Some(Self { shape, rate }))
    }
}

/// The largest squared distance whose rounded root is at most `radius`. A kernel that compares
/// squares with it agrees exactly with one that takes roots.
pub(crate) fn max_square(radius: f32) -> f32 {
    // A binary search over the bits, which are in the order of the positive floats.
    let mut inside = 0;
    let mut outside = f32::INFINITY.to_bits();
    while outside - inside > 1 {
        let middle = u32::midpoint(inside, outside);
        if f32::from_bits(middle).sqrt() <= radius {
            inside = middle;
        } else {
            outside = middle;
        }
    }
    f32::from_bits(inside)
}
