//! Reads the wanted columns of a table. Main inputs and side tables, of any format, all pass here.
//!
//! The parts of a file are decoded side by side, and each batch is converted while it is in the
//! cache.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, Int64Array, RecordBatch};
use arrow_buffer::Buffer;
use arrow_schema::{Field, FieldRef};
use septum_core::{Error, Result, ScalarType};
use septum_sdk::Need;

use crate::error::catch_panic;
use crate::file::Member;
use crate::lists::{Expansion, Items};
use crate::numbers::{self, BadCell, Converted, DecimalMarks, Evidence};
use crate::{FormatError, StoredColumn, TableFile, Threads, limits, stored};

/// What is asked of the memory before each batch of a large file, beside the batch's own size.
const HEADROOM_BYTES: u64 = 32 << 20;

/// A column to read.
#[derive(Debug, Clone, Copy)]
pub struct Request {
    /// Its position among the table's columns.
    pub position: usize,
    /// What a step needs of it, or `None` for its values as they are stored.
    pub need: Option<Need>,
}

/// A column that was read.
pub enum Values {
    /// Numbers that meet the request's need.
    Numbers {
        /// Their type.
        ty: ScalarType,
        /// Their bytes, in pieces that follow each other.
        pieces: Vec<Buffer>,
        /// Whether they are floats that were read from text, all of it integers, and so are exact.
        were_integers: bool,
    },
    /// The values as they are stored.
    Stored(StoredColumn),
}

/// One request's share of a batch.
enum Piece {
    Numbers(Converted),
    Stored(ArrayRef),
    /// Those of its rows, which are known when the batches before it are.
    RowNumbers,
}

struct Batch {
    /// As the file has them.
    rows: usize,
    /// If its pieces have a value for each item of its lists.
    expansion: Option<Expansion>,
    /// One for each request.
    pieces: Vec<Piece>,
}

/// A part of a member, and the batches that were read from it.
struct Part<'a> {
    member: &'a Member,
    index: usize,
    batches: Vec<Batch>,
    failure: Option<Failure>,
}

enum Failure {
    File(FormatError),
    /// Its row counts from the start of the part.
    Cell {
        position: usize,
        cell: BadCell,
    },
}

/// One call of [`TableFile::read`].
struct Reading<'a> {
    file: &'a TableFile,
    requests: &'a [Request],
    /// The positions that the readers are asked for, which ascend.
    positions: Vec<usize>,
    /// The column whose lists decide the rows, if any do.
    leading_lists: Option<usize>,
    /// For each request, the field of the values that it gets.
    fields: Vec<FieldRef>,
    /// How many columns the readers have. The others are partitions.
    stored_columns: usize,
    rows: AtomicU64,
    unpacked_bytes: AtomicU64,
    /// What the pieces take, with the file's own bytes.
    held_bytes: AtomicU64,
}

impl TableFile {
    /// The number of rows, and the values for each request. An error names the file, the column,
    /// and the line or row.
    pub fn read(
        &self,
        requests: &[Request],
        threads: &dyn Threads,
    ) -> Result<(usize, Vec<Values>)> {
        let reading = Reading::new(self, requests).map_err(|error| error.in_file(&self.name))?;
        let parts = reading.read_parts(threads);
        let rows = Rows {
            file: self,
            parts: &parts,
        };
        let mut first_row = 0;
        for part in &parts {
            match &part.failure {
                Some(Failure::File(error)) => return Err(error.in_file(&part.member.name)),
                Some(Failure::Cell { position, cell }) => {
                    return Err(rows.refuse(*position, first_row + cell.row, &cell.message));
                }
                None => first_row += part.rows(),
            }
        }
        let values_per_column = rows.batches().map(Batch::len).sum();
        limits::check_rows(values_per_column as u64).map_err(|error| error.in_file(&self.name))?;
        Ok((values_per_column, reading.join(&rows)?))
    }
}

impl Batch {
    /// How many values each piece has.
    fn len(&self) -> usize {
        self.expansion
            .as_ref()
            .map_or(self.rows, |expansion| expansion.rows().len())
    }

    /// The row that the value at `index` of a piece is from.
    fn row_of(&self, index: usize) -> usize {
        row_of(self.expansion.as_ref(), index)
    }
}

