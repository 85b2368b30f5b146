//! The numbers of the rule.

use septum_sdk::{Result, Setup, bail};

pub(crate) struct Rule {
    pub dc: f32,
    pub rhoc: f32,
    pub dm: f32,
    pub seed_dc: f32,
    pub neighbour_weight: f32,
}

impl Rule {
    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let dc = setup.required("dc")?;
        let rule = Self {
            dc,
            rhoc: setup.required("rhoc")?,
            dm: setup.optional("dm")?.unwrap_or(dc),
            seed_dc: setup.optional("seed_dc")?.unwrap_or(dc),
            neighbour_weight: setup.optional("neighbour_weight")?.unwrap_or(0.5),
        };
        if dc <= 0.0 {
            bail!(InvalidArgument, "parameter `dc` must be above 0, but is {dc}");
        }
        if let Some((name, radius)) = [("dm", rule.dm), ("seed_dc", rule.seed_dc)].into_iter().find(|(_, r)| *r < 0.0) {
            bail!(InvalidArgument, "parameter `{name}` must be 0 or more, but is {radius}");
        }
        Ok(rule)
    }
}

/// The largest square whose rounded root is at most `radius`.
pub(crate) fn most_square(radius: f32) -> f32 {
    let (mut passes, mut fails) = (0, f32::INFINITY.to_bits());
    while fails - passes > 1 {
        let middle = u32::midpoint(passes, fails);
        *(if f32::from_bits(middle).sqrt() <= radius { &mut passes } else { &mut fails }) = middle;
    }
    f32::from_bits(passes)
}
