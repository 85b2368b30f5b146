//! Each layer's radii, from its hits, and the checks that they are those of a barrel in mm.
//!
//! All frames share the radii, so a stray hit must not count towards them. Radii are counted in
//! thin shells. A band is a run of shells that all have hits, and a stray is a hit in a band that
//! has almost none of its layer's. Nearly always each layer is one band and all checks pass, which
//! `find_ranges` sees on the device. Only otherwise does this code run.

use septum_sdk::Result;

use crate::error::InputError;
use crate::kernels::{
    self, LAST_SHELL_MM, MAX_INNER_MM, MAX_RADIUS_RATIO, MIN_INNER_MM, MIN_OUTER_MM,
    SEED_LAYER_COUNT, SHELLS_PER_MM,
};
use crate::layer_numbers::{Label, Labels};
use crate::layers::Barrel;

/// The words that `measure_layers` writes for each layer.
pub(crate) const EXTENT_WORDS: usize = kernels::EXTENT_WORDS as usize;
const LAST_SHELL: usize = (LAST_SHELL_MM * SHELLS_PER_MM) as usize;
/// A band is stray if it has one hit, or at most one in this many of its layer's.
const HITS_PER_STRAY: usize = 100;
/// In a small input, good hits look stray too. So those within this factor of the rest stay in
/// reach.
const NEAR_FACTOR: f32 = 1.15;

/// The radii of a layer, or of a part of one. Both are 0 if it has no hits.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RadiusRange {
    pub min: f32,
    pub max: f32,
}

impl RadiusRange {
    /// As `find_ranges` has it.
    pub fn middle(&self) -> f32 {
        0.5 * (self.min + self.max)
    }

    fn merge(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    fn shell_count(&self) -> usize {
        shell(self.max) - shell(self.min) + 1
    }
}

fn shell(radius: f32) -> usize {
    ((radius * SHELLS_PER_MM) as usize).min(LAST_SHELL)
}

/// What `measure_layers` found of one layer.
struct Extent {
    range: RadiusRange,
    /// A bit for each shell, modulo 32, that has a hit.
    occupied_shells: u32,
}

impl Extent {
    /// The words start as all ones and only decrease, so all but the first are inverted.
    fn from_words(words: [u32; EXTENT_WORDS]) -> Self {
        let [min_bits, inverted_max_bits, empty_shells, _] = words;
        Self {
            range: RadiusRange {
                min: f32::from_bits(min_bits),
                max: f32::from_bits(!inverted_max_bits),
            },
            occupied_shells: !empty_shells,
        }
    }

    /// Whether each shell of the range has a hit.
    fn is_one_band(&self) -> bool {
        self.range.shell_count() == self.occupied_shells.count_ones() as usize
    }
}

/// The radii of one layer.
#[derive(Clone, Copy, Default)]
pub(crate) struct LayerRadii {
    /// Of the hits that are not stray.
    pub bulk: RadiusRange,
    /// Of those, and of the strays near them.
    pub reach: RadiusRange,
}

/// A layer that has hits.
struct OccupiedLayer {
    number: usize,
    label: Label,
    range: RadiusRange,
}

/// Each layer's radii, from the `words` of `measure_layers`.
pub(crate) fn layer_ranges(
    words: &[u32],
    labels: &Labels<'_>,
    barrel: &Barrel<'_>,
    max_holes: usize,
) -> Result<Vec<LayerRadii>> {
    // The last word has the first row whose label is of no layer, or all ones.
    let (layer_words, last_word) = words.as_chunks::<EXTENT_WORDS>();
    let unknown_row = Some(last_word[0] as usize).filter(|&row| row < barrel.hit_layers.len());
    let labels = labels.read_checked(unknown_row)?;

    let extents: Vec<Extent> = layer_words
        .iter()
        .copied()
        .map(Extent::from_words)
        .collect();
    let numbers = 0..extents.len();
    let (occupied, empty): (Vec<usize>, Vec<usize>) =
        numbers.partition(|&number| extents[number].occupied_shells != 0);
    if empty.len() > max_holes {
        let error = InputError::EmptyLayer {
            layer: labels[empty[0]],
            layer_count: labels.len(),
            max_holes,
        };
        return Err(error.into());
    }

    if let [first, second, ..] = empty[..]
        && second < SEED_LAYER_COUNT as usize
    {
        let error = InputError::NoSeedLayers {
            first: labels[first],
            second: labels[second],
        };
        return Err(error.into());
    }

    let mut radii = vec![LayerRadii::default(); extents.len()];
    for &number in &occupied {
        let range = extents[number].range;
        radii[number] = LayerRadii {
            bulk: range,
            reach: range,
        };
    }
    if occupied
        .iter()
        .any(|&number| !extents[number].is_one_band())
    {
        let ranges: Vec<RadiusRange> = radii.iter().map(|layer| layer.reach).collect();
        radii = without_strays(
            &ranges,
            &barrel.hit_layers.read()?,
            &barrel.hit_radii.read()?,
        );
    }

    let describe = |number: usize| OccupiedLayer {
        number,
        label: labels[number],
        range: radii[number].bulk,
    };
    let layers: Vec<OccupiedLayer> = occupied.into_iter().map(describe).collect();
    check_thickness(&layers, barrel)?;
    check_order(&layers)?;
    check_unit(
        layers[0].range.middle(),
        layers[layers.len() - 1].range.middle(),
    )?;
    Ok(radii)
}

/// The hits of one shell, or of several in a row.
#[derive(Clone, Copy)]
struct Band {
    range: RadiusRange,
    hits: usize,
}

impl Band {
    fn of_hit(radius: f32) -> Self {
        Self {
            range: RadiusRange {
                min: radius,
                max: radius,
            },
            hits: 1,
        }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            range: self.range.merge(other.range),
            hits: self.hits + other.hits,
        }
    }
}

