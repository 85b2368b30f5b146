//! Which point follows which, and the table that passes the links to the summary.
//!
//! The summary needs the links only along a periodic coordinate, to know which way around a point
//! is from its seed.

use septum_sdk::{Context, Input, Output, Result, Setup, Span};

use crate::error::InputError;

/// What `link_points` writes.
pub(crate) struct Links<'a> {
    /// By position: the position followed, or a negative number.
    pub targets: Span<'a, i32>,
    /// By row: 1 for a seed, and otherwise 0.
    pub seeds: Span<'a, u32>,
    /// By position, or empty.
    pub distances: Span<'a, f32>,
}

/// Each clustering of a workflow needs a table of its own.
fn table_name(number: usize) -> String {
    format!("clue_links_{number}")
}

fn count_tables(setup: &Setup<'_>) -> usize {
    let mut count = 0;
    while setup.has_column(&format!("{}.target", table_name(count))) {
        count += 1;
    }
    count
}

/// A new table of links, by position.
pub(crate) struct LinkOutputs {
    rows: Output<u32>,
    targets: Output<i32>,
}

impl LinkOutputs {
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let table = table_name(count_tables(setup));
        Ok(Self {
            rows: setup.output_in(&table, "row")?,
            targets: setup.output_in(&table, "target")?,
        })
    }

    /// Copies the targets, since labelling shortens the chains in place.
    pub fn write(&self, cx: Context<'_>, rows: &Span<'_, u32>, links: &Links<'_>) -> Result<()> {
        let targets = cx.scratch("links", links.targets.length())?;
        targets.copy_from(&links.targets)?;
        cx.output(self.rows, rows)?;
        cx.output(self.targets, &targets)
    }
}

/// An earlier step's table of links.
pub(crate) struct LinkInputs {
    rows: Input<u32>,
    targets: Input<i32>,
}

impl LinkInputs {
    /// Those of all earlier steps, the latest first.
    pub fn all(setup: &mut Setup<'_>) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for table in (0..count_tables(setup)).rev().map(table_name) {
            all.push(Self {
                rows: setup.input(&format!("{table}.row"))?,
                targets: setup.input(&format!("{table}.target"))?,
            });
        }
        Ok(all)
    }

    /// For each row, its parent: the row that it follows. The result is `None` if these links are
    /// not the ones that made the clusters.
    pub fn parent_rows(
        &self,
        cx: Context<'_>,
        cluster_ids: &[i32],
    ) -> Result<Option<Vec<Option<u32>>>> {
        let rows = cx.input(self.rows)?.read()?;
        let targets = cx.input(self.targets)?.read()?;
        let count = cluster_ids.len();
        if rows.len() != count || rows.iter().any(|&row| row as usize >= count) {
            return Ok(None);
        }

        let mut parents = vec![None; count];
        for (&row, &target) in rows.iter().zip(&targets) {
            let position = usize::try_from(target).ok();
            parents[row as usize] = position.and_then(|position| rows.get(position).copied());
        }

        // A step may have dropped or merged clusters, but no link leads into another cluster.
        for (&cluster, &parent) in cluster_ids.iter().zip(&parents) {
            let Some(parent) = parent else { continue };
            let parent_cluster = cluster_ids[parent as usize];
            if cluster >= 0 && parent_cluster >= 0 && cluster != parent_cluster {
                return Ok(None);
            }
        }
        Ok(Some(parents))
    }
}

/// The clusters and their links, on the host.
pub(crate) struct Chains {
    /// By row.
    pub cluster_ids: Vec<i32>,
    /// By row: the row that it follows.
    pub parents: Vec<Option<u32>>,
    /// By cluster: its seed's row.
    pub seeds: Vec<u32>,
}

impl Chains {
    /// For each row, how many periods to add to `x` so that no link on the way to its seed wraps
    /// around.
    pub fn turns(&self, x: &[f32], period: f32) -> Result<Vec<i32>, InputError> {
        // The periods to add to a row to bring it nearest to another: -1, 0 or 1.
        let turns_towards = |row: usize, other: usize| {
            let offset = x[row] - x[other];
            i32::from(offset < -0.5 * period) - i32::from(offset > 0.5 * period)
        };

        let mut turns: Vec<Option<i32>> = vec![None; x.len()];
        let mut path = Vec::new();
        for start in 0..x.len() {
            let Some(seed) = self.seed_of(start) else {
                continue;
            };

            // Go up to a point whose turns are known, or that has no parent.
            let mut ancestor = start;
            while turns[ancestor].is_none()
                && let Some(parent) = self.parents[ancestor]
            {
                if path.len() == x.len() {
                    return Err(InputError::LinkLoop { row: start });
                }
                path.push(ancestor);
                ancestor = parent as usize;
            }

            // Come back down, adding up the turns of each link.
            let mut sum = *turns[ancestor].get_or_insert_with(|| turns_towards(ancestor, seed));
            while let Some(row) = path.pop() {
                sum += turns_towards(row, ancestor);
                turns[row] = Some(sum);
                ancestor = row;
            }
        }
        Ok(turns.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// The row of a point's seed. An outlier has none.
    fn seed_of(&self, row: usize) -> Option<usize> {
        let cluster = usize::try_from(self.cluster_ids[row]).ok()?;
        self.seeds.get(cluster).map(|&seed| seed as usize)
    }
}
