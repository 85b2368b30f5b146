//! Frames: the groups of hits that never mix, and the table `frames` that lists them.
//!
//! A frame is a value of the column of frames. If there is a column of events too, it is a pair of
//! values. Frames are numbered in the order of events, and then of their own values.

use septum_primitives::{Compact, Gather, Groups, Sort};
use septum_sdk::{Context, Grid, Key, KeyOutput, Output, Result, Setup, Span};

use crate::error::InputError;
use crate::kernels::{MarkFirsts, MarkFirstsArgs, NumberFrames, NumberFramesArgs};
use crate::settings::Settings;

// The parts of names that resemble `event` or `frame`. An unused column with such a name makes a
// guess ambiguous.
const EVENT_STEMS: &[&str] = &["event", "evt", "evnt", "ev", "entry", "run", "batch"];
const FRAME_STEMS: &[&str] = &["frame", "timeframe", "readoutframe", "rof"];
const PREFIXES: &[&str] = &["", "i", "id", "f", "hit"];
const SUFFIXES: &[&str] = &[
    "", "id", "idx", "index", "n", "nb", "no", "nr", "num", "number", "s",
];

/// The frames that an input is first given room for: this many, and more if it has many hits.
const GUESSED_FRAMES: usize = 64;
const HITS_PER_GUESSED_FRAME: usize = 4096;

/// Whether a name is one of `stems` in some spelling: `evt`, `event_id`, `iEvent`.
fn is_spelling_of(stems: &[&str], name: &str) -> bool {
    let mut name = name.to_lowercase();
    name.retain(char::is_alphanumeric);
    PREFIXES
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix))
        .flat_map(|rest| stems.iter().filter_map(|stem| rest.strip_prefix(stem)))
        .any(|suffix| SUFFIXES.contains(&suffix))
}

/// The column that `parameter` names, or else the one that has the parameter's own name.
fn choose_column(setup: &mut Setup<'_>, parameter: &str, stems: &[&str]) -> Result<Option<String>> {
    match setup.optional::<String>(parameter)? {
        Some(name) if name.is_empty() => Ok(None),
        Some(name) => Ok(Some(name)),
        None => {
            let chosen = setup.has_column(parameter).then(|| parameter.to_owned());
            setup.guess(parameter, chosen.as_slice(), |name| {
                is_spelling_of(stems, name)
            })?;
            Ok(chosen)
        }
    }
}

/// A key column, and a column of another table that is filled with its values.
struct CopiedKey {
    /// The name of the key column.
    name: String,
    key: Key,
    output: KeyOutput,
}

impl CopiedKey {
    fn new(setup: &mut Setup<'_>, name: &str, table: &str, output_name: &str) -> Result<Self> {
        let key = setup.key(name)?;
        Ok(Self {
            name: name.to_owned(),
            key,
            output: setup.key_output_in(table, output_name, key)?,
        })
    }
}

/// Makes the table `frames`.
pub(crate) struct Frames {
    /// The input's columns of events and of frames, or one that stands for the frames, or none.
    keys: Vec<CopiedKey>,
    /// Where there are none, the table has the one frame 0.
    only_frame: Option<Output<i64>>,
    mark_firsts: MarkFirsts,
    groups: Groups,
    compact: Compact,
    number_frames: NumberFrames,
    gather_keys: Gather<i64>,
    gather_rows: Gather<u32>,
    sort_signed: Sort<i64>,
    sort_unsigned: Sort<u64>,
}

/// Each row's frame, as `key_hits` takes it. The spans are empty for one frame.
pub(crate) struct FrameNumbers<'a> {
    /// By row: the first row of its frame.
    pub first_rows: Span<'a, u32>,
    /// By frame: its first row.
    pub starts: Span<'a, u32>,
    /// At the first row of each frame: its number.
    pub numbers: Span<'a, u32>,
}

impl Frames {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        let event = choose_column(setup, "event", EVENT_STEMS)?;
        let frame = choose_column(setup, "frame", FRAME_STEMS)?;

        let mut keys = Vec::new();
        let mut only_frame = None;
        match (event, frame) {
            (Some(event), Some(frame)) if !event.eq_ignore_ascii_case(&frame) => {
                keys.push(CopiedKey::new(setup, &event, "frames", "event")?);
                keys.push(CopiedKey::new(setup, &frame, "frames", "frame")?);
            }
            (_, Some(name)) | (Some(name), None) => {
                keys.push(CopiedKey::new(setup, &name, "frames", "frame")?);
            }
            (None, None) => only_frame = Some(setup.output_in("frames", "frame")?),
        }