/// Each layer's radii, with its strays set apart.
fn without_strays(
    ranges: &[RadiusRange],
    hit_layers: &[u32],
    hit_radii: &[f32],
) -> Vec<LayerRadii> {
    // By layer, and then by shell from that layer's first.
    let mut shells: Vec<Vec<Option<Band>>> = ranges
        .iter()
        .map(|range| vec![None; range.shell_count()])
        .collect();
    for (&layer, &radius) in hit_layers.iter().zip(hit_radii) {
        let layer = layer as usize;
        let hit = Band::of_hit(radius);
        let band = &mut shells[layer][shell(radius) - shell(ranges[layer].min)];
        *band = Some(band.map_or(hit, |band| band.merge(hit)));
    }

    shells.iter().map(|shells| band_radii(shells)).collect()
}

/// The radii of one layer, from its shells.
fn band_radii(shells: &[Option<Band>]) -> LayerRadii {
    let bands: Vec<Band> = shells
        .split(Option::is_none)
        .filter_map(|run| run.iter().flatten().copied().reduce(Band::merge))
        .collect();

    let layer_hits: usize = bands.iter().map(|band| band.hits).sum();
    let max_stray_hits = (layer_hits / HITS_PER_STRAY).max(1);
    let is_bulk = |band: &Band| band.hits > max_stray_hits;
    // Where all bands are small, none stands out as stray.
    let has_bulk = bands.iter().any(is_bulk);
    let range_of = |counts: &dyn Fn(&Band) -> bool| {
        let ranges = bands
            .iter()
            .filter(|band| counts(band))
            .map(|band| band.range);
        ranges.reduce(RadiusRange::merge).unwrap_or_default()
    };

    let bulk = range_of(&|band| is_bulk(band) || !has_bulk);
    let near = bulk.min / NEAR_FACTOR..=bulk.max * NEAR_FACTOR;
    let reach = range_of(&|band| near.contains(&band.range.middle()));
    LayerRadii { bulk, reach }
}

fn check_thickness(layers: &[OccupiedLayer], barrel: &Barrel<'_>) -> Result<()> {
    let is_too_thick =
        |layer: &&OccupiedLayer| layer.range.max > MAX_RADIUS_RATIO * layer.range.min;
    let Some(layer) = layers.iter().find(is_too_thick) else {
        return Ok(());
    };

    // Read the hits back, to name the rows at both ends.
    let hit_layers = barrel.hit_layers.read()?;
    let hit_radii = barrel.hit_radii.read()?;
    let row_at = |radius: f32| {
        (0..hit_radii.len())
            .find(|&row| hit_layers[row] as usize == layer.number && hit_radii[row] == radius)
            .unwrap_or(0)
    };
    let error = InputError::LayerTooThick {
        layer: layer.label,
        min_radius: layer.range.min,
        min_row: row_at(layer.range.min),
        max_radius: layer.range.max,
        max_row: row_at(layer.range.max),
    };
    Err(error.into())
}

fn check_order(layers: &[OccupiedLayer]) -> Result<(), InputError> {
    for (layer, next) in layers.iter().zip(&layers[1..]) {
        if layer.range.middle() >= next.range.middle() {
            return Err(InputError::LayersOutOfOrder {
                layer: layer.label,
                radius: layer.range.middle(),
                next_layer: next.label,
                next_radius: next.range.middle(),
            });
        }
    }
    Ok(())
}

/// Checks that the radii of the first and the last layer are plausible in mm.
fn check_unit(inner: f32, outer: f32) -> Result<(), InputError> {
    if inner < MIN_INNER_MM && outer < MIN_OUTER_MM {
        Err(InputError::BarrelTooSmall { inner, outer })
    } else if inner > MAX_INNER_MM {
        Err(InputError::BarrelTooLarge { inner, outer })
    } else if inner == 0.0 {
        Err(InputError::LayerOnBeamLine)
    } else {
        Ok(())
    }
}
