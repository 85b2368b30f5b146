//! Each part of the kernel language, against plain Rust.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::{Constants, Grid, Module, Result, args, device_struct};

use crate::fixture::{Fixture, launch, stirred};

crate::tests! {
    loops_visit_each_item_once_with_any_grid, loops_have_two_and_three_dimensions, structs_have_the_hosts_layout,
    values_and_constants_keep_their_width, lanes_stop_at_the_end_of_a_span, phases_share_memory_and_vote,
    atomics_lose_nothing, a_length_may_be_counted_on_the_device, absent_groups_have_empty_views,
    a_native_variant_agrees_with_the_portable_one, templates_work_in_cpp,
}

device_struct! {
    struct Hit {
        at: [f32; 2],
        id: u32,
        charge: i16,
        flags: [u8; 2],
    }
}

fn loops_visit_each_item_once_with_any_grid(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    for (len, grid) in [
        (1, 1),
        (63, 63),
        (65, 1),
        (100_003, 100_003),
        (100_003, 700),
        (5, 1_000_000),
    ] {
        let x = f.buffer("x", &vec![1; len + 2])?;
        f.launch(
            &a,
            "stir",
            Grid::items(grid),
            args![&x.slice(1..=len)?, 2_u32],
        )?;
        assert!(
            a.read(&x)? == [&[1], &vec![stirred(1, 2); len][..], &[1]].concat(),
            "{len} items in a grid of {grid}"
        );
    }
    Ok(())
}

fn loops_have_two_and_three_dimensions(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    for [nx, ny, nz] in [
        [7_u32, 5, 3],
        [1, 90, 80],
        [97, 61, 33],
        [4, 0, 2],
        [0, 3, 3],
    ] {
        let expected: Vec<u32> = (0..nx * ny * nz)
            .map(|at| 1 + at % nx + 100 * (at / nx % ny) + 10_000 * (at / nx / ny))
            .collect();
        let (cells, plane) = (
            f.buffer("cells", &vec![0; expected.len()])?,
            f.buffer("plane", &vec![0; (nx * ny) as usize])?,
        );
        f.launch(
            &a,
            "visit_3d",
            Grid::items_3d(nx as usize, ny as usize, nz as usize),
            args![&cells, nx, ny, nz],
        )?;
        f.launch(
            &a,
            "visit_2d",
            Grid::items_2d(nx as usize, ny as usize),
            args![&plane, nx, ny],
        )?;
        assert!(
            a.read(&cells)? == expected && a.read(&plane)? == expected[..plane.len()],
            "{nx} by {ny} by {nz}"
        );
    }
    Ok(())
}

fn structs_have_the_hosts_layout(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    let hit = |id| Hit {
        at: [1.0, 2.0],
        id,
        charge: 3,
        flags: [4, 8],
    };
    let hits = a.upload("hits", &[hit(0), hit(1), hit(2)])?;
    f.launch(
        &a,
        "move_hits",
        Grid::items(3),
        args![&hits, &a.uniform("step", &[hit(10)])?],
    )?;
    let Hit {
        at,
        id,
        charge,
        flags,
    } = a.read(&hits)?[2];
    assert_eq!((at, id, charge, flags), ([1.0, 4.0], 12, -3, [4, 12]));
    Ok(())
}

fn values_and_constants_keep_their_width(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    let (whole, real) = (a.alloc::<i64>("whole", 2)?, a.alloc::<f64>("real", 1)?);
    for (e, constant) in [(-7_i32, 0.1_f32), (9, -2.5)] {
        let kernel = f.device.kernel_with(
            "conformance.widths",
            &Constants::new().with("e", e).with("f", constant),
        )?;
        launch(
            &a,
            &kernel,
            Grid::items(1),
            args![-3_i8, 65_000_u16, -1_i64 << 40, 0.3_f64, &whole, &real],
        )?;
        assert_eq!(
            a.read(&whole)?,
            [64_997 - (1 << 40) + i64::from(e), i64::MAX]
        );
        assert_eq!(a.read(&real)?, [0.3_f64.sqrt() / 3.0 + f64::from(constant)]);
    }
    Ok(())
}

fn lanes_stop_at_the_end_of_a_span(f: &Fixture) -> Result<()> {
    let ([a], mut random) = (f.streams()?, Pcg64::seed_from_u64(1));
    for len in (1..=34).chain([50_001]) {
        let x: Vec<f32> = (0..len).map(|_| random.random_range(-9.0..9.0)).collect();
        let order: Vec<u32> = (0..len)
            .map(|_| random.random_range(0..len as u32))
            .collect();
        let (roots, kept, count) = (
            a.upload("roots", &vec![7.0_f32; len + 20])?,
            a.alloc::<u32>("kept", len)?,
            f.buffer("count", &[0])?,
        );
        f.launch(
            &a,
            "use_lanes",
            Grid::items(len),
            args![
                &a.upload("x", &x)?,
                &a.upload("order", &order)?,
                &roots.slice(..len)?,
                &kept,
                &count
            ],
        )?;
        let expected = order
            .iter()
            .map(|&at| x[at as usize])
            .map(|value| if value > 0.0 { value.sqrt() } else { -1.0 });
        assert!(
            a.read(&roots)?.into_iter().eq(expected.chain([7.0; 20])),
            "{len} items"
        );
        let mut kept = a.read(&kept.slice(..a.read(&count)?[0] as usize)?)?;
        kept.sort_unstable();
        assert!(
            kept.into_iter()
                .eq((0..len as u32).filter(|&at| x[order[at as usize] as usize] > 0.0)),
            "{len} items"
        );
    }
    Ok(())
}

