//! A kernel cannot leave its arrays. A check that fails fails its launch, and says where.

use septum_core::options::RtcMode;
use septum_core::{
    Buffer, Error, ErrorKind, Grid, LimitError, Module, Resource, Result, Stream, args,
};

use crate::case::test_cases;
use crate::fixture::{Fixture, expect_error};

test_cases! {
    an_index_outside_an_array_is_named_and_touches_nothing,
    lanes_past_the_end_of_a_span_are_named_and_touch_nothing,
    a_fault_skips_later_launches,
    a_fault_in_a_graph_is_named_and_skips_later_launches,
    a_failed_thread_leaves_a_loop_of_its_block,
    a_division_an_assertion_and_a_write_to_an_input_fail_the_launch,
    the_lowest_item_is_reported_of_errors_and_faults,
    a_division_that_a_condition_guards_is_not_done_ahead,
    a_failed_thread_leaves_nested_short_loops,
    a_store_between_phases_happens_once,
    only_kernels_with_checks_launch_safely,
    a_kernel_that_is_too_large_is_refused_with_the_numbers,
}

const SOURCE: &str = include_str!("../kernels/faults.c");

/// A multiple of 32, and enough for several blocks and threads.
const ITEMS: usize = 3200;
/// The items that get a bad index. Only the first must be reported.
const BAD_ITEMS: [usize; 3] = [701, 702, 3000];
/// That of the arrays in the source.
const ARRAY_LEN: usize = 8;
/// What the memory around a table holds.
const UNTOUCHED: u32 = 0xdead_beef;

/// The arguments that most kernels of the source take.
struct Arguments {
    at: Buffer<i32>,
    /// The middle third of `memory`.
    table: Buffer<u32>,
    memory: Buffer<u32>,
    out: Buffer<u32>,
}

impl Arguments {
    fn new(fixture: &Fixture, stream: &Stream, bad_index: i32) -> Result<Self> {
        let memory = fixture.buffer("memory", &[UNTOUCHED; 3 * ARRAY_LEN])?;
        Ok(Self {
            at: stream.upload("at", &indices(bad_index))?,
            table: memory.slice(ARRAY_LEN..2 * ARRAY_LEN)?,
            memory,
            out: stream.alloc("out", ITEMS)?,
        })
    }

    fn launch(&self, stream: &Stream, kernel: &str) -> Result<()> {
        let kernel = stream.device().kernel(&format!("conformance.{kernel}"))?;
        let arguments = args![&self.at, &self.table, &self.out];
        stream.launch_safe(&kernel, Grid::items(ITEMS), arguments)
    }

    fn assert_neighbours_are_untouched(&self, stream: &Stream) -> Result<()> {
        for range in [0..ARRAY_LEN, 2 * ARRAY_LEN..3 * ARRAY_LEN] {
            assert_eq!(
                stream.read(&self.memory.slice(range)?)?,
                [UNTOUCHED; ARRAY_LEN]
            );
        }
        Ok(())
    }
}

/// Zeros, and `bad_index` at the [`BAD_ITEMS`].
fn indices(bad_index: i32) -> Vec<i32> {
    let mut indices = vec![0; ITEMS];
    for item in BAD_ITEMS {
        indices[item] = bad_index;
    }
    indices
}

/// Takes the stream's error, which must be a fault of `kernel` at its marked line.
#[track_caller]
fn take_fault(stream: &Stream, kernel: &str, message: &str) -> Result<Error> {
    let mark = format!("/* {kernel} */");
    let line = SOURCE.lines().position(|line| line.ends_with(&mark));
    let line = line.expect("the kernel has a marked line") + 1;

    let words = [
        &format!("`conformance.{kernel}`"),
        &format!("faults.c:{line}: {message}"),
    ];
    let result = stream.take_error()?.map_or(Ok(()), Err);
    Ok(expect_error(
        result,
        ErrorKind::Failed,
        &words.map(String::as_str),
    ))
}

fn outside(array: &str, index: i32) -> String {
    format!("index {index} is outside `{array}`, which has {ARRAY_LEN} elements")
}

fn item_of(error: &Error) -> Option<usize> {
    Some(error.cause()?.index? as usize)
}

