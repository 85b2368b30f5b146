//! What an input may call its layers and columns, and the table `detector`.

use septum::sdk::Table;
use septum::{Device, Result};

use crate::edits::{edited, filtered, mapped, with_column};
use crate::workflow::{as_csv, assert_refused, simulate, track, track_in};

pub fn layers_may_have_any_increasing_numbers(device: &Device) -> Result<()> {
    let hits = simulate("")?;
    let expected = as_csv(&track(device, &hits, "")?, device)?;
    let check = |hits: &Table, settings: &str| -> Result<()> {
        assert!(
            as_csv(&track(device, hits, settings)?, device)? == expected,
            "{settings}"
        );
        Ok(())
    };

    // The last two make labels that collide in the hash set.
    for (first, step) in [
        (1.0, 1.0),
        (2.0, 2.0),
        (-1.0, 1.0),
        (-2e9, 1.28e9),
        (0.0, 32.0),
    ] {
        check(&mapped(&hits, "layer", |layer| first + step * layer)?, "")?;
    }

    // Two volumes that have the layers 2 and 4 each.
    let layer = hits.values::<u64>("layer")?;
    let volumes: Vec<u64> = layer.iter().map(|layer| 8 + 5 * (layer / 2)).collect();
    let numbers: Vec<u64> = layer.iter().map(|layer| 2 + 2 * (layer % 2)).collect();
    let modules = 0..hits.rows() as u64;
    let geometry_ids = volumes.iter().zip(&numbers).zip(modules);
    let geometry_ids: Vec<u64> = geometry_ids
        .map(|((volume, number), module)| volume << 56 | number << 36 | module << 8)
        .collect();
    let in_volumes = with_column(&hits, "layer", None)?
        .with("volume_id", volumes)?
        .with("layer_id", numbers)?
        .with("geometry_id", geometry_ids)?;
    check(&in_volumes, "layer=volume_id,layer_id")?;
    check(&in_volumes, "layer=geometry_id")?;

    let error = track(device, &in_volumes, "").unwrap_err();
    assert!(error.to_string().contains("parameter `layer`"), "{error}");
    assert_refused(
        track(device, &in_volumes, "layer=layer_id"),
        &["2 layers (2, 4)"],
    );
    assert_refused(
        track(device, &in_volumes, "layer=geometry_id layers=3"),
        &["4 of volume 13"],
    );

    let many: Vec<f64> = (0..hits.rows()).map(|row| row as f64).collect();
    let count = format!("on {} layers", hits.rows());
    assert_refused(
        track(device, &with_column(&hits, "layer", Some(many))?, ""),
        &[&count],
    );
    Ok(())
}

pub fn other_columns_may_have_the_coordinates_and_ids(device: &Device) -> Result<()> {
    let hits = mapped(&simulate("")?, "hit_id", |id| id + 1000.0)?;
    let mut renamed = Table::new();
    for (name, column) in hits.columns() {
        let new_name = match name {
            "x" | "y" | "z" => format!("global_{name}"),
            "hit_id" => "measurement_id".to_owned(),
            _ => name.to_owned(),
        };
        renamed.push(&new_name, column.clone())?;
    }

    let settings = "coords=global_x,global_y,global_z hit_id=measurement_id";
    let outputs = track(device, &renamed, settings)?;
    assert!(as_csv(&outputs, device)? == as_csv(&track(device, &hits, "")?, device)?);

    for settings in ["", "coords=global_x,global_y"] {
        let error = track(device, &renamed, settings).unwrap_err();
        assert!(error.to_string().contains("parameter `coords`"), "{error}");
    }
    Ok(())
}

pub fn the_detector_table_takes_the_place_of_the_parameters(device: &Device) -> Result<()> {
    let geometry = "geometry=its resolution=0.03";
    let hits = simulate(geometry)?;
    let expected = track(device, &hits, "field=0.5 layers=7 resolution=0.03")?;
    let outputs = track_in(
        device,
        &simulate(&format!("{geometry} table=detector"))?,
        &hits,
        "field=0.5",
    )?;
    assert!(as_csv(&outputs, device)? == as_csv(&expected, device)?);

    // Its rows may be in any order, and have any numbers that the hits have.
    let detector = simulate("geometry=barrel table=detector")?;
    let hits = simulate("geometry=barrel")?;
    let expected = track_in(device, &detector, &hits, "")?;
    let renumber = |table: &Table| mapped(table, "layer", |layer| 10.0 * layer - 5.0);
    let shuffled = edited(&detector, &[9, 3, 0, 7, 1, 8, 2, 6, 4, 5], |_, value| value)?;
    let outputs = track_in(device, &renumber(&shuffled)?, &renumber(&hits)?, "")?;
    assert!(as_csv(&outputs, device)? == as_csv(&expected, device)?);
    assert!(expected.table("tracks")?.rows() > 100);
    Ok(())
}

pub fn a_wrong_detector_table_is_refused(device: &Device) -> Result<()> {
    let hits = simulate("")?;
    let detector = simulate("table=detector material=0.01")?;
    let refuse = |detector: Result<Table>, settings: &str, words: &[&str]| -> Result<()> {
        assert_refused(track_in(device, &detector?, &hits, settings), words);
        Ok(())
    };
    let edit = |name: &str, edit: fn(f64) -> f64| mapped(&detector, name, edit);

    refuse(
        edit("layer", |layer| layer.min(2.0)),
        "",
        &["two rows for layer 2"],
    )?;
    refuse(
        edit("layer", |layer| layer + 1.0),
        "",
        &["the layer is 0", "1, 2, 3, 4"],
    )?;
    refuse(edit("z_error", |error| -error), "", &["row 1", "`z_error`"])?;
    refuse(
        edit("material", |material| 100.0 * material),
        "",
        &["`material`", "percent"],
    )?;
    refuse(filtered(&detector, |row| row < 3), "", &["the layer is 3"])?;
    refuse(
        Ok(detector.clone()),
        "layers=5",
        &["4 rows", "`layers` is 5"],
    )?;

    for name in ["materail", "Material [X0]", "material_budget"] {
        let misspelt = with_column(&detector, "material", None)?.with(name, vec![0.01_f32; 4]);
        refuse(misspelt, "", &[name, "`material`"])?;
    }
    let with_radius = with_column(&detector, "material", None)?.with("radius", vec![1.0_f32; 4])?;
    track_in(device, &with_radius, &hits, "")?;

    let other = Table::new().with("sigma", vec![0.01_f32; 4])?;
    let error = track_in(device, &other, &hits, "").unwrap_err().to_string();
    assert!(
        error.contains("`detector`") && error.contains("`layer`"),
        "{error}"
    );
    Ok(())
}
