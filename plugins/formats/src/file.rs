//! An open table: one file, or the parts of a dataset.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use septum_core::{Result, ScalarType, bail};
use sha2::{Digest, Sha256};

use crate::error::catch_panic;
use crate::folder::{self, Partition};
use crate::lists::{self, EVENT_COLUMN};
use crate::numbers::DecimalHint;
use crate::seekable::SeekableFile;
use crate::{FormatError, Listing, ReadOptions, Reader, contents, limits, numbers, stored};

/// A table whose columns are known. [`TableFile::read`] decodes those that are wanted.
#[derive(Clone)]
pub struct TableFile {
    pub(crate) name: String,
    pub(crate) options: ReadOptions,
    /// Those of the members' readers, and then those of their partitions.
    pub(crate) fields: Vec<FieldRef>,
    pub(crate) members: Arc<[Member]>,
    /// Whether a read of lists gives a row for each item.
    pub(crate) has_item_rows: bool,
    /// The position of the column that septum makes of the numbers of the rows.
    pub(crate) row_numbers: Option<usize>,
    sha256: Option<String>,
}

/// One file of a table.
pub(crate) struct Member {
    pub name: String,
    pub reader: Box<dyn Reader>,
    pub partitions: Vec<Partition>,
    /// How much of it is held in memory.
    pub size_bytes: u64,
    sha256: Option<String>,
}

impl Member {
    fn new(name: &str, reader: Box<dyn Reader>) -> Self {
        Self {
            name: name.to_owned(),
            reader,
            partitions: Vec::new(),
            size_bytes: 0,
            sha256: None,
        }
    }

    fn open(path: &Path, options: &ReadOptions, wants_digest: bool) -> Result<Self> {
        let name = describe(path);
        let open = || {
            if let Some(mut file) = SeekableFile::find(path)? {
                let sha256 = wants_digest.then(|| file.sha256()).transpose()?;
                let member = Self::new(&name, file.open(options)?);
                return Ok(Self { sha256, ..member });
            }

            let stored = contents::read(path, options)?;
            let sha256 = wants_digest.then(|| hex::encode(Sha256::digest(&stored)));
            let bytes = contents::unpack(stored, path, options)?;
            let size_bytes = bytes.len() as u64;
            let format = contents::format_of(&bytes, path)?;
            let reader = catch_panic(|| format.open(bytes.into(), options))?;
            Ok(Self {
                size_bytes,
                sha256,
                ..Self::new(&name, reader)
            })
        };
        open().map_err(|error: FormatError| error.in_file(&name))
    }

    fn fields(&self) -> Vec<FieldRef> {
        let partitions = self.partitions.iter().map(|partition| {
            Arc::new(stored::text_field(
                partition.column.as_bytes(),
                DecimalHint::Point,
                0,
            ))
        });
        self.reader
            .schema()
            .fields()
            .iter()
            .cloned()
            .chain(partitions)
            .collect()
    }
}