fn an_index_outside_an_array_is_named_and_touches_nothing(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let cases = [
        ("read_span", "table"),
        ("write_span", "table"),
        ("add_to_span", "table"),
        ("write_private", "own"),
        ("read_shared", "tile"),
        ("read_in_helper", "table"),
        ("gather_lanes", "table"),
    ];
    for (kernel, array) in cases {
        Arguments::new(fixture, &a, 0)?.launch(&a, kernel)?;
        a.synchronize()?;

        for bad_index in [ARRAY_LEN as i32, -1, i32::MAX] {
            let arguments = Arguments::new(fixture, &a, bad_index)?;
            arguments.launch(&a, kernel)?;
            let error = take_fault(&a, kernel, &outside(array, bad_index))?;
            assert_eq!(item_of(&error), Some(BAD_ITEMS[0]), "{error}");
            arguments.assert_neighbours_are_untouched(&a)?;
        }
    }
    Ok(())
}

fn lanes_past_the_end_of_a_span_are_named_and_touch_nothing(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    for kernel in ["load_lanes", "store_lanes"] {
        let arguments = Arguments::new(fixture, &a, 0)?;
        arguments.launch(&a, kernel)?;
        let error = take_fault(&a, kernel, &outside("table", ARRAY_LEN as i32))?;
        assert_eq!(item_of(&error), Some(ARRAY_LEN), "{error}");
        arguments.assert_neighbours_are_untouched(&a)?;
    }
    Ok(())
}

fn a_fault_skips_later_launches(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let arguments = Arguments::new(fixture, &a, 9)?;
    let trace = fixture.buffer("trace", &[0])?;
    let leave_trace = || fixture.launch(&a, "leave_trace", Grid::items(1), args![&trace]);

    leave_trace()?;
    arguments.launch(&a, "read_span")?;
    leave_trace()?;
    // This one would fault at a lower item.
    arguments.launch(&a, "load_lanes")?;
    take_fault(&a, "read_span", &outside("table", 9))?;
    assert_eq!(a.read(&trace)?, [1], "only the first launch may run");
    Ok(())
}

fn a_fault_in_a_graph_is_named_and_skips_later_launches(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let arguments = Arguments::new(fixture, &a, 0)?;
    let trace = fixture.buffer("trace", &[0])?;
    let graph = fixture.device.record_graph(&[&a], || {
        arguments.launch(&a, "write_span")?;
        fixture.launch(&a, "leave_trace", Grid::items(1), args![&trace])
    })?;
    let replay_with = |bad_index| {
        a.fill(&arguments.table, 0)?;
        a.write(&arguments.at, &indices(bad_index))?;
        // SAFETY: one kernel has its checks, and the other stays inside its span.
        unsafe { a.replay(&graph) }
    };

    // The second fault has the higher index, so it shows only if the first was cleared.
    for bad_index in [8, 9] {
        replay_with(bad_index)?;
        let error = take_fault(&a, "write_span", &outside("table", bad_index))?;
        assert_eq!(item_of(&error), Some(BAD_ITEMS[0]), "{error}");
        assert_eq!(a.read(&trace)?, [1], "only the recording may leave a trace");
        arguments.assert_neighbours_are_untouched(&a)?;
    }

    replay_with(0)?;
    assert_eq!(a.read(&trace)?, [2]);
    Ok(())
}

fn a_failed_thread_leaves_a_loop_of_its_block(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let mut marks = [0; 32];
    marks[20] = 1;
    let marks = fixture.buffer("marks", &marks)?;
    let found = fixture.buffer("found", &[0; 32])?;

    fixture.launch(&a, "find_mark", Grid::blocks(1), args![&marks, &found])?;
    take_fault(
        &a,
        "find_mark",
        "index 32 is outside `marks`, which has 32 elements",
    )?;
    Ok(())
}

fn a_division_an_assertion_and_a_write_to_an_input_fail_the_launch(
    fixture: &Fixture,
) -> Result<()> {
    let [a] = fixture.streams()?;
    let values = [3, 2, 0, 1, 0];
    let x = fixture.buffer("x", &values)?;
    let out = fixture.buffer("out", &values)?;
    let cases = [
        ("divide", "an integer is divided by zero"),
        ("insist", "`assert(x[i] != 0u)` does not hold"),
        ("write_input", "`x` is written, but is read-only"),
    ];
    for (kernel, message) in cases {
        fixture.launch(&a, kernel, Grid::items(x.len()), args![&x, &out])?;
        let error = take_fault(&a, kernel, message)?;
        assert_eq!(item_of(&error), Some(2), "{error}");
        assert_eq!(a.read(&x)?, values);
    }
    Ok(())
}