fn row_of(expansion: Option<&Expansion>, index: usize) -> usize {
    let row = expansion.and_then(|expansion| expansion.rows().get(index));
    row.map_or(index, |&row| row as usize)
}

impl Part<'_> {
    fn rows(&self) -> usize {
        self.batches.iter().map(|batch| batch.rows).sum()
    }
}

impl<'a> Reading<'a> {
    fn new(file: &'a TableFile, requests: &'a [Request]) -> Result<Self, FormatError> {
        for request in requests {
            let Some(field) = file.fields.get(request.position) else {
                return Err(FormatError::invalid(format_args!(
                    "it has no column {}",
                    request.position + 1
                )));
            };
            stored::check_supported(field)?;
        }
        let stored_columns = file.members[0].reader.schema().fields().len();
        let mut positions: Vec<usize> = requests.iter().map(|request| request.position).collect();
        positions.retain(|&position| position < stored_columns);
        positions.sort_unstable();
        positions.dedup();

        let file_bytes = file.members.iter().map(|member| member.size_bytes).sum();
        let sizes = file
            .members
            .iter()
            .map(|member| member.reader.unpacked_bytes(&positions));
        let unpacked_bytes = sizes.fold(0, u64::saturating_add);
        limits::check_size(unpacked_bytes, &file.options)?;
        // A decoder holds a page or a buffer beside the column that it makes of it.
        limits::check_memory(file_bytes, unpacked_bytes.saturating_mul(2))?;

        let is_needed_list = |request: &&Request| {
            file.has_item_rows && request.need.is_some() && file.has_lists(request.position)
        };
        let leading_lists = requests
            .iter()
            .find(is_needed_list)
            .map(|request| request.position);
        let field_of = |request: &Request| match leading_lists {
            Some(_) => file.item_field(request.position),
            None => file.fields[request.position].clone(),
        };
        Ok(Self {
            file,
            requests,
            leading_lists,
            fields: requests.iter().map(field_of).collect(),
            positions,
            stored_columns,
            rows: AtomicU64::new(0),
            unpacked_bytes: AtomicU64::new(0),
            held_bytes: AtomicU64::new(file_bytes),
        })
    }

