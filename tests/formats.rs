//! Table files through the library: a format that a program registers, and text that is written
//! and read again.

use std::io::Write;
use std::sync::Arc;

use proptest::prelude::{any, prop, proptest};
use proptest::test_runner::{Config, RngSeed};
use septum::formats::arrow_array::cast::AsArray;
use septum::formats::arrow_array::types::Int32Type;
use septum::formats::arrow_array::{ArrayRef, RecordBatch, UInt8Array};
use septum::formats::bytes::Bytes;
use septum::formats::{FormatError, Reader, StoredColumn, TableFormat, Threads};
use septum::sdk::{Parameters, Registry, Strings, Table};
use septum::workflow::Workflow;
use septum::workflow::files::{self, ReadOptions, Source};
use septum::workflow::runner::{Job, RunOptions, Runner};
use septum::{Device, Options};

/// One byte for each row: `x` when it is read, and the first column when it is written.
struct OneByte;

impl TableFormat for OneByte {
    fn name(&self) -> &'static str {
        "bytes"
    }

    fn recognises(&self, _start: &[u8]) -> bool {
        false
    }

    fn has_signature(&self) -> bool {
        false
    }

    fn open(&self, bytes: Bytes, _: &ReadOptions) -> Result<Box<dyn Reader>, FormatError> {
        let x: ArrayRef = Arc::new(UInt8Array::from_iter_values(bytes));
        Ok(Box::new(RecordBatch::try_from_iter([("x", x)])?))
    }

    fn write(
        &self,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        _: &dyn Threads,
    ) -> Result<(), FormatError> {
        let values = table.column(0).as_primitive::<Int32Type>().values();
        Ok(out.write_all(&values.iter().map(|&value| value as u8).collect::<Vec<_>>())?)
    }
}

septum::formats::register_format!(OneByte);

#[test]
fn a_runner_reads_and_writes_a_format_that_a_program_registers() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("in")).unwrap();
    std::fs::write(folder.path().join("in/a.bytes"), [10, 11, 200, 50, 51]).unwrap();
    let mut job = Job::new(Workflow::find("clue", &Registry::linked().unwrap()).unwrap());
    job.parameters = Parameters::new().with("dc", 2).with("rhoc", 1.5);
    job.inputs.push(folder.path().join("in"));
    let mut options = RunOptions::default();
    options.output = Some(folder.path().join("out"));
    options.file_type = Some("bytes".parse().unwrap());

    let report = Runner::new(job)
        .unwrap()
        .run(&options, &Options::default(), &())
        .unwrap();
    assert_eq!(report.inputs[0].outcome.as_ref().unwrap().rows, 5);
    assert_eq!(
        std::fs::read(folder.path().join("out/a.points.bytes")).unwrap(),
        [0, 0, 255, 1, 1]
    );
}

fn read_back(table: &Table, file_type: &str, device: &Device) -> Table {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    files::write(table, file_type.parse().unwrap(), &mut file, device).unwrap();
    Source::open(file.path(), &ReadOptions::default())
        .unwrap()
        .read_all(device)
        .unwrap()
}

#[test]
fn a_text_of_many_parts_has_every_row_once_and_names_the_right_line() {
    let device = Device::open(&Options::default()).unwrap();
    let rows = 700_000_u32;
    // With quotes the text is one part, which several parsers read in turn.
    for (note, line_end) in [("a", "\n"), ("a", "\r\n"), ("a", "\r"), ("\"a,b\"", "\r\n")] {
        let body: String = (0..rows)
            .map(|row| format!("{row},{note}{line_end}"))
            .collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |end: &str| {
            std::fs::write(file.path(), format!("x,note{line_end}{body}{end}")).unwrap();
            Source::open(file.path(), &ReadOptions::default())?.read_all(&device)
        };
        let values = read("").unwrap().values::<u32>("x").unwrap();
        assert!(values.into_iter().eq(0..rows));

        let message = read("7").unwrap_err().to_string();
        assert!(message.contains(&format!(":{}: the row has 1 cell", rows + 2)));
    }
}

/// Strings of separators, quotes, line ends and the signs that start a spreadsheet's formula.
const AWKWARD_STRING: &str = "[a-c1 ,;|\t\"#\r\n.ü=+-]{0,6}";
const DECIMAL_NUMBER: &str = "[+-]?[0-9]{1,7}(\\.[0-9]{0,25})?([eE][+-]?[0-2]?[0-9])?|-0";

/// The same cases in every run.
fn fixed_cases(cases: u32, seed: u64) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(fixed_cases(200, 1))]

    #[test]
    fn numbers_and_strings_come_back_from_text(
        rows in prop::collection::vec((any::<u32>(), any::<i64>(), AWKWARD_STRING), 1..12),
        file_type in prop::sample::select(&["csv", "tsv", "csv.gz"][..]),
    ) {
        let mut floats = Vec::new();
        let mut integers = Vec::new();
        let mut strings = Strings::default();
        for (bits, integer, string) in rows {
            let float = f32::from_bits(bits);
            floats.push(if float.is_nan() { 0.0 } else { float });
            integers.push(integer);
            strings.push(&format!("{string}s"));
        }
        let table = Table::new()
            .with("s", strings.clone())?
            .with("f", floats.clone())?
            .with("i", integers.clone())?;

        let device = Device::open(&Options::default()).unwrap();
        let read = read_back(&table, file_type, &device);
        assert_eq!(read.values::<f32>("f")?, floats);
        assert_eq!(read.values::<i64>("i")?, integers);

        // A binary file gets the strings without the guards that the text had.
        let binary = read_back(&read, "arrow", &device);
        let array = binary.column("s")?.carried::<StoredColumn>().unwrap().array();
        assert!(array.as_string::<i32>().iter().flatten().eq(strings.iter()), "{array:?}");
    }
}

proptest! {
    #![proptest_config(fixed_cases(50, 2))]

    #[test]
    fn a_cell_has_the_bits_that_rust_reads(cells in prop::collection::vec(DECIMAL_NUMBER, 1..200)) {
        let device = Device::open(&Options::default()).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), format!("x\n{}\n", cells.join("\n"))).unwrap();

        let table = Source::open(file.path(), &ReadOptions::default())?.read_all(&device)?;
        for (cell, value) in cells.iter().zip(table.values::<f32>("x")?) {
            assert_eq!(value.to_bits(), cell.parse::<f32>()?.to_bits(), "{cell}");
        }
    }
}
