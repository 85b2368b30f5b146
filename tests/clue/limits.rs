//! Values at the ends of what `f32` carries give the right clusters, or an error.

use septum::sdk::{Parameters, Registry, Table};
use septum::{Device, ErrorKind, Result};

use crate::workflow::{assert_refused, cluster, cluster_ids};

fn plane(x: &[f64], y: &[f64]) -> Result<Table> {
    Table::new().with("x", x)?.with("y", y)
}

pub fn a_column_wider_than_its_period_is_refused(device: &Device) -> Result<()> {
    let table = |layers: [i32; 3]| plane(&[0.0; 3], &[0.0, 1.0, 7.0])?.with("layer", &layers[..]);
    let settings = "dc=1 rhoc=1 periods=0,6";
    assert_refused(
        cluster(device, &table([0, 0, 0])?, settings),
        ErrorKind::InvalidInput,
        &["`y` spans 7", "row 3", "period of 6"],
    );
    assert_eq!(
        cluster_ids(device, &table([0, 0, 1])?, settings)?,
        [0, 0, 1]
    );
    Ok(())
}

pub fn coordinates_that_f32_rounds_too_far_are_refused(device: &Device) -> Result<()> {
    let cases = [
        // Seconds since 1970, which round to one float.
        ([1.6e9 + 1.25, 1.6e9 + 40.5], "dc=1", "is 128"),
        // Neighbours that round to two.
        ([1.6e9 + 63.75, 1.6e9 + 64.25], "dc=1", "is 128"),
        // Metres north of the equator.
        ([5_400_000.2, 5_400_000.8], "dc=0.5", "is 0.5"),
        (
            [-5_400_000.2, -5_400_000.8],
            "dc=900 seed_dc=0.5",
            "`seed_dc` = 0.5",
        ),
    ];
    for (y, radii, words) in cases {
        let outcome = cluster(device, &plane(&[0.0; 2], &y)?, &format!("rhoc=1 {radii}"));
        let words = ["`y`", "`f32`", "`dc`", "offset", words];
        assert_refused(outcome, ErrorKind::InvalidInput, &words);
    }
    // The narrowest of ten coordinates is no axis of the grid.
    let mut table = Table::new().with("x0", vec![1.6e9, 1.6e9 + 40.0])?;
    for dim in 1..10 {
        table.push(&format!("x{dim}"), vec![0.0, 0.125])?;
    }
    let outcome = cluster(device, &table, "dc=1 rhoc=1");
    assert_refused(outcome, ErrorKind::InvalidInput, &["`x0`", "`f32`"]);
    Ok(())
}

pub fn large_coordinates_that_rounding_cannot_harm_are_clustered(device: &Device) -> Result<()> {
    let markers = plane(&[0.0, 0.5, 1e12, -1e30, -1e30], &[0.0, 0.0, 0.0, 0.0, 50.0])?;
    assert_eq!(
        cluster_ids(device, &markers, "dc=1 rhoc=1.2")?,
        [0, 0, -1, -1, -1]
    );
    let integers = Table::new()
        .with("x", vec![9_000_000, 9_000_001, 9_000_003])?
        .with("y", vec![5e6_f32; 3])?;
    assert_eq!(cluster_ids(device, &integers, "dc=1 rhoc=1.2")?, [0, 0, -1]);
    Ok(())
}

pub fn distances_that_f32_cannot_square_are_refused(device: &Device) -> Result<()> {
    for (unit, word) in [(1e-24_f32, "too small"), (1e24, "too large")] {
        let table = Table::new()
            .with("x", vec![0.0, 0.5 * unit, 9.0 * unit])?
            .with("y", vec![0.0_f32; 3])?;
        let settings = format!("dc={unit:e} rhoc=1.2");
        assert_refused(
            cluster(device, &table, &settings),
            ErrorKind::InvalidInput,
            &["`x`", word],
        );
    }
    let ordinary = plane(&[0.0, 0.5, 9.0], &[0.0; 3])?;
    assert_eq!(
        cluster_ids(device, &ordinary, "dc=1 rhoc=1.2 dm=1e30")?,
        [0, 0, 0]
    );
    assert_eq!(
        cluster_ids(device, &ordinary, "dc=1e-24 rhoc=1")?,
        [0, 1, 2]
    );
    Ok(())
}

pub fn a_huge_weight_changes_no_distant_density(device: &Device) -> Result<()> {
    const POINTS: usize = 2000;
    let generator = Registry::linked()?.generator("clue.points")?;
    let sample = generator.generate(&Parameters::new().with("points", POINTS), 1)?;
    for density in ["flat", "gaussian"] {
        let settings = format!("dc=3 rhoc=10 details=true density={density}");
        let plain = cluster(device, &sample, &settings)?;
        let plain = plain.table("points")?;
        for huge in [1e9, 1e15, -1e38] {
            let mut table = Table::new();
            for (name, last) in [("x0", -1e3), ("x1", -1e3), ("weight", huge)] {
                table.push(name, [sample.values::<f32>(name)?, vec![last]].concat())?;
            }
            let outputs = cluster(device, &table, &settings)?;
            for name in ["cluster_id", "rho"] {
                let found = outputs.table("points")?.values::<f64>(name)?;
                assert!(
                    found[..POINTS] == plain.values::<f64>(name)?,
                    "{name}, {huge}"
                );
            }
        }
    }
    // A huge `neighbour_weight` must not round a lone point's own weight away either.
    let lone = plane(&[0.0, 9.0], &[0.0; 2])?;
    assert_eq!(
        cluster_ids(device, &lone, "dc=1 rhoc=1 neighbour_weight=1e15")?,
        [0, 1]
    );
    Ok(())
}

pub fn sums_that_overflow_are_refused(device: &Device) -> Result<()> {
    let table = plane(&[0.0, 0.5], &[0.0; 2])?.with("weight", vec![3e38_f32; 2])?;
    for (settings, word) in [
        ("dc=1", "density"),
        ("dc=0.1 seed_dc=1 summary=true", "sums"),
    ] {
        let outcome = cluster(device, &table, &format!("rhoc=1 {settings}"));
        assert_refused(outcome, ErrorKind::Failed, &[word, "scale the weights"]);
    }
    Ok(())
}