fn phases_share_memory_and_vote(f: &Fixture) -> Result<()> {
    let ([a], mut random) = (f.streams()?, Pcg64::seed_from_u64(2));
    let values: Vec<u32> = (0..128 * 9).map(|_| random.random()).collect();
    let firsts: Vec<u32> = values
        .chunks(128)
        .flat_map(|tile| tile[..64].repeat(2))
        .collect();
    let mut sorted = values.clone();
    sorted.chunks_mut(128).for_each(<[u32]>::sort_unstable);
    for blocks in [9, 2] {
        let (x, before) = (
            f.buffer("x", &values)?,
            a.alloc::<u32>("before", values.len())?,
        );
        f.launch(&a, "sort_tiles", Grid::blocks(blocks), args![&x, &before])?;
        assert!(
            a.read(&x)? == sorted && a.read(&before)? == firsts,
            "{blocks} blocks"
        );
    }
    Ok(())
}

fn atomics_lose_nothing(f: &Fixture) -> Result<()> {
    const LEN: usize = 200_000;
    let ([a], grid) = (f.streams()?, Grid::items(LEN));
    let values: Vec<i32> = (0..LEN as i32).map(|at| at % 2001 - 1000).collect();
    let (small, wide, sum) = (
        a.upload("small", &[0_i32; 6])?,
        a.upload("wide", &[0_u64; 2])?,
        a.upload("sum", &[0.0_f32])?,
    );
    f.launch(
        &a,
        "use_atomics",
        grid,
        args![&a.upload("x", &values)?, &small, &wide],
    )?;
    f.launch(
        &a,
        "add_floats",
        grid,
        args![&a.upload("x", &[0.5_f32; 2000])?, &sum],
    )?;
    assert_eq!(
        a.read(&small)?,
        [values.iter().sum(), -1000, 1000, 0xff0, 1, 1]
    );
    assert_eq!(
        (a.read(&wide)?, a.read(&sum)?),
        (
            vec![(LEN as u64) << 33, (LEN as u64 - 1) << 32],
            vec![1000.0]
        )
    );
    Ok(())
}

fn a_length_may_be_counted_on_the_device(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    for (count, expected) in [(0, [0, 0, 0, 0]), (2, [5, 5, 0, 0]), (99, [5, 5, 5, 0])] {
        let (x, count) = (f.buffer("x", &[0; 4])?, a.upload::<u32>("count", &[count])?);
        f.launch(
            &a,
            "stir",
            Grid::items(3),
            args![x.slice(..3)?.counted(&count), 5_u32],
        )?;
        assert_eq!(a.read(&x)?, expected);
    }
    Ok(())
}

fn absent_groups_have_empty_views(f: &Fixture) -> Result<()> {
    let ([a], sums) = (f.streams()?, f.buffer("sums", &[9; 15])?);
    let (values, offsets) = (
        f.buffer("values", &[1, 2, 4, 8, 16])?,
        f.buffer("offsets", &[0, 2, 3, 5])?,
    );
    f.launch(
        &a,
        "sum_views",
        Grid::items(5),
        args![&values, &offsets, &a.upload::<u8>("mask", &[1, 0])?, &sums],
    )?;
    assert_eq!(
        a.read(&sums)?,
        [[0, 0, 0], [3, 3, 7], [4, 0, 28], [24, 0, 24], [0, 0, 0]].concat()
    );
    Ok(())
}

fn a_native_variant_agrees_with_the_portable_one(f: &Fixture) -> Result<()> {
    let ([a], x, sums) = (
        f.streams()?,
        f.buffer("x", &(0..101).collect::<Vec<_>>())?,
        f.buffer("sums", &[0; 101])?,
    );
    f.launch(&a, "sum_pairs", Grid::items(101), args![&x, &sums])?;
    assert!(
        a.read(&sums)?
            .into_iter()
            .eq((0..100).map(|at| at + (at ^ 1)).chain([100]))
    );
    Ok(())
}

fn templates_work_in_cpp(f: &Fixture) -> Result<()> {
    let text = "#include <septum.h>
        template <u32 N, class T> FUNCTION T power(T x) { if constexpr (N == 0) return 1; else return x * power<N - 1>(x); }
        KERNEL(cube, INOUT(u32, x)) { FOR_EACH(i, LEN(x)) x[i] = power<3>(x[i]); }";
    let f = f.with(|options| options.rtc.mode = septum_core::options::RtcMode::Auto)?;
    f.device.register(Module::new(
        "cpp",
        "the suite",
        septum_core::lang::Source::from_text("cube.cpp", text)?,
    )?)?;
    let ([a], x) = (f.streams()?, f.buffer("x", &[2, 3])?);
    launch(&a, &f.device.kernel("cpp.cube")?, Grid::items(2), args![&x])?;
    assert_eq!(a.read(&x)?, [8, 27]);
    Ok(())
}
