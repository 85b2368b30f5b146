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

/// Cluster, seed, density, and the distance to the point followed.
pub type Solution = (Vec<i32>, Vec<u8>, Vec<f32>, Vec<f32>);

impl Problem {
    fn distance(&self, i: usize, j: usize) -> f32 {
        let apart = self.coords.iter().zip(&self.periods).map(|(x, &period)| {
            let apart = (x[i] - x[j]).abs();
            if period > 0.0 {
                apart.min(period - apart)
            } else {
                apart
            }
        });
        apart
            .rev()
            .fold(0.0, |sum, apart| apart * apart + sum)
            .sqrt()
    }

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
        let largest = self
            .batch_of(i)
            .map(|j| weight(j).abs().max(product(j).abs()))
            .fold(0.0, f32::max);
        let unit = (-150..130)
            .map(|exponent| 2_f64.powi(exponent))
            .find(|&power| power > largest.into())
            .unwrap()
            / 2_f64.powi(40);
        let terms = self
            .batch_of(i)
            .filter(|&j| self.distance(i, j) <= self.dc)
            .map(|j| if j == i { weight(i) } else { product(j) });
        let units: i64 = terms
            .map(|term| (f64::from(term) / unit).round_ties_even() as i64)
            .sum();
        (units as f64 * unit) as f32
    }

    pub fn solve(&self) -> Solution {
        let rows = 0..self.coords[0].len();
        let rho: Vec<f32> = rows.clone().map(|i| self.density(i)).collect();
        let followed = |i: usize| {
            let radius = if rho[i] >= self.rhoc {
                self.seed_dc
            } else {
                self.dm
            };
            let is_higher =
                |j: usize| rho[j] > rho[i] || (rho[j] == rho[i] && rho[i] > 0.0 && j > i);
            let rank = |&j: &usize| (-self.distance(i, j), rho[j], j);
            self.batch_of(i)
                .filter(|&j| is_higher(j) && self.distance(i, j) <= radius)
                .max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap())
        };
        let followed: Vec<Option<usize>> = rows.clone().map(followed).collect();
        let seeds: Vec<usize> = rows
            .clone()
            .filter(|&i| followed[i].is_none() && rho[i] >= self.rhoc)
            .collect();
        let root = |i: usize| {
            std::iter::successors(Some(i), |&i| followed[i])
                .last()
                .unwrap()
        };
        let clusters = rows
            .clone()
            .map(|i| {
                seeds
                    .binary_search(&root(i))
                    .map_or(-1, |number| number as i32)
            })
            .collect();
        let deltas = rows
            .clone()
            .map(|i| followed[i].map_or(f32::INFINITY, |j| self.distance(i, j)))
            .collect();
        (
            clusters,
            rows.map(|i| seeds.contains(&i).into()).collect(),
            rho,
            deltas,
        )
    }
}
