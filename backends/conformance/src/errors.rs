//! A failure names its cause, and reaches exactly the work that depends on it.

use futures::executor::block_on;
use septum_core::{Device, ErrorKind, Grid, Module, Result, args, bail};

use crate::fixture::{Fixture, refusal, stirred};

crate::tests! {
    a_failure_names_its_kernel_stream_and_lowest_index, a_failure_reaches_exactly_its_dependants,
    dependent_kernels_do_not_run, a_stream_works_again_once_its_error_is_taken, a_callback_may_fail_or_panic, a_dropped_streams_failure_is_reported_once,
    launches_are_checked_against_the_signature, ranges_and_devices_are_checked, spans_must_be_aligned, a_compile_error_names_the_line_each_time,
}

fn a_failure_names_its_kernel_stream_and_lowest_index(f: &Fixture) -> Result<()> {
    let ([a], x) = (
        f.streams()?,
        f.buffer("x", &(0..300_000).collect::<Vec<_>>())?,
    );
    f.refuse(&a, &x, 1234)?;
    f.refuse(&a, &x, 7)?;
    let error = refusal(
        a.synchronize(),
        ErrorKind::Failed,
        &["the value is too large"],
    );
    let cause = error
        .cause()
        .map(|cause| (&*cause.command, &*cause.stream, cause.index));
    assert_eq!(cause, Some(("conformance.refuse", "a", Some(1234))));
    Ok(())
}

fn a_failure_reaches_exactly_its_dependants(f: &Fixture) -> Result<()> {
    let ([a, dependent, early, apart], x, y) =
        (f.streams()?, f.buffer("x", &[9])?, f.buffer("y", &[1])?);
    let before = a.record()?;
    f.refuse(&a, &x, 9)?;
    let after = a.record()?;
    dependent.wait(&after)?;
    early.wait(&before)?;
    f.stir(&apart, &y, 2)?;
    for outcome in [
        after.synchronize(),
        block_on(after.completed()),
        after.is_complete().map(drop),
        dependent.synchronize(),
    ] {
        refusal(outcome, ErrorKind::Failed, &["conformance.refuse", "`a`"]);
    }
    before.synchronize().and_then(|()| early.synchronize())?;
    assert_eq!(apart.read(&y)?, [stirred(1, 2)]);
    refusal(
        f.device.synchronize(),
        ErrorKind::Failed,
        &["conformance.refuse"],
    );
    Ok(())
}

fn dependent_kernels_do_not_run(f: &Fixture) -> Result<()> {
    let ([a, b], x, y, trace) = (
        f.streams()?,
        f.buffer("x", &[9])?,
        f.buffer("y", &[1])?,
        f.buffer("trace", &[0])?,
    );
    let leave_trace = || f.launch(&b, "leave_trace", Grid::items(1), args![&trace]);
    leave_trace()?;
    let gate = a.gate("queue all first")?;
    f.refuse(&a, &x, 9)?;
    b.wait(&a.record()?)?;
    leave_trace()?;
    f.stir(&b, &y, 2)?;
    let host = b.download(&y)?;
    gate.open();
    refusal(host.to_vec(), ErrorKind::Failed, &["conformance.refuse"]);
    assert!(a.take_error()?.is_some() && b.take_error()?.is_some());
    assert_eq!(b.read(&trace)?, [1]);
    refusal(b.read(&y), ErrorKind::Failed, &["conformance.refuse"]);
    Ok(())
}

fn a_stream_works_again_once_its_error_is_taken(f: &Fixture) -> Result<()> {
    let ([a], x) = (f.streams()?, f.buffer("x", &[9])?);
    for round in 0..3 {
        f.refuse(&a, &x, 0)?;
        let failed = a.record()?;
        assert_eq!(
            a.take_error()?.map(|error| error.kind()),
            Some(ErrorKind::Failed)
        );
        assert!(a.take_error()?.is_none());
        a.fill(&x, round)?;
        f.stir(&a, &x, 1)?;
        assert_eq!(a.read(&x)?, [stirred(round, 1)]);
        refusal(failed.synchronize(), ErrorKind::Failed, &[]);
    }
    Ok(())
}

fn a_dropped_streams_failure_is_reported_once(f: &Fixture) -> Result<()> {
    let ([a], x) = (f.streams()?, f.buffer("x", &[9])?);
    f.refuse(&a, &x, 0)?;
    drop(a);
    // Enough new streams that one takes over what the backend made for `a`.
    for _ in 0..100 {
        f.device.stream("later")?.fill(&x, 1)?;
    }
    refusal(
        f.device.synchronize(),
        ErrorKind::Failed,
        &["conformance.refuse"],
    );
    f.device.synchronize()
}

