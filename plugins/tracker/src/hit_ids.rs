//! The columns `h0`, `h1`, … of the table `tracks`, which identify each track's hits.

use septum_sdk::{Context, Input, Key, KeyOutput, Output, Result, Setup, Span};

use crate::settings::Settings;

/// The input's column that names the hits, if it has one.
pub(crate) fn column(setup: &Setup<'_>) -> Result<Option<String>> {
    Ok(match setup.optional::<String>("hit_id")? {
        Some(name) => Some(name).filter(|name| !name.is_empty()),
        None => setup.has_column("hit_id").then(|| "hit_id".to_owned()),
    })
}

pub(crate) enum HitIds {
    /// By their rows in the input.
    Rows { outputs: Vec<Output<i64>> },
    /// By a column of integers of any width and sign.
    Keys { key: Key, outputs: Vec<KeyOutput> },
    /// By a column that must fit a signed type, since a hole is -1.
    Signed {
        ids: Input<i64>,
        outputs: Vec<Output<i64>>,
    },
}

impl HitIds {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        let Some(name) = column(setup)? else {
            let outputs = settings.hit_outputs(setup, "tracks")?;
            return Ok(Self::Rows { outputs });
        };
        if settings.max_holes != 0 {
            return Ok(Self::Signed {
                ids: setup.input(&name)?,
                outputs: settings.hit_outputs(setup, "tracks")?,
            });
        }

        let key = setup.key(&name)?;
        let outputs = settings
            .hit_columns()
            .map(|name| setup.key_output_in("tracks", &name, key))
            .collect::<Result<_>>()?;
        Ok(Self::Keys { key, outputs })
    }

    /// By row, or empty for the row numbers.
    pub fn values<'a>(&self, cx: Context<'a>) -> Result<Span<'a, i64>> {
        match self {
            Self::Rows { .. } => cx.scratch("hit ids", 0),
            Self::Keys { key, .. } => cx.key(*key),
            Self::Signed { ids, .. } => cx.input(*ids),
        }
    }

    pub fn write(&self, cx: Context<'_>, layer: usize, ids: &Span<'_, i64>) -> Result<()> {
        match self {
            Self::Rows { outputs } | Self::Signed { outputs, .. } => cx.output(outputs[layer], ids),
            Self::Keys { outputs, .. } => cx.key_output(outputs[layer], ids),
        }
    }
}
