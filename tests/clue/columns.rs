//! Which columns CLUE takes, and when it refuses to guess.

use septum::sdk::Table;
use septum::{Device, ErrorKind, Result};

use crate::workflow::{assert_refused, cluster, cluster_ids};

/// Two points that are one cluster in `x` and `y`, and differ in each column of `names`.
fn pair_with(names: &[&str]) -> Result<Table> {
    let mut table = Table::new()
        .with("x", vec![0.0_f32, 0.5])?
        .with("y", vec![0.0_f32, 0.0])?;
    for name in names {
        table.push(name, vec![0, 9])?;
    }
    Ok(table)
}

pub fn an_unused_column_with_a_telling_name_needs_its_parameter(device: &Device) -> Result<()> {
    let cases = [
        ("z_mm", "coords", "x,y"),
        ("energy", "weight", ""),
        ("E", "weight", ""),
        ("weight [GeV]", "weight", ""),
        ("evt", "batch", ""),
        ("event_id", "batch", ""),
    ];
    for (name, parameter, unused) in cases {
        let table = pair_with(&[name])?;
        let outcome = cluster(device, &table, "dc=1 rhoc=1");
        assert_refused(outcome, ErrorKind::InvalidInput, &[name, parameter]);
        let settled = format!("dc=1 rhoc=1 {parameter}={unused}");
        assert_eq!(cluster_ids(device, &table, &settled)?, [0, 0]);
    }
    let outcome = cluster(device, &pair_with(&["batch", "event"])?, "dc=1 rhoc=1");
    assert_refused(outcome, ErrorKind::InvalidInput, &["`event`", "batch"]);
    let ordinary = pair_with(&["id", "time", "true_z", "label"])?;
    assert_eq!(cluster_ids(device, &ordinary, "dc=1 rhoc=1")?, [0, 0]);
    Ok(())
}

pub fn a_coordinate_or_weight_is_never_the_default_batch(device: &Device) -> Result<()> {
    let table = pair_with(&["layer"])?;
    assert_eq!(cluster_ids(device, &table, "dc=10 rhoc=1")?, [0, 1]);
    for setting in ["coords=x,Layer", "weight=layer"] {
        let settings = format!("dc=10 rhoc=1 {setting}");
        assert_eq!(cluster_ids(device, &table, &settings)?, [0, 0]);
    }
    Ok(())
}

/// A run over many inputs can pass over any other kind.
pub fn only_an_error_in_the_parameters_alone_is_an_invalid_argument(device: &Device) -> Result<()> {
    let outcome = cluster(device, &pair_with(&[])?, "dc=1 rhoc=1 periods=0,0,5");
    assert_refused(outcome, ErrorKind::InvalidInput, &["`periods`", "x, y"]);

    let other = Table::new()
        .with("eta", vec![0.0_f32])?
        .with("phi", vec![0.0_f32])?;
    let outcome = cluster(device, &other, "dc=1 rhoc=1");
    assert_refused(
        outcome,
        ErrorKind::NotFound,
        &["`coords`", "`eta`", "`phi`"],
    );
    for (setting, word) in [
        ("periods=-1", "`periods`"),
        ("periods=1 coords=x,y", "`periods`"),
        ("coords=", "`coords`"),
        ("details=maybe", "`details`"),
    ] {
        let outcome = cluster(device, &other, &format!("dc=1 rhoc=1 {setting}"));
        assert_refused(outcome, ErrorKind::InvalidArgument, &[word]);
    }
    Ok(())
}

pub fn batches_may_be_any_64_bit_integers(device: &Device) -> Result<()> {
    let events = [u64::MAX, u64::MAX - 1];
    let table = pair_with(&[])?.with("event", &events[..])?;
    let outputs = cluster(device, &table, "dc=1 rhoc=1 summary=true")?;
    assert_eq!(outputs.table("clusters")?.values::<u64>("event")?, events);
    Ok(())
}
