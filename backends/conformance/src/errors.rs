//! A failure names its cause, and reaches exactly the work that depends on it.

use futures::executor::block_on;
use septum_core::options::RtcMode;
use septum_core::{Arg, Device, ElementInfo, ErrorKind, Grid, Module, Result, args, bail};

use crate::case::test_cases;
use crate::fixture::{Fixture, expect_error, expect_kernel_failure, stirred};

test_cases! {
    a_failure_names_its_kernel_stream_and_lowest_index,
    a_failure_reaches_exactly_its_dependants,
    dependent_kernels_do_not_run,
    a_stream_works_again_once_its_error_is_taken,
    a_callback_may_fail_or_panic,
    a_dropped_streams_failure_is_reported_once,
    launches_are_checked_against_the_signature,
    ranges_and_devices_are_checked,
    spans_must_be_aligned,
    a_compile_error_names_the_line_each_time,
}

#[track_caller]
fn expect_invalid<T>(result: Result<T>, words: &[&str]) {
    expect_error(result, ErrorKind::InvalidArgument, words);
}

fn a_failure_names_its_kernel_stream_and_lowest_index(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let indices: Vec<u32> = (0..300_000).collect();
    let x = fixture.buffer("x", &indices)?;

    // The second launch would fail at a lower index, but the first failure counts.
    fixture.refuse(&a, &x, 1234)?;
    fixture.refuse(&a, &x, 7)?;
    let error = expect_error(
        a.synchronize(),
        ErrorKind::Failed,
        &["the value is too large"],
    );
    let cause = error.cause().expect("a failure has a cause");
    assert_eq!(cause.command, "conformance.refuse");
    assert_eq!(cause.stream, "a");
    assert_eq!(cause.index, Some(1234));
    Ok(())
}

fn a_failure_reaches_exactly_its_dependants(fixture: &Fixture) -> Result<()> {
    let [a, dependent, early, apart] = fixture.streams()?;
    let x = fixture.buffer("x", &[9])?;
    let y = fixture.buffer("y", &[1])?;

    let before = a.record()?;
    fixture.refuse(&a, &x, 9)?;
    let after = a.record()?;
    dependent.wait(&after)?;
    early.wait(&before)?;
    fixture.stir(&apart, &y, 2)?;
    for result in [
        after.synchronize(),
        block_on(after.completed()),
        after.is_complete().map(drop),
        dependent.synchronize(),
    ] {
        expect_error(result, ErrorKind::Failed, &["conformance.refuse", "`a`"]);
    }
    before.synchronize()?;
    early.synchronize()?;
    assert_eq!(apart.read(&y)?, [stirred(1, 2)]);
    expect_kernel_failure(fixture.device.synchronize());
    Ok(())
}

fn dependent_kernels_do_not_run(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[9])?;
    let y = fixture.buffer("y", &[1])?;
    let trace = fixture.buffer("trace", &[0])?;
    let leave_trace = || fixture.launch(&b, "leave_trace", Grid::items(1), args![&trace]);

    leave_trace()?;
    let gate = a.gate("queue all first")?;
    fixture.refuse(&a, &x, 9)?;
    b.wait(&a.record()?)?;
    leave_trace()?;
    fixture.stir(&b, &y, 2)?;
    let host = b.download(&y)?;
    gate.open();
    expect_kernel_failure(host.to_vec());
    assert!(a.take_error()?.is_some());
    assert!(b.take_error()?.is_some());
    assert_eq!(b.read(&trace)?, [1], "only the first launch may run");
    expect_kernel_failure(b.read(&y));
    Ok(())
}

fn a_stream_works_again_once_its_error_is_taken(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[9])?;

    for round in 0..3 {
        fixture.refuse(&a, &x, 0)?;
        let failed = a.record()?;
        let kind = a.take_error()?.map(|error| error.kind());
        assert_eq!(kind, Some(ErrorKind::Failed));
        assert!(a.take_error()?.is_none());
        a.fill(&x, round)?;
        fixture.stir(&a, &x, 1)?;
        assert_eq!(a.read(&x)?, [stirred(round, 1)]);
        expect_error(failed.synchronize(), ErrorKind::Failed, &[]);
    }
    Ok(())
}

