//! The rule, over all pairs of points, with no grid and no lanes.

#[derive(Debug, Clone)]
pub struct Problem {
    pub coords: Vec<Vec<f32>>,
    pub periods: Vec<f32>,
    pub weights: Option<Vec<f32>>,
    pub batches: Option<Vec<i64>>,
    pub dc: f32,
    pub dm: f32,
    pub seed_dc: f32,
    pub rhoc: f32,
    pub neighbour_weight: f32,
}

/// The output columns.
#[derive(Debug, PartialEq)]
pub struct Solution {
    pub cluster_id: Vec<i32>,
    pub is_seed: Vec<u8>,
    /// The density.
    pub rho: Vec<f32>,
    /// The distance to the point that is followed.
    pub delta: Vec<f32>,
}

/// 2^-40 of the power of two above `largest`.
fn unit_below(largest: f32) -> f64 {
    let mut powers = (-150..130).map(|exponent| 2_f64.powi(exponent));
    powers.find(|&power| power > largest.into()).unwrap() / 2_f64.powi(40)
}

impl Problem {
    fn distance(&self, i: usize, j: usize) -> f32 {
        // The order of the sum decides its rounding.
        let mut sum = 0.0;
        for (x, &period) in self.coords.iter().zip(&self.periods).rev() {
            let mut apart = (x[i] - x[j]).abs();
            if period > 0.0 {
                apart = apart.min(period - apart);
            }
            sum += apart * apart;
        }
        sum.sqrt()
    }

    /// The points that are in the same batch as point `i`.
    fn batch_of(&self, i: usize) -> impl Iterator<Item = usize> {
        (0..self.coords[0].len()).filter(move |&j| {
            self.batches
                .as_ref()
                .is_none_or(|batches| batches[i] == batches[j])
        })
    }

    fn density(&self, i: usize) -> f32 {
        let weight = |j: usize| self.weights.as_ref().map_or(1.0, |weights| weights[j]);
        let product = |j: usize| weight(j) * self.neighbour_weight;
        let largest_of_batch = self
            .batch_of(i)
            .map(|j| weight(j).abs().max(product(j).abs()))
            .fold(0.0, f32::max);
        let terms: Vec<f32> = self
            .batch_of(i)
            .filter(|&j| self.distance(i, j) <= self.dc)
            .map(|j| if j == i { weight(i) } else { product(j) })
            .collect();

        // The terms are added as whole numbers of a unit, which is finer if the sum is small.
        let largest_term = terms.iter().map(|term| term.abs()).fold(0.0, f32::max);
        let count_units = |unit: f64| -> i64 {
            let units = terms.iter().map(|&term| f64::from(term) / unit);
            units.map(|units| units.round_ties_even() as i64).sum()
        };
        let mut unit = unit_below(largest_of_batch);
        if count_units(unit).abs() < 1 << 20 {
            unit = unit_below(largest_term);
        }
        (count_units(unit) as f64 * unit) as f32
    }

    /// The nearest point of higher density within reach of point `i`.
    fn nearest_higher(&self, i: usize, rho: &[f32]) -> Option<usize> {
        let radius = if rho[i] >= self.rhoc {
            self.seed_dc
        } else {
            self.dm
        };
        let is_higher = |j: usize| rho[j] > rho[i] || (rho[j] == rho[i] && rho[i] > 0.0 && j > i);
        let rank = |&j: &usize| (-self.distance(i, j), rho[j], j);
        self.batch_of(i)
            .filter(|&j| is_higher(j) && self.distance(i, j) <= radius)
            .max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap())
    }

    pub fn solve(&self) -> Solution {
        let points = self.coords[0].len();
        let rho: Vec<f32> = (0..points).map(|i| self.density(i)).collect();
        let followed: Vec<_> = (0..points).map(|i| self.nearest_higher(i, &rho)).collect();
        let seeds: Vec<usize> = (0..points)
            .filter(|&i| followed[i].is_none() && rho[i] >= self.rhoc)
            .collect();

        let mut cluster_id = Vec::new();
        let mut is_seed = Vec::new();
        let mut delta = Vec::new();
        for i in 0..points {
            let mut root = i;
            while let Some(next) = followed[root] {
                root = next;
            }
            cluster_id.push(seeds.binary_search(&root).map_or(-1, |index| index as i32));
            is_seed.push(u8::from(seeds.contains(&i)));
            delta.push(followed[i].map_or(f32::INFINITY, |j| self.distance(i, j)));
        }
        Solution {
            cluster_id,
            is_seed,
            rho,
            delta,
        }
    }
}