    /// The parts in order. Those after one that failed may be empty.
    fn read_parts(&self, threads: &dyn Threads) -> Vec<Part<'a>> {
        let members = self.file.members.iter();
        let parts: Vec<(&Member, usize)> = members
            .flat_map(|member| (0..member.reader.parts()).map(move |index| (member, index)))
            .collect();
        let first_failed = AtomicUsize::new(usize::MAX);
        threads.map(parts.len(), |at| {
            let (member, index) = parts[at];
            let mut part = Part {
                member,
                index,
                batches: Vec::new(),
                failure: None,
            };
            if at < first_failed.load(Relaxed) {
                self.read_part(&mut part);
            }
            if part.failure.is_some() {
                first_failed.fetch_min(at, Relaxed);
            }
            part
        })
    }

    fn read_part(&self, part: &mut Part<'_>) {
        let member = part.member;
        let index = part.index;
        let mut first_row = 0;
        let mut sink = |batch: RecordBatch| {
            self.check_limits(&batch)?;
            match self.convert(member, &batch) {
                Ok(converted) => part.batches.push(converted),
                Err((position, cell)) => {
                    let cell = BadCell {
                        row: first_row + cell.row,
                        ..cell
                    };
                    let stop = FormatError::invalid(&cell.message);
                    part.failure = Some(Failure::Cell { position, cell });
                    return Err(stop);
                }
            }
            first_row += batch.num_rows();
            Ok(())
        };
        if let Err(error) = catch_panic(|| member.reader.read(index, &self.positions, &mut sink)) {
            part.failure.get_or_insert(Failure::File(error));
        }
    }

    fn check_limits(&self, batch: &RecordBatch) -> Result<(), FormatError> {
        let add =
            |total: &AtomicU64, more: u64| total.fetch_add(more, Relaxed).saturating_add(more);
        let rows = batch.num_rows() as u64;
        limits::check_rows(add(&self.rows, rows))?;
        let sizes = batch
            .columns()
            .iter()
            .map(|array| limits::expanded_bytes(array));
        let batch_bytes = sizes.fold(0, u64::saturating_add);
        limits::check_size(add(&self.unpacked_bytes, batch_bytes), &self.file.options)?;

        let piece_bytes = |request: &Request| match request.need {
            Some(need) => rows * need.type_for(None).size_bytes() as u64,
            None => {
                batch_bytes / self.positions.len().max(1) as u64 + rows * size_of::<i32>() as u64
            }
        };
        let more_bytes = self.requests.iter().map(piece_bytes).sum();
        let held_bytes = add(&self.held_bytes, more_bytes);
        let headroom = if held_bytes > HEADROOM_BYTES {
            HEADROOM_BYTES
        } else {
            0
        };
        limits::check_memory(held_bytes, more_bytes + headroom)
    }

    /// A piece for each request, or else the position of the column with the first bad cell.
    fn convert(&self, member: &Member, batch: &RecordBatch) -> Result<Batch, (usize, BadCell)> {
        let expansion = match self.leading_lists {
            Some(position) => {
                let expansion = self.expansion(position, &self.array(member, batch, position));
                Some(expansion.map_err(|error| (position, error.into()))?)
            }
            None => None,
        };

        let mut pieces = Vec::with_capacity(self.requests.len());
        let mut first_bad: Option<(usize, BadCell)> = None;
        for (&Request { position, need }, field) in self.requests.iter().zip(&self.fields) {
            if Some(position) == self.file.row_numbers {
                pieces.push(Piece::RowNumbers);
                continue;
            }
            let array = self.array(member, batch, position);
            match to_piece(field, array, need, expansion.as_ref()) {
                Ok(piece) => pieces.push(piece),
                Err(cell)
                    if first_bad
                        .as_ref()
                        .is_none_or(|(_, first)| cell.row < first.row) =>
                {
                    first_bad = Some((position, cell));
                }
                Err(_) => {}
            }
        }
        match first_bad {
            Some(bad) => Err(bad),
            None => Ok(Batch {
                rows: batch.num_rows(),
                expansion,
                pieces,
            }),
        }
    }

    /// What `batch` has of the column at `position`, which may be a partition.
    fn array(&self, member: &Member, batch: &RecordBatch, position: usize) -> ArrayRef {
        let Some(partition) = position.checked_sub(self.stored_columns) else {
            let index = self.positions.partition_point(|&other| other < position);
            return batch.column(index).clone();
        };
        let value = member.partitions[partition].value.as_deref();
        let values = std::iter::repeat_n(value, batch.num_rows());
        Arc::new(BinaryArray::from_iter(values))
    }

    fn expansion(&self, position: usize, lists: &ArrayRef) -> Result<Expansion, FormatError> {
        let lengths = Items::of(lists)?.lengths;
        // Each request gets a value for each item, and so does the expansion itself.
        let items = lengths.iter().sum::<usize>() as u64;
        let more_bytes = items * (self.requests.len() as u64 + 1) * size_of::<u64>() as u64;
        let held_bytes = self.held_bytes.fetch_add(more_bytes, Relaxed);
        limits::check_memory(held_bytes, more_bytes)?;
        Ok(Expansion::new(self.file.fields[position].name(), lengths))
    }

    /// Puts the pieces together, and judges what only a whole column or file can show.
    fn join(&self, rows: &Rows<'_>) -> Result<Vec<Values>> {
        let mut marks = DecimalMarks::default();
        let mut columns = Vec::new();
        for (index, &Request { position, need }) in self.requests.iter().enumerate() {
            let field = &self.fields[index];
            let refuse = |cell: BadCell| rows.refuse_value(position, cell.row, &cell.message);
            let mut evidence = Evidence::default();
            let mut pieces = Vec::new();
            let mut arrays = Vec::new();
            let mut first_row = 0;
            let mut first_value = 0;
            for batch in rows.batches() {
                let numbered;
                let mut piece = &batch.pieces[index];
                if let Piece::RowNumbers = piece {
                    let numbers = (0..batch.len()).map(|at| (first_row + batch.row_of(at)) as i64);
                    let array = Arc::new(Int64Array::from_iter_values(numbers));
                    numbered = to_piece(field, array, need, None).map_err(refuse)?;
                    piece = &numbered;
                }
                match piece {
                    Piece::Stored(array) => arrays.push(array.clone()),
                    Piece::Numbers(converted) => {
                        evidence.append(&converted.evidence, first_value);
                        pieces.push(converted.bytes.clone());
                    }
                    Piece::RowNumbers => unreachable!("they have just been made"),
                }
                first_row += batch.rows;
                first_value += batch.len();
            }
            columns.push(match need {
                None => Values::Stored(self.join_stored(position, field, &arrays, rows)?),
                Some(need) => {
                    let ty = evidence.column_type(field, need);
                    marks.add(position, field, &evidence);
                    Values::Numbers {
                        ty: ty.map_err(refuse)?,
                        pieces,
                        were_integers: evidence.has_only_integers(field),
                    }
                }
            });
        }
        match marks.doubt() {
            Some((position, cell)) => Err(rows.refuse_value(position, cell.row, &cell.message)),
            None => Ok(columns),
        }
    }

    fn join_stored(
        &self,
        position: usize,
        field: &FieldRef,
        arrays: &[ArrayRef],
        rows: &Rows<'_>,
    ) -> Result<StoredColumn> {
        let held_bytes = self.held_bytes.load(Relaxed);
        let mut column = catch_panic(|| StoredColumn::join(field, arrays, held_bytes))
            .map_err(|error| error.in_file(&self.file.name))?;
        if stored::is_text(field) {
            let mut cells = arrays
                .iter()
                .flat_map(|array| array.as_binary::<i32>().iter().flatten());
            let is_ascii = arrays
                .iter()
                .all(|array| array.as_binary::<i32>().value_data().is_ascii());
            let row = if is_ascii {
                None
            } else {
                cells.position(|cell| str::from_utf8(cell).is_err())
            };
            let in_header = stored::line_of_undecoded_name(field).map(|line| {
                let message = format!("the name `{}` {}", field.name(), stored::NOT_UTF8);
                FormatError::Invalid {
                    line: Some(line),
                    message,
                }
                .in_file(&self.file.name)
            });
            let in_cell = || {
                Some(rows.refuse_value(position, row?, &format!("the cell {}", stored::NOT_UTF8)))
            };
            column.not_utf8 = in_header.or_else(in_cell);
        }
        Ok(column)
    }
}