fn describe(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

impl TableFile {
    /// Opens a file, a [dataset](crate::is_dataset), or standard input if the path is `-`. A file's
    /// first bytes tell its format, whatever its name.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::new(path, options, false)
    }

    /// Like [`TableFile::open`], and finds [`TableFile::sha256`] of the very bytes that are read.
    pub fn open_with_digest(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::new(path, options, true)
    }

    /// A table that is in no file, and is read by the same rules. Messages call it `name`.
    pub fn from_reader(name: &str, reader: Box<dyn Reader>) -> Result<Self> {
        let options = ReadOptions {
            max_size_bytes: u64::MAX,
            ..ReadOptions::default()
        };
        let members = vec![Member::new(name, reader)];
        Self::of_members(name.to_owned(), members, &options, None)
    }

    fn new(path: &Path, options: &ReadOptions, wants_digest: bool) -> Result<Self> {
        let members;
        let sha256;
        if folder::is_dataset(path) {
            members = open_parts(path, options, wants_digest)?;
            sha256 = wants_digest.then(|| digest_of_parts(&members));
        } else {
            members = vec![Member::open(path, options, wants_digest)?];
            sha256 = members[0].sha256.clone();
        }
        Self::of_members(describe(path), members, options, sha256)
    }

    fn of_members(
        name: String,
        members: Vec<Member>,
        options: &ReadOptions,
        sha256: Option<String>,
    ) -> Result<Self> {
        let in_file = |error: FormatError| error.in_file(&name);
        let mut fields = members[0].fields();
        limits::check_columns(fields.len()).map_err(in_file)?;
        if let Some(names) = &options.columns {
            fields = renamed(&fields, names).map_err(in_file)?;
        }
        Ok(Self {
            name,
            options: options.clone(),
            fields,
            members: members.into(),
            has_item_rows: false,
            row_numbers: None,
            sha256,
        })
    }

    /// The same table with a row for each item of its lists, if it has lists.
    ///
    /// That holds for a read in which a step needs a column of lists. The row's other values are then
    /// repeated. Unless the table has a column `event`, it gets one with the numbers of its rows.
    pub fn with_item_rows(&self) -> Option<Self> {
        if !(0..self.fields.len()).any(|position| self.has_lists(position)) {
            return None;
        }
        let mut file = self.clone();
        file.has_item_rows = true;
        if !self
            .columns()
            .any(|(name, _)| name.eq_ignore_ascii_case(EVENT_COLUMN))
        {
            file.row_numbers = Some(file.fields.len());
            let field = Field::new(EVENT_COLUMN, DataType::Int64, false);
            file.fields.push(Arc::new(field));
        }
        Some(file)
    }

    /// Whether the column at `position` has a list in each row.
    pub fn has_lists(&self, position: usize) -> bool {
        lists::item_field(self.fields[position].data_type()).is_some()
    }

    /// The field of the column at `position` with the type of its items, if it has lists.
    pub(crate) fn item_field(&self, position: usize) -> FieldRef {
        let field = &self.fields[position];
        match lists::item_field(field.data_type()) {
            Some(item) => Arc::new(Field::clone(item).with_name(field.name())),
            None => field.clone(),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The SHA-256 of the file as it is stored, in hexadecimal, if that was asked for.
    pub fn sha256(&self) -> Option<&str> {
        self.sha256.as_deref()
    }

    /// Each column's name, and the type that holds its values exactly if it has numbers. A text
    /// file leaves that open.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Option<ScalarType>)> {
        self.fields.iter().map(|field| {
            let item = lists::item_field(field.data_type()).filter(|_| self.has_item_rows);
            let data_type = item.unwrap_or(field).data_type();
            (field.name().trim(), numbers::number_type(data_type))
        })
    }
}

fn open_parts(dataset: &Path, options: &ReadOptions, wants_digest: bool) -> Result<Vec<Member>> {
    let shape = |member: &Member| -> Vec<_> {
        let fields = member.fields().into_iter();
        fields
            .map(|field| (field.name().clone(), field.data_type().clone()))
            .collect()
    };
    let mut members: Vec<Member> = Vec::new();
    let mut size_bytes = 0;
    for path in Listing::parts(dataset)? {
        let mut member = Member::open(&path, options, wants_digest)?;
        let stored = member.reader.schema();
        member.partitions = folder::partitions(dataset, &path);
        // Some writers store the partition's column in the files too.
        member
            .partitions
            .retain(|partition| stored.column_with_name(&partition.column).is_none());
        if let Some(first) = members
            .first()
            .filter(|first| shape(first) != shape(&member))
        {
            bail!(
                InvalidInput,
                "`{}` and `{}` are parts of one table, but their columns differ",
                first.name,
                member.name
            );
        }
        size_bytes += member.size_bytes;
        limits::check_size(size_bytes, options)
            .map_err(|error| error.in_file(&describe(dataset)))?;
        members.push(member);
    }
    Ok(members)
}

fn digest_of_parts(members: &[Member]) -> String {
    let mut hasher = Sha256::new();
    for member in members {
        hasher.update(member.sha256.as_deref().unwrap_or_default());
        for Partition { column, value } in &member.partitions {
            hasher.update(format!("/{column}={value:?}"));
        }
    }
    hex::encode(hasher.finalize())
}

/// The fields under other names. A name that the file has at another position is surely a slip.
fn renamed(fields: &[FieldRef], names: &[String]) -> Result<Vec<FieldRef>, FormatError> {
    if names.len() != fields.len() {
        return Err(FormatError::invalid(format_args!(
            "it has {} columns, but {} names were given",
            fields.len(),
            names.len()
        )));
    }
    let key = |name: &str| name.trim().to_lowercase();
    let own_positions: HashMap<String, usize> = fields
        .iter()
        .enumerate()
        .map(|(position, field)| (key(field.name()), position))
        .collect();
    for (position, name) in names.iter().enumerate() {
        if let Some(own) = own_positions.get(&key(name))
            && !name.is_empty()
            && key(fields[position].name()) != key(name)
        {
            return Err(FormatError::invalid(format_args!(
                "its header has `{name}` as column {}, but the given names have it as column {}",
                own + 1,
                position + 1
            )));
        }
    }
    let rename =
        |(field, name): (&FieldRef, &String)| Arc::new(stored::renamed(Field::clone(field), name));
    Ok(fields.iter().zip(names).map(rename).collect())
}
