//! Conflicts between streams: `auto` orders them, and `strict` refuses them.

use std::sync::mpsc;

use septum_core::{ErrorKind, Result};

use crate::case::test_cases;
use crate::fixture::{Fixture, LONG_TIMEOUT, expect_error, stirred};

test_cases! {
    auto_orders_each_kind_of_conflict,
    strict_names_both_commands_and_the_buffer,
    strict_ignores_how_timing_fell,
    strict_follows_chains_of_waits,
    disjoint_slices_and_readers_run_side_by_side,
    empty_commands_keep_the_order,
}

fn auto_orders_each_kind_of_conflict(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[5; 4])?;
    let y = fixture.buffer("y", &[0; 4])?;

    fixture.slow_copy(&a, &x, &y)?;
    assert_eq!(b.read(&y)?, [5; 4], "a read overtook a write");

    a.fill(&x, 6)?;
    fixture.slow_copy(&a, &x, &y)?;
    b.fill(&x, 7)?;
    assert_eq!(a.read(&y)?, [6; 4], "a write overtook a read");

    fixture.slow_copy(&a, &x, &y)?;
    b.fill(&y.slice(1..3)?, 8)?;
    assert_eq!(a.read(&y)?, [7, 8, 8, 7], "a write overtook a write");
    Ok(())
}

fn strict_names_both_commands_and_the_buffer(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.strict()?;
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("hits", &[1; 4])?;
    let y = fixture.buffer("y", &[0; 4])?;

    fixture.stir(&a, &x, 1)?;
    expect_error(
        fixture.blend(&b, &x, &y),
        ErrorKind::MissingOrder,
        &[
            "conformance.stir",
            "conformance.blend",
            "`hits`",
            "`a`",
            "`b`",
        ],
    );

    b.wait(&a.record()?)?;
    fixture.blend(&b, &x, &y)?;
    assert_eq!(b.read(&y)?, [stirred(1, 1); 4]);
    Ok(())
}

fn strict_ignores_how_timing_fell(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.strict()?;
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let (sender, receiver) = mpsc::channel();

    fixture.stir(&a, &x, 1)?;
    a.call("tell", move || {
        let _ = sender.send(());
        Ok(())
    })?;
    assert_eq!(receiver.recv_timeout(LONG_TIMEOUT), Ok(()));

    // The first launch has finished, but the program has not waited for it.
    expect_error(fixture.stir(&b, &x, 2), ErrorKind::MissingOrder, &[]);

    a.synchronize()?;
    fixture.stir(&b, &x, 2)
}

fn strict_follows_chains_of_waits(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.strict()?;
    let [a, b, c] = fixture.streams()?;
    let x = fixture.buffer("x", &[3])?;
    let y = fixture.buffer("y", &[0])?;
    let too_early = a.record()?;

    fixture.slow_copy(&a, &x, &y)?;
    c.wait(&too_early)?;
    expect_error(c.read(&y), ErrorKind::MissingOrder, &[]);

    b.wait(&a.record()?)?;
    c.wait(&b.record()?)?;
    assert_eq!(c.read(&y)?, [3]);
    Ok(())
}

fn disjoint_slices_and_readers_run_side_by_side(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[2; 4])?;
    let y = fixture.buffer("y", &[1; 8])?;

    let gate = a.gate("closed")?;
    fixture.blend(&a, &x, &y.slice(..4)?)?;
    fixture.blend(&b, &x, &y.slice(4..)?)?;
    b.synchronize_timeout(LONG_TIMEOUT)?;
    gate.open();
    assert_eq!(b.read(&y)?, [9; 8]);
    Ok(())
}

fn empty_commands_keep_the_order(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.strict()?;
    let [a, b, c] = fixture.streams()?;
    let x = fixture.buffer("x", &[3])?;
    let y = fixture.buffer("y", &[0])?;
    let none = fixture.buffer("none", &[])?;

    fixture.slow_copy(&a, &x, &y)?;
    b.wait(&a.record()?)?;

    // None of these does anything, and `b` must still pass the order on to `c`.
    fixture.stir(&b, &none, 1)?;
    b.fill(&none, 1)?;
    b.copy(&none, &x.slice(1..)?)?;
    b.alloc::<f64>("nothing", 0)?;
    b.uniform::<u32>("nothing", &[])?;
    b.download(&none)?;

    c.wait(&b.record()?)?;
    assert_eq!(c.read(&y)?, [3]);
    assert!(c.read(&none)?.is_empty());
    Ok(())
}
