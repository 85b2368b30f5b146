//! Columns in a program's own memory, and on the device.

use std::sync::Arc;

use rand::SeedableRng;
use rand_pcg::Pcg64;
use septum::sdk::{Column, Parameters, Registry, Table, with_type};
use septum::workflow::{Engine, Workflow};
use septum::{Device, ErrorKind, Result};

use crate::events::{CLUE_SETTINGS, as_csv, engine, points};
use crate::parameters::parse_parameters;

pub fn columns_may_come_from_the_device_and_stay_there(device: &Device) -> Result<()> {
    let parameters = parse_parameters(CLUE_SETTINGS);
    let on_host = engine("clue", device)?;
    let workflow = Workflow::find("clue", &Registry::linked()?)?;
    let on_device = Engine::builder(&workflow)
        .outputs_on_device()
        .build(device)?;
    let stream = device.stream("own")?;

    let mut random = Pcg64::seed_from_u64(5);
    let mut pairs = Vec::new();
    for rows in [700, 710, 720, 730] {
        let event = points(rows, 50.0, &mut random)?;
        let mut uploaded = Table::new();
        for name in ["x", "y"] {
            let buffer = stream.upload(name, &event.values::<f32>(name)?)?;
            uploaded.push(name, Column::from_device(&buffer)?)?;
        }
        stream.synchronize()?;
        pairs.push((
            on_host.run(&event, &parameters)?,
            on_device.run(&uploaded, &parameters)?,
        ));
    }

    for (expected, outputs) in &pairs {
        let ids = outputs.table("points")?.column("cluster_id")?;
        let ids = ids.device_buffer::<i32>().expect("it is on the device");
        assert_eq!(
            stream.read(&ids)?,
            expected.table("points")?.values::<i32>("cluster_id")?
        );
        assert!(as_csv(outputs, device)? == as_csv(expected, device)?);
    }

    let not_finite = stream.upload("x", &[0.0, f32::NAN])?;
    stream.synchronize()?;
    let input = Table::new().with("x", Column::from_device(&not_finite)?)?;
    let error = on_device.run(&input, &parameters).unwrap_err();
    assert!(error.to_string().contains("row 2"), "{error}");
    Ok(())
}

/// A GPU converts them itself, and must give what the host does: the values, or the error.
pub fn device_columns_convert_like_those_on_the_host(device: &Device) -> Result<()> {
    let workflow =
        "steps = [{ stage = 'clue.cluster', with = { dc = 1, rhoc = 1, details = true } }]";
    let workflow = Workflow::from_text("w.toml", workflow, &Registry::linked()?)?;
    let engine = Engine::new(&workflow, device)?;
    let stream = device.stream("own")?;
    let outcome = |weights: Column| -> Result<_> {
        let input = Table::new().with("x", vec![0.0_f32, 5.0])?;
        let outputs = engine.run(&input.with("weight", weights)?, &Parameters::new());
        let rho = outputs.and_then(|outputs| outputs.table("rows")?.values::<f32>("rho"));
        Ok(rho.map_err(|error| error.to_string()))
    };

    let columns: [(Column, bool); 9] = [
        (vec![0.1_f64, 1e-60].into(), true),
        (vec![1.0_f64, 1e300].into(), false),
        (vec![f64::NAN, 1.0].into(), false),
        (vec![1.0_f32, f32::INFINITY].into(), false),
        (vec![3_u8, 255].into(), true),
        (vec![1_i32, (1 << 24) + 1].into(), false),
        (vec![1_i64, 1 << 60].into(), true),
        (vec![1_i64, (1 << 60) + 1].into(), false),
        (vec![1_u64, u64::MAX].into(), false),
    ];
    for (column, is_valid) in columns {
        let on_device = with_type!(column.ty().expect("they are numbers"), T => {
            Column::from_device(&stream.upload("weight", &column.to_vec::<T>()?)?)?
        });
        stream.synchronize()?;
        let expected = outcome(column)?;
        assert_eq!(expected.is_ok(), is_valid, "{expected:?}");
        // The later runs are replayed.
        for _ in 0..3 {
            assert_eq!(outcome(on_device.clone())?, expected);
        }
    }
    Ok(())
}

pub fn a_columns_owner_is_dropped_after_its_last_use(device: &Device) -> Result<()> {
    let engine = engine("clue", device)?;
    let parameters = parse_parameters("dc=1 rhoc=1.5");
    let values: Arc<[f32]> = [0.0, 0.5, 9.0].into();

    for _ in 0..4 {
        let input = Table::new().with("x", Column::from_owner(values.clone()))?;
        let outputs = engine.run(&input, &parameters)?;
        drop(input);
        assert_eq!(Arc::strong_count(&values), 1);
        assert_eq!(
            outputs.table("points")?.values::<i32>("cluster_id")?,
            [0, 0, -1]
        );
    }
    Ok(())
}

pub fn a_large_pageable_column_is_checked_in_every_chunk(device: &Device) -> Result<()> {
    const ROWS: usize = 1_200_000;
    let engine = engine("clue", device)?;
    for row in [0, 131_072, ROWS - 1] {
        let mut x = vec![0.0_f32; ROWS];
        x[row] = f32::INFINITY;
        let input = Table::new().with("x", x)?;

        let error = engine
            .run(&input, &parse_parameters("dc=1 rhoc=1"))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(
            error.to_string().contains(&format!("row {}", row + 1)),
            "{error}"
        );
    }
    Ok(())
}