fn a_dropped_streams_failure_is_reported_once(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[9])?;

    fixture.refuse(&a, &x, 0)?;
    drop(a);
    // Enough new streams that one takes over what the backend made for `a`.
    for _ in 0..100 {
        fixture.device.stream("later")?.fill(&x, 1)?;
    }

    expect_kernel_failure(fixture.device.synchronize());

    fixture.device.synchronize()
}

fn a_callback_may_fail_or_panic(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;

    a.call("decode", || bail!(InvalidInput, "a bad word"))?;
    fixture.stir(&a, &x, 1)?;
    expect_error(
        a.synchronize(),
        ErrorKind::Failed,
        &["`decode`", "a bad word"],
    );

    // This unwinds as a panic does, without the hook's message in the log.
    b.call("crash", || {
        std::panic::resume_unwind(Box::new("out of luck"))
    })?;
    expect_error(
        b.synchronize(),
        ErrorKind::Failed,
        &["`crash`", "out of luck"],
    );

    a.take_error()?;
    a.fill(&x, 2)?;
    assert_eq!(a.read(&x)?, [2]);
    Ok(())
}

fn launches_are_checked_against_the_signature(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1; 8])?;
    let grid = Grid::items(8);

    let missing_argument = fixture.launch(&a, "stir", grid, args![&x]);
    expect_invalid(missing_argument, &["conformance.stir"]);

    let wrong_value_type = fixture.launch(&a, "stir", grid, args![&x, 1.0_f32]);
    expect_invalid(wrong_value_type, &["salt", "u32", "f32"]);

    let wrong_span_type = fixture.launch(&a, "stir", grid, args![&x.cast::<f32>()?, 1_u32]);
    expect_invalid(wrong_span_type, &["u32", "f32"]);

    let too_many_items = fixture.launch(&a, "stir", Grid::items(1 << 31), args![&x, 1_u32]);
    expect_invalid(too_many_items, &["2147483647"]);

    let unequal_lengths = fixture.blend(&a, &x.slice(..3)?, &x.slice(4..)?);
    expect_invalid(unequal_lengths, &["3", "4"]);

    let overlapping = fixture.blend(&a, &x.slice(..4)?, &x.slice(3..7)?);
    expect_invalid(overlapping, &["overlap"]);

    assert_eq!(a.read(&x)?, [1; 8], "a refused launch ran");

    let misspelt = fixture.device.kernel("conformance.stri");
    expect_error(misspelt, ErrorKind::NotFound, &["conformance.stir"]);
    Ok(())
}

fn ranges_and_devices_are_checked(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1; 8])?;
    let other = Device::open(fixture.device.options())?;

    expect_invalid(x.slice(4..9), &[]);
    expect_invalid(x.slice(1..4).and_then(|odd| odd.cast::<u64>()), &[]);
    expect_invalid(a.copy(&x.slice(..2)?, &x.slice(4..)?), &[]);
    expect_invalid(a.copy(&x.slice(..4)?, &x.slice(2..6)?), &[]);
    expect_invalid(a.copy(&x, &other.alloc("foreign", 8)?), &[]);
    expect_invalid(a.wait(&other.stream("foreign")?.record()?), &[]);

    let overflowing = fixture.device.alloc::<u64>("endless", usize::MAX / 4);
    assert!(overflowing.is_err());
    Ok(())
}

fn a_compile_error_names_the_line_each_time(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.reopen(|options| options.rtc.mode = RtcMode::Auto)?;
    let text = "#include <septum.h>\nKERNEL(k,\n OUT(f32, y)) {\n    y[0] = nowhere;\n}";

    fixture
        .device
        .register(Module::from_text("broken", text)?)?;

    for _ in 0..2 {
        let kernel = fixture.device.kernel("broken.k");
        expect_error(kernel, ErrorKind::Compile, &["broken.c:4: ", "nowhere"]);
    }
    Ok(())
}

fn spans_must_be_aligned(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let bytes = fixture.buffer("x", &[0; 4])?.cast::<u8>()?;
    let whole = bytes.slice(8..)?;
    let odd = bytes.slice(1..5)?;
    let count = bytes.slice(..4)?;
    let stir = |span, count| {
        let span = Arg::untyped(span, ElementInfo::of::<u32>(), count);
        fixture.launch(&a, "stir", Grid::items(1), &[span, 1_u32.into()])
    };

    expect_invalid(stir(&odd, None), &["aligned"]);
    expect_invalid(stir(&whole, Some(&odd)), &["count"]);

    stir(&whole, Some(&count))
}