        Ok(Self {
            keys,
            only_frame,
            mark_firsts: MarkFirsts::with_constants(setup, &settings.constants)?,
            groups: Groups::new(setup)?,
            compact: Compact::new(setup)?,
            number_frames: NumberFrames::with_constants(setup, &settings.constants)?,
            gather_keys: Gather::new(setup)?,
            gather_rows: Gather::new(setup)?,
            sort_signed: Sort::new(setup)?,
            sort_unsigned: Sort::new(setup)?,
        })
    }

    /// The columns in use, for the run's summary.
    pub fn describe(&self) -> String {
        let names: Vec<&str> = self.keys.iter().map(|key| key.name.as_str()).collect();
        if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        }
    }

    /// Numbers the frames that have hits, and writes their table.
    pub fn number<'a>(&self, cx: Context<'a>) -> Result<FrameNumbers<'a>> {
        if let Some(output) = self.only_frame {
            cx.output(output, &cx.filled("frames", 1, 0)?)?;
            return Ok(FrameNumbers {
                first_rows: cx.scratch("frames", 0)?,
                starts: cx.scratch("frames", 0)?,
                numbers: cx.scratch("frames", 0)?,
            });
        }

        let columns = self.key_columns(cx)?;
        let first_rows = self.groups.first_rows(cx, &columns)?;
        let is_first = cx.scratch("firsts", cx.length())?;
        let args = MarkFirstsArgs {
            first_rows: &first_rows,
            is_first: &is_first,
        };
        self.mark_firsts.launch(cx, Grid::items(cx.rows()), args)?;
        let firsts = self.compact.select(cx, &is_first)?;
        let guess = GUESSED_FRAMES.max(cx.rows() / HITS_PER_GUESSED_FRAME);
        let frame_count = cx.guessed_length("frames", &firsts.count, guess)?;

        // The guess may be more than there are rows, so the rows are copied.
        let unsorted = cx.scratch("frames", frame_count)?;
        let copied = 0..unsorted.len().min(firsts.indices.len());
        unsorted
            .slice(copied.clone())?
            .copy_from(&firsts.indices.slice(copied)?)?;
        let starts = self.sort(cx, &columns, unsorted)?;
        for (key, column) in self.keys.iter().zip(&columns) {
            cx.key_output(key.output, &self.gather_keys.run(cx, column, &starts)?)?;
        }

        let numbers = cx.scratch("frame numbers", cx.rows())?;
        let args = NumberFramesArgs {
            starts: &starts,
            numbers: &numbers,
        };
        self.number_frames
            .launch(cx, Grid::items(starts.len()), args)?;
        Ok(FrameNumbers {
            first_rows,
            starts,
            numbers,
        })
    }

    /// Sorts `rows` by their values in the key columns.
    fn sort<'a>(
        &self,
        cx: Context<'a>,
        columns: &[Span<'_, i64>],
        mut rows: Span<'a, u32>,
    ) -> Result<Span<'a, u32>> {
        // The sorts are stable, so the last one decides first.
        for (copied, column) in self.keys.iter().zip(columns).rev() {
            let values = self.gather_keys.run(cx, column, &rows)?;
            let order = if copied.key.is_unsigned() {
                self.sort_unsigned.run(cx, &values.cast()?)?.rows
            } else {
                self.sort_signed.run(cx, &values)?.rows
            };
            rows = self.gather_rows.run(cx, &rows, &order)?;
        }
        Ok(rows)
    }

    /// The key columns, each with a value for every hit.
    fn key_columns<'a>(&self, cx: Context<'a>) -> Result<Vec<Span<'a, i64>>> {
        let mut columns = Vec::new();
        for CopiedKey { name, key, .. } in &self.keys {
            let column = cx.key(*key)?;
            if column.length() != cx.length() {
                let error = InputError::ColumnLength {
                    column: name.clone(),
                    rows: column.len(),
                    hits: cx.rows(),
                };
                return Err(error.into());
            }
            columns.push(column);
        }
        Ok(columns)
    }
}

/// The columns that name a row's frame in a later table: `event` if there is one, and `frame`.
pub(crate) struct FrameColumns {
    event: Option<CopiedKey>,
    frame: CopiedKey,
}

impl FrameColumns {
    pub fn new(setup: &mut Setup<'_>, table: &str) -> Result<Self> {
        let event = if setup.has_column("frames.event") {
            Some(CopiedKey::new(setup, "frames.event", table, "event")?)
        } else {
            None
        };
        let frame = CopiedKey::new(setup, "frames.frame", table, "frame")?;
        Ok(Self { event, frame })
    }

    pub fn has_events(&self) -> bool {
        self.event.is_some()
    }

    /// Each frame's own value.
    pub fn values<'a>(&self, cx: Context<'a>) -> Result<Span<'a, i64>> {
        cx.key(self.frame.key)
    }

    /// Each frame's event. It is empty if there are no events.
    pub fn events<'a>(&self, cx: Context<'a>) -> Result<Span<'a, i64>> {
        match &self.event {
            Some(event) => cx.key(event.key),
            None => cx.scratch("events", 0),
        }
    }

    /// Writes the columns. `events` is ignored if there are no events.
    pub fn write(
        &self,
        cx: Context<'_>,
        frames: &Span<'_, i64>,
        events: &Span<'_, i64>,
    ) -> Result<()> {
        if let Some(event) = &self.event {
            cx.key_output(event.output, events)?;
        }
        cx.key_output(self.frame.output, frames)
    }
}
