//! The numbers of the rule.

use septum_sdk::{Result, Setup, bail};

pub(crate) struct Rule {
    pub dc: f32,
    pub rhoc: f32,
    pub dm: f32,
    pub seed_dc: f32,
    pub neighbour_weight: f32,
    /// `None` if all neighbours count alike.
    pub falloff: Option<Falloff>,
}

/// A neighbour at distance d counts for exp(`rate` d²), or else exp(`rate` d).
#[derive(Clone, Copy)]
pub(crate) struct Falloff {
    pub is_gaussian: bool,
    pub rate: f32,
}

impl Falloff {
    fn new(setup: &Setup<'_>, dc: f32) -> Result<Option<Self>> {
        let given_width = setup.optional::<f32>("width")?;
        let width = given_width.unwrap_or(dc / 2.0);
        let (is_gaussian, rate) = match setup.optional::<String>("density")?.as_deref() {
            None | Some("flat") if given_width.is_none() => return Ok(None),
            None | Some("flat") => {
                bail!(
                    InvalidArgument,
                    "parameter `width` needs `density` to be `gaussian` or `exponential`"
                )
            }
            Some("gaussian") => (true, -0.5 / (width * width)),
            Some("exponential") => (false, -1.0 / width),
            Some(other) => bail!(
                InvalidArgument,
                "parameter `density` must be `flat`, `gaussian` or `exponential`, but is `{other}`"
            ),
        };
        if width <= 0.0 || !rate.is_normal() {
            bail!(
                InvalidArgument,
                "parameter `width` must be from 1e-18 to 1e18, but is {width:?}"
            );
        }
        Ok(Some(Self { is_gaussian, rate }))
    }
}

impl Rule {
    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let dc = setup.required("dc")?;
        if dc <= 0.0 {
            bail!(
                InvalidArgument,
                "parameter `dc` must be above 0, but is {dc}"
            );
        }
        let rule = Self {
            dc,
            rhoc: setup.required("rhoc")?,
            dm: setup.optional("dm")?.unwrap_or(dc),
            seed_dc: setup.optional("seed_dc")?.unwrap_or(dc),
            neighbour_weight: setup.optional("neighbour_weight")?.unwrap_or(0.5),
            falloff: Falloff::new(setup, dc)?,
        };
        if let Some((name, radius)) = [("dm", rule.dm), ("seed_dc", rule.seed_dc)]
            .into_iter()
            .find(|(_, r)| *r < 0.0)
        {
            bail!(
                InvalidArgument,
                "parameter `{name}` must be 0 or more, but is {radius}"
            );
        }
        Ok(rule)
    }
}

/// The largest square whose rounded root is at most `radius`.
pub(crate) fn most_square(radius: f32) -> f32 {
    let (mut passes, mut fails) = (0, f32::INFINITY.to_bits());
    while fails - passes > 1 {
        let middle = u32::midpoint(passes, fails);
        *(if f32::from_bits(middle).sqrt() <= radius {
            &mut passes
        } else {
            &mut fails
        }) = middle;
    }
    f32::from_bits(passes)
}