fn a_callback_may_fail_or_panic(f: &Fixture) -> Result<()> {
    let ([a, b], x) = (f.streams()?, f.buffer("x", &[1])?);
    a.call("decode", || bail!(InvalidInput, "a bad word"))?;
    f.stir(&a, &x, 1)?;
    refusal(
        a.synchronize(),
        ErrorKind::Failed,
        &["`decode`", "a bad word"],
    );
    // This unwinds as a panic does, without the hook's message in the log.
    b.call("crash", || {
        std::panic::resume_unwind(Box::new("out of luck"))
    })?;
    refusal(
        b.synchronize(),
        ErrorKind::Failed,
        &["`crash`", "out of luck"],
    );
    a.take_error()?;
    a.fill(&x, 2)?;
    assert_eq!(a.read(&x)?, [2]);
    Ok(())
}

fn launches_are_checked_against_the_signature(f: &Fixture) -> Result<()> {
    let ([a], x, grid) = (f.streams()?, f.buffer("x", &[1; 8])?, Grid::items(8));
    let refused =
        |outcome, words: &[&str]| refusal::<()>(outcome, ErrorKind::InvalidArgument, words);
    refused(f.launch(&a, "stir", grid, args![&x]), &["conformance.stir"]);
    refused(
        f.launch(&a, "stir", grid, args![&x, 1.0_f32]),
        &["salt", "u32", "f32"],
    );
    refused(
        f.launch(&a, "stir", grid, args![&x.cast::<f32>()?, 1_u32]),
        &["u32", "f32"],
    );
    refused(
        f.launch(&a, "stir", Grid::items(1 << 31), args![&x, 1_u32]),
        &["2147483647"],
    );
    refused(f.blend(&a, &x.slice(..3)?, &x.slice(4..)?), &["3", "4"]);
    refused(f.blend(&a, &x.slice(..4)?, &x.slice(3..7)?), &["overlap"]);
    assert_eq!(a.read(&x)?, [1; 8]);
    refusal(
        f.device.kernel("conformance.stri"),
        ErrorKind::NotFound,
        &["conformance.stir"],
    );
    Ok(())
}

fn ranges_and_devices_are_checked(f: &Fixture) -> Result<()> {
    let ([a], x, other) = (
        f.streams()?,
        f.buffer("x", &[1; 8])?,
        Device::open(f.device.options())?,
    );
    let outcomes = [
        x.slice(4..9).map(drop),
        x.slice(1..4).and_then(|odd| odd.cast::<u64>()).map(drop),
        a.copy(&x.slice(..2)?, &x.slice(4..)?),
        a.copy(&x.slice(..4)?, &x.slice(2..6)?),
        a.copy(&x, &other.alloc("foreign", 8)?),
        a.wait(&other.stream("foreign")?.record()?),
    ];
    outcomes
        .into_iter()
        .for_each(|outcome| drop(refusal(outcome, ErrorKind::InvalidArgument, &[])));
    assert!(f.device.alloc::<u64>("endless", usize::MAX / 4).is_err());
    Ok(())
}

fn a_compile_error_names_the_line_each_time(f: &Fixture) -> Result<()> {
    let f = f.with(|options| options.rtc.mode = septum_core::options::RtcMode::Auto)?;
    f.device.register(Module::from_text(
        "broken",
        "#include <septum.h>\nKERNEL(k,\n OUT(f32, y)) {\n    y[0] = nowhere;\n}",
    )?)?;
    for _ in 0..2 {
        let error = refusal(
            f.device.kernel("broken.k"),
            ErrorKind::Compile,
            &["nowhere"],
        )
        .to_string();
        assert!(
            error.contains("broken.c:4") || error.contains("broken.c(4)"),
            "{error}"
        );
    }
    Ok(())
}

fn spans_must_be_aligned(f: &Fixture) -> Result<()> {
    let ([a], bytes) = (f.streams()?, f.buffer("x", &[0; 4])?.cast::<u8>()?);
    let (whole, odd, count) = (bytes.slice(8..)?, bytes.slice(1..5)?, bytes.slice(..4)?);
    let stir = |span, count| {
        let span = septum_core::Arg::untyped(span, septum_core::ElementInfo::of::<u32>(), count);
        f.launch(&a, "stir", Grid::items(1), &[span, 1_u32.into()])
    };
    refusal(stir(&odd, None), ErrorKind::InvalidArgument, &["aligned"]);
    refusal(
        stir(&whole, Some(&odd)),
        ErrorKind::InvalidArgument,
        &["count"],
    );
    stir(&whole, Some(&count))
}
