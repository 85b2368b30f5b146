//! Which columns are the coordinates, the weight and the batch.

use septum_sdk::{Context, Input, Result, Setup, Span, bail};

pub(crate) const MAX_DIMS: usize = 10;

pub(crate) struct Columns {
    pub coord_names: Vec<String>,
    pub weight_name: Option<String>,
    coords: Vec<Input<f32>>,
    weight: Option<Input<f32>>,
    /// One for each coordinate, or 0.
    pub periods: Vec<f32>,
}

impl Columns {
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let coord_names = match setup.optional::<Vec<String>>("coords")? {
            Some(names) => names,
            None => usual_coords(setup)?,
        };
        let dims = coord_names.len();
        if !(1..=MAX_DIMS).contains(&dims) {
            bail!(
                InvalidArgument,
                "CLUE takes 1 to {MAX_DIMS} coordinates, and there are {dims}; name them with `coords`"
            );
        }
        let periods = setup
            .optional::<Vec<f32>>("periods")?
            .filter(|periods| !periods.is_empty())
            .unwrap_or(vec![0.0; dims]);
        if periods.len() != dims || periods.iter().any(|&period| period < 0.0) {
            let names = coord_names.join(", ");
            bail!(
                InvalidArgument,
                "parameter `periods` must have one for each coordinate ({names}): above 0, or 0 for none"
            );
        }
        let coords = coord_names
            .iter()
            .map(|name| setup.input(name))
            .collect::<Result<_>>()?;
        let weight = setup
            .optional::<String>("weight")?
            .or_else(|| setup.has_column("weight").then(|| "weight".into()));
        let weight = weight
            .filter(|name| !name.is_empty())
            .map(|name| setup.input(&name).map(|input| (name, input)));
        let (weight_name, weight) = weight.transpose()?.unzip();
        Ok(Self {
            coord_names,
            weight_name,
            coords,
            weight,
            periods,
        })
    }

    pub fn coords<'a>(&self, cx: Context<'a>) -> Result<Vec<Span<'a, f32>>> {
        self.coords
            .iter()
            .map(|&input| whole_column(cx, input))
            .collect()
    }

    /// Empty if every weight is 1.
    pub fn weights<'a>(&self, cx: Context<'a>) -> Result<Span<'a, f32>> {
        self.weight
            .map_or_else(|| cx.scratch("weights", 0), |input| whole_column(cx, input))
    }
}

/// A column that has a value for each point. One of another table may not.
pub(crate) fn whole_column<T: septum_sdk::Number>(
    cx: Context<'_>,
    input: Input<T>,
) -> Result<Span<'_, T>> {
    let column = cx.input(input)?;
    if column.len() != cx.rows() {
        bail!(
            InvalidInput,
            "a column of {} rows cannot describe {} points",
            column.len(),
            cx.rows()
        );
    }
    Ok(column)
}

fn usual_coords(setup: &Setup<'_>) -> Result<Vec<String>> {
    if setup.has_column("x0") && setup.has_column("x") {
        bail!(
            InvalidInput,
            "there are columns `x0` and `x`; name the coordinates with `coords`"
        );
    }
    let numbered = (0..=MAX_DIMS).map(|index| format!("x{index}")).collect();
    for candidates in [numbered, ["x", "y", "z"].map(String::from).to_vec()] {
        let mut names: Vec<String> = candidates;
        let found = names
            .iter()
            .take_while(|name| setup.has_column(name))
            .count();
        if let Some(later) = names[found..]
            .iter()
            .find(|name| found > 0 && setup.has_column(name))
        {
            bail!(
                InvalidInput,
                "there is a column `{later}` but no `{}`; name the coordinates with `coords`",
                names[found]
            );
        }
        if found > 0 {
            names.truncate(found);
            return Ok(names);
        }
    }
    bail!(
        NotFound,
        "there is no column `x0` or `x`; name the coordinates with the parameter `coords`"
    )
}

pub(crate) fn batch_names(setup: &Setup<'_>) -> Result<Vec<String>> {
    let usual: &[&str] = if setup.has_column("batch") {
        &["batch"]
    } else {
        &["event", "layer"]
    };
    let usual = usual
        .iter()
        .filter(|name| setup.has_column(name))
        .map(|&name| name.to_owned())
        .collect();
    Ok(setup.optional("batch")?.unwrap_or(usual))
}