fn the_lowest_item_is_reported_of_errors_and_faults(fixture: &Fixture) -> Result<()> {
    // 0 faults, 61 is refused, and 99 does both.
    let cases = [
        ([1, 61, 0], "at index 1: x is too large"),
        ([1, 0, 61], "divided by zero"),
        ([1, 1, 99], "at index 2: x is too large"),
    ];
    for (values, message) in cases {
        let [a] = fixture.streams()?;
        let x = fixture.buffer("x", &values)?;
        let out = fixture.buffer("out", &[0; 3])?;
        fixture.launch(&a, "refuse_and_divide", Grid::items(3), args![&x, &out])?;
        let result = a.take_error()?.map_or(Ok(()), Err);
        expect_error(result, ErrorKind::Failed, &[message]);
    }
    Ok(())
}

fn a_division_that_a_condition_guards_is_not_done_ahead(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[0; 40])?;
    let out = fixture.buffer("out", &[0; 40])?;
    fixture.launch(&a, "divide_if_safe", Grid::items(40), args![&x, &out])?;
    assert_eq!(a.read(&out)?, [7; 40]);
    Ok(())
}

fn a_failed_thread_leaves_nested_short_loops(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[2; 4])?;
    let out = fixture.buffer("out", &[0; 4])?;
    fixture.launch(&a, "nest_deeply", Grid::items(4), args![&x, &out])?;
    take_fault(&a, "nest_deeply", "index 4 is outside `x`")?;
    Ok(())
}

fn a_store_between_phases_happens_once(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let out = fixture.buffer("out", &[0; 5])?;
    fixture.launch(&a, "store_between_phases", Grid::blocks(5), args![&out])?;
    assert_eq!(a.read(&out)?, [11; 5]);
    Ok(())
}

fn only_kernels_with_checks_launch_safely(fixture: &Fixture) -> Result<()> {
    const NATIVE: &str = "#pragma septum native
        #include <septum.h>
        KERNEL(k, IN(u32, x)) {}";

    let fixture = fixture.reopen(|options| options.rtc.mode = RtcMode::Auto)?;
    fixture
        .device
        .register(Module::from_text("native", NATIVE)?)?;
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[0])?;

    let checked = fixture.device.kernel("conformance.stir")?;
    a.launch_safe(&checked, Grid::items(1), args![&x, 5_u32])?;
    for name in ["conformance.leave_trace", "native.k"] {
        let kernel = fixture.device.kernel(name)?;
        let launched = a.launch_safe(&kernel, Grid::items(1), args![&x]);
        expect_error(launched, ErrorKind::InvalidArgument, &[name, "`unsafe`"]);
    }
    assert_eq!(a.read(&x)?, [5]);
    assert_eq!(fixture.device.native_kernels(), ["native.k"]);
    Ok(())
}

/// No device has 16 MiB of shared memory, or of stack.
fn a_kernel_that_is_too_large_is_refused_with_the_numbers(fixture: &Fixture) -> Result<()> {
    const LARGE: &str = "#include <septum.h>
        KERNEL(k, BLOCK(32), INOUT(u32, x)) {
            SHARED(u32, tile, 4194304);
            FOR_EACH_BLOCK(b, 1u) {
                PHASE(t) tile[x[t]] = t;
                PHASE(t) x[t] = tile[t];
            }
        }";

    let fixture = fixture.reopen(|options| options.rtc.mode = RtcMode::Auto)?;
    fixture
        .device
        .register(Module::from_text("large", LARGE)?)?;

    // The second time, the code may be there already.
    for _ in 0..2 {
        let kernel = fixture.device.kernel("large.k");
        let error = expect_error(kernel, ErrorKind::Unsupported, &["`large.k` needs"]);
        let detail: &LimitError = error.downcast_ref().expect("it is about a limit");
        assert!(matches!(
            detail.resource,
            Resource::SharedMemory | Resource::Stack { .. }
        ));
        assert!(
            detail.needed >= 16 << 20 && detail.limit < 16 << 20,
            "{error}"
        );
    }
    Ok(())
}