/// What a request with `need` gets of `array`. The row of an error is one of `array`.
fn to_piece(
    field: &Field,
    array: ArrayRef,
    need: Option<Need>,
    expansion: Option<&Expansion>,
) -> Result<Piece, BadCell> {
    let array = match expansion {
        Some(expansion) => expansion.apply(&array)?,
        None => array,
    };
    let Some(need) = need else {
        return Ok(Piece::Stored(array));
    };
    match numbers::convert(field, &array, need) {
        Ok(converted) => Ok(Piece::Numbers(converted)),
        Err(cell) => Err(BadCell {
            row: row_of(expansion, cell.row),
            ..cell
        }),
    }
}

/// Says where a row of the table is in its files.
struct Rows<'a> {
    file: &'a TableFile,
    parts: &'a [Part<'a>],
}

impl Rows<'_> {
    fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.parts.iter().flat_map(|part| &part.batches)
    }

    /// An error about the value at `index` of a whole column that has been read.
    fn refuse_value(&self, position: usize, mut index: usize, message: &str) -> Error {
        let mut row = 0;
        for batch in self.batches() {
            if index < batch.len() {
                row += batch.row_of(index);
                break;
            }
            index -= batch.len();
            row += batch.rows;
        }
        self.refuse(position, row, message)
    }

    /// An error about the cell in the column at `position`, and in `row` of the whole table.
    fn refuse(&self, position: usize, row: usize, message: &str) -> Error {
        let mut row_in_part = row;
        let mut row_in_member = row;
        let mut parts = self.parts.iter().peekable();
        let mut place = None;
        while let Some(part) = parts.next() {
            // The batch that failed is not among a part's rows.
            if row_in_part < part.rows() || part.failure.is_some() {
                place = Some(part);
                break;
            }
            row_in_part -= part.rows();
            if parts
                .peek()
                .is_some_and(|next| !std::ptr::eq(next.member, part.member))
            {
                row_in_member = row_in_part;
            }
        }
        let name = place.map_or(&self.file.name, |part| &part.member.name);
        let line = place.and_then(|part| part.member.reader.line(part.index, row_in_part));
        let column = self.file.fields[position].name().trim();
        let message = match line {
            Some(_) => format!("column `{column}`: {message}"),
            None => format!("column `{column}`: row {}: {message}", row_in_member + 1),
        };
        FormatError::Invalid { line, message }.in_file(name)
    }
}
