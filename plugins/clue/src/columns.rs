//! The input columns: the coordinates, the weight and the batch.

use septum_sdk::{Context, Input, Key, Length, Number, Result, ScalarType, Setup, Span};

use crate::error::{InputError, ParameterError, PeriodCountError};
use crate::{MAX_DIMS, guess};

#[derive(Clone)]
pub(crate) struct Coordinate {
    pub name: String,
    /// It is above 0, or `None` if the coordinate is not periodic.
    pub period: Option<f32>,
    /// Whether the column may have had digits that `f32` lacks. Integers convert exactly or not at
    /// all.
    pub is_rounded: bool,
    input: Input<f32>,
}

pub(crate) struct BatchColumn {
    pub name: String,
    pub key: Key,
}

struct WeightColumn {
    name: String,
    input: Input<f32>,
}

pub(crate) struct Columns {
    pub coordinates: Vec<Coordinate>,
    pub batch: Vec<BatchColumn>,
    /// `None` if every weight is 1.
    weight: Option<WeightColumn>,
}

/// The parameters that describe columns. Each is `None` if it was not given.
struct ColumnParameters {
    coords: Option<Vec<String>>,
    weight: Option<String>,
    batch: Option<Vec<String>>,
    /// A 0 stands for a coordinate that is not periodic.
    periods: Option<Vec<f32>>,
}

impl ColumnParameters {
    fn new(setup: &Setup<'_>) -> Result<Self> {
        let periods = setup.optional::<Vec<f32>>("periods")?;
        Ok(Self {
            coords: setup.optional("coords")?,
            weight: setup.optional("weight")?,
            batch: setup.optional("batch")?,
            periods: periods.filter(|periods| !periods.is_empty()),
        })
    }

    /// Checks all that does not depend on the input.
    fn check(&self) -> Result<(), ParameterError> {
        if let Some(coords) = &self.coords
            && !(1..=MAX_DIMS).contains(&coords.len())
        {
            let count = coords.len();
            return Err(ParameterError::CoordinateCount { count });
        }

        let Some(periods) = &self.periods else {
            return Ok(());
        };
        if periods.len() > MAX_DIMS || periods.iter().any(|&period| period < 0.0) {
            return Err(ParameterError::InvalidPeriods);
        }
        if let Some(coords) = &self.coords {
            check_period_count(coords, periods).map_err(ParameterError::PeriodCount)?;
        }
        Ok(())
    }
}

fn check_period_count(coordinates: &[String], periods: &[f32]) -> Result<(), PeriodCountError> {
    if coordinates.len() != periods.len() {
        return Err(PeriodCountError {
            coordinates: coordinates.to_vec(),
            periods: periods.len(),
        });
    }
    Ok(())
}

impl Columns {
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let given = ColumnParameters::new(setup)?;
        given.check()?;

        let coord_names = match given.coords {
            Some(names) => names,
            None => guess::coordinates(setup)?,
        };
        let periods = given.periods.unwrap_or(vec![0.0; coord_names.len()]);
        check_period_count(&coord_names, &periods).map_err(InputError::PeriodCount)?;

        let weight_name = match given.weight {
            Some(name) if name.is_empty() => None,
            Some(name) => Some(name),
            None => guess::weight(setup, &coord_names)?,
        };
        let batch_names = match given.batch {
            Some(names) => names,
            None => {
                let taken = [&coord_names, weight_name.as_slice()].concat();
                guess::batch(setup, &taken)?
            }
        };

        // Columns are uploaded in this order, which is that of their use.
        let mut batch = Vec::new();
        for name in batch_names {
            let key = setup.key(&name)?;
            batch.push(BatchColumn { name, key });
        }
        let mut coordinates = Vec::new();
        for (name, period) in coord_names.into_iter().zip(periods) {
            coordinates.push(Coordinate {
                input: setup.finite_input(&name)?,
                is_rounded: matches!(setup.column_type(&name), None | Some(ScalarType::F64)),
                period: (period > 0.0).then_some(period),
                name,
            });
        }
        let mut weight = None;
        if let Some(name) = weight_name {
            let input = setup.finite_input(&name)?;
            weight = Some(WeightColumn { name, input });
        }

        Ok(Self {
            coordinates,
            batch,
            weight,
        })
    }

    /// The columns in use, for the run's summary.
    pub fn describe(&self) -> String {
        let coords: Vec<&str> = self.coordinates.iter().map(|x| x.name.as_str()).collect();
        let weight = self.weight.as_ref().map_or("1", |column| &column.name);
        let mut batch: Vec<&str> = self.batch.iter().map(|key| key.name.as_str()).collect();
        if batch.is_empty() {
            batch.push("none");
        }
        format!(
            "coordinates {}; weight {weight}; batch {}",
            coords.join(", "),
            batch.join(", ")
        )
    }

    pub fn periods(&self) -> Vec<Option<f32>> {
        self.coordinates.iter().map(|x| x.period).collect()
    }

    pub fn is_periodic(&self) -> bool {
        self.coordinates.iter().any(|x| x.period.is_some())
    }

    pub fn coords<'a>(&self, cx: Context<'a>) -> Result<Vec<Span<'a, f32>>> {
        self.coordinates
            .iter()
            .map(|x| point_column(cx, x.input))
            .collect()
    }

    /// Empty if every weight is 1.
    pub fn weights<'a>(&self, cx: Context<'a>) -> Result<Span<'a, f32>> {
        match &self.weight {
            Some(column) => point_column(cx, column.input),
            None => cx.scratch("weights", 0),
        }
    }

    pub fn batch_keys<'a>(&self, cx: Context<'a>) -> Result<Vec<Span<'a, i64>>> {
        let mut columns = Vec::new();
        for column in &self.batch {
            let keys = cx.key(column.key)?;
            check_length(keys.length(), cx.length())?;
            columns.push(keys);
        }
        Ok(columns)
    }
}

/// A column that has a value for each point. One of another table may not, which is an error.
pub(crate) fn point_column<T: Number>(cx: Context<'_>, input: Input<T>) -> Result<Span<'_, T>> {
    let column = cx.input(input)?;
    check_length(column.length(), cx.length())?;
    Ok(column)
}

fn check_length(rows: Length<'_>, points: Length<'_>) -> Result<(), InputError> {
    if rows != points {
        return Err(InputError::ColumnLength {
            rows: rows.capacity(),
            points: points.capacity(),
        });
    }
    Ok(())
}
