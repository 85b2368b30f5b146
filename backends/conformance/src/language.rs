//! Each part of the kernel language, against plain Rust.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::lang::Source;
use septum_core::options::{Form, RtcMode};
use septum_core::{Constants, Grid, Module, Origin, Result, args, device_struct};

use crate::case::test_cases;
use crate::fixture::{Fixture, launch, stirred};

test_cases! {
    loops_visit_each_item_once_with_any_grid,
    loops_have_two_and_three_dimensions,
    structs_have_the_hosts_layout,
    values_and_constants_keep_their_width,
    lanes_stop_at_the_end_of_a_span,
    phases_share_memory_and_vote,
    atomics_lose_nothing,
    a_length_may_be_counted_on_the_device,
    absent_groups_have_empty_views,
    a_native_variant_agrees_with_the_portable_one,
    zeros_short_integers_and_truth_values_keep_their_bits,
    one_over_one_is_one_in_a_long_loop,
    a_variable_that_is_never_set_is_zero,
    a_zero_that_is_made_from_an_integer_is_positive,
    templates_work_in_cpp: Cpp,
}

device_struct! {
    struct Hit {
        at: [f32; 2],
        id: u32,
        charge: i16,
        flags: [u8; 2],
    }
}

fn loops_visit_each_item_once_with_any_grid(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let cases = [
        (1, 1),
        (63, 63),
        (65, 1),
        (100_003, 100_003),
        (100_003, 700),
        (5, 1_000_000),
    ];

    for (len, grid_items) in cases {
        // The first and the last element are outside the span, and must not change.
        let x = fixture.buffer("x", &vec![1; len + 2])?;
        let span = x.slice(1..=len)?;
        fixture.launch(&a, "stir", Grid::items(grid_items), args![&span, 2_u32])?;

        let mut expected = vec![1; len + 2];
        expected[1..=len].fill(stirred(1, 2));
        assert!(
            a.read(&x)? == expected,
            "{len} items in a grid of {grid_items}"
        );
    }
    Ok(())
}

fn loops_have_two_and_three_dimensions(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let shapes = [
        [7_u32, 5, 3],
        [1, 90, 80],
        [97, 61, 33],
        [4, 0, 2],
        [0, 3, 3],
    ];

    for [nx, ny, nz] in shapes {
        let mut expected = Vec::new();
        for z in 0..nz {
            for y in 0..ny {
                expected.extend((0..nx).map(|x| 1 + x + 100 * y + 10_000 * z));
            }
        }
        let cells = fixture.buffer("cells", &vec![0; expected.len()])?;
        let plane = fixture.buffer("plane", &vec![0; (nx * ny) as usize])?;

        let grid_3d = Grid::items_3d(nx as usize, ny as usize, nz as usize);
        fixture.launch(&a, "visit_3d", grid_3d, args![&cells, nx, ny, nz])?;
        let grid_2d = Grid::items_2d(nx as usize, ny as usize);
        fixture.launch(&a, "visit_2d", grid_2d, args![&plane, nx, ny])?;

        assert!(a.read(&cells)? == expected, "{nx} by {ny} by {nz}");
        assert!(a.read(&plane)? == expected[..plane.len()], "{nx} by {ny}");
    }
    Ok(())
}

fn structs_have_the_hosts_layout(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let hit = |id| Hit {
        at: [1.0, 2.0],
        id,
        charge: 3,
        flags: [4, 8],
    };
    let hits = a.upload("hits", &[hit(0), hit(1), hit(2)])?;
    let step = a.uniform("step", &[hit(10)])?;

    fixture.launch(&a, "move_hits", Grid::items(3), args![&hits, &step])?;

    let moved = a.read(&hits)?[2];
    assert_eq!(moved.at, [1.0, 4.0]);
    assert_eq!(moved.id, 12);
    assert_eq!(moved.charge, -3);
    assert_eq!(moved.flags, [4, 12]);
    Ok(())
}

fn values_and_constants_keep_their_width(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let whole = a.alloc::<i64>("whole", 2)?;
    let real = a.alloc::<f64>("real", 1)?;

    for (e, f) in [(-7_i32, 0.1_f32), (9, -2.5)] {
        let constants = Constants::new().with("e", e).with("f", f);
        let kernel = fixture
            .device
            .kernel_with("conformance.widths", &constants)?;
        launch(
            &a,
            &kernel,
            Grid::items(1),
            args![-3_i8, 65_000_u16, -1_i64 << 40, 0.3_f64, &whole, &real],
        )?;

        let sum = -3 + 65_000 - (1 << 40) + i64::from(e);
        // The second value comes from a conversion that saturates.
        assert_eq!(a.read(&whole)?, [sum, i64::MAX]);
        assert_eq!(a.read(&real)?, [0.3_f64.sqrt() / 3.0 + f64::from(f)]);
    }
    Ok(())
}

fn lanes_stop_at_the_end_of_a_span(fixture: &Fixture) -> Result<()> {
    /// Elements behind the span, which must keep their value.
    const GUARD: [f32; 20] = [7.0; 20];

    let [a] = fixture.streams()?;
    let mut random = Pcg64::seed_from_u64(1);

    for len in (1..=34).chain([50_001]) {
        let x: Vec<f32> = (0..len).map(|_| random.random_range(-9.0..9.0)).collect();
        let order: Vec<u32> = (0..len)
            .map(|_| random.random_range(0..len as u32))
            .collect();

        let mut expected_roots = Vec::new();
        let mut expected_kept = Vec::new();
        for (index, &source) in (0_u32..).zip(&order) {
            let value = x[source as usize];
            if value > 0.0 {
                expected_roots.push(value.sqrt());
                expected_kept.push(index);
            } else {
                expected_roots.push(-1.0);
            }
        }
        expected_roots.extend(GUARD);

        let roots = a.upload("roots", &vec![GUARD[0]; len + GUARD.len()])?;
        let kept = a.alloc::<u32>("kept", len)?;
        let count = fixture.buffer("count", &[0])?;
        let x = a.upload("x", &x)?;
        let order = a.upload("order", &order)?;
        fixture.launch(
            &a,
            "use_lanes",
            Grid::items(len),
            args![&x, &order, &roots.slice(..len)?, &kept, &count],
        )?;

        assert!(a.read(&roots)? == expected_roots, "{len} items");
        let count = a.read(&count)?[0] as usize;
        let mut kept = a.read(&kept.slice(..count)?)?;
        kept.sort_unstable();
        assert!(kept == expected_kept, "{len} items");
    }
    Ok(())
}

fn phases_share_memory_and_vote(fixture: &Fixture) -> Result<()> {
    /// As in `sort_tiles`, where each thread has one element in each half of a tile.
    const TILE_LEN: usize = 128;
    const TILES: usize = 9;

    let [a] = fixture.streams()?;
    let mut random = Pcg64::seed_from_u64(2);
    let values: Vec<u32> = (0..TILE_LEN * TILES).map(|_| random.random()).collect();

    let mut sorted = values.clone();
    let mut first_halves = Vec::new();
    for tile in sorted.chunks_mut(TILE_LEN) {
        first_halves.extend(tile[..TILE_LEN / 2].repeat(2));
        tile.sort_unstable();
    }

    // With two blocks, each takes several tiles.
    for blocks in [TILES, 2] {
        let x = fixture.buffer("x", &values)?;
        let before = a.alloc::<u32>("before", values.len())?;
        fixture.launch(&a, "sort_tiles", Grid::blocks(blocks), args![&x, &before])?;
        assert!(a.read(&x)? == sorted, "{blocks} blocks");
        assert!(a.read(&before)? == first_halves, "{blocks} blocks");
    }
    Ok(())
}

fn atomics_lose_nothing(fixture: &Fixture) -> Result<()> {
    const LEN: usize = 200_000;

    let [a] = fixture.streams()?;
    let grid = Grid::items(LEN);

    let values: Vec<i32> = (0..LEN as i32).map(|index| index % 2001 - 1000).collect();
    let x = a.upload("x", &values)?;
    let small = a.upload("small", &[0_i32; 6])?;
    let wide = a.upload("wide", &[0_u64; 2])?;
    fixture.launch(&a, "use_atomics", grid, args![&x, &small, &wide])?;

    // Sums of halves are exact in any order.
    let halves = a.upload("x", &[0.5_f32; 2000])?;
    let float_sum = a.upload("sum", &[0.0_f32])?;
    fixture.launch(&a, "add_floats", grid, args![&halves, &float_sum])?;

    let sum = values.iter().sum();
    assert_eq!(a.read(&small)?, [sum, -1000, 1000, 0xff0, 1, 1]);
    let len = LEN as u64;
    assert_eq!(a.read(&wide)?, [len << 33, (len - 1) << 32]);
    assert_eq!(a.read(&float_sum)?, [1000.0]);
    Ok(())
}

fn a_length_may_be_counted_on_the_device(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;

    // A count is cut to the span's capacity, which is 3.
    for (count, expected) in [(0, [0, 0, 0, 0]), (2, [5, 5, 0, 0]), (99, [5, 5, 5, 0])] {
        let x = fixture.buffer("x", &[0; 4])?;
        let span = x.slice(..3)?;
        let count = a.upload::<u32>("count", &[count])?;
        fixture.launch(
            &a,
            "stir",
            Grid::items(3),
            args![span.counted(&count), 5_u32],
        )?;
        assert_eq!(a.read(&x)?, expected);
    }
    Ok(())
}

fn absent_groups_have_empty_views(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let sums = fixture.buffer("sums", &[9; 15])?;
    let values = fixture.buffer("values", &[1, 2, 4, 8, 16])?;
    let offsets = fixture.buffer("offsets", &[0, 2, 3, 5])?;
    let mask = a.upload::<u8>("mask", &[1, 0])?;

    fixture.launch(
        &a,
        "sum_views",
        Grid::items(5),
        args![&values, &offsets, &mask, &sums],
    )?;

    // For groups -1 to 3: the group's sum, that under the mask, and that of it and the next group.
    let expected = [[0, 0, 0], [3, 3, 7], [4, 0, 28], [24, 0, 24], [0, 0, 0]];
    assert_eq!(a.read(&sums)?, expected.concat());
    Ok(())
}

fn a_native_variant_agrees_with_the_portable_one(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let indices: Vec<u32> = (0..101).collect();
    let x = fixture.buffer("x", &indices)?;
    let sums = fixture.buffer("sums", &[0; 101])?;

    fixture.launch(&a, "sum_pairs", Grid::items(101), args![&x, &sums])?;

    let mut expected: Vec<u32> = (0..100).map(|index| index + (index ^ 1)).collect();
    // The last element has no partner.
    expected.push(100);
    assert_eq!(a.read(&sums)?, expected);
    Ok(())
}

fn templates_work_in_cpp(fixture: &Fixture) -> Result<()> {
    const TEXT: &str = "#include <septum.h>
        template <u32 N, class T> FUNCTION T power(T x) {
            if constexpr (N == 0) return 1;
            else return x * power<N - 1>(x);
        }
        KERNEL(cube, INOUT(u32, x)) { FOR_EACH(i, LEN(x)) x[i] = power<3>(x[i]); }";

    let fixture = fixture.reopen(|options| options.rtc.mode = RtcMode::Auto)?;
    let source = Source::from_text("cube.cpp", TEXT)?;
    let module = Module::new("cpp", Origin::Text, source)?;
    fixture.device.register(module)?;

    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[2, 3])?;
    let cube = fixture.device.kernel("cpp.cube")?;
    launch(&a, &cube, Grid::items(2), args![&x])?;
    assert_eq!(a.read(&x)?, [8, 27]);
    Ok(())
}

fn zeros_short_integers_and_truth_values_keep_their_bits(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let zeros = a.upload("zero", &[-0.0_f32, 0.0])?;
    let least = a.upload("least", &[i16::MIN])?;
    let out = a.alloc::<u32>("out", 7)?;
    fixture.launch(
        &a,
        "tempt_the_optimiser",
        Grid::items(1),
        args![&zeros, &least, &out],
    )?;
    assert_eq!(a.read(&out)?, [0, 0, 0, 0, 0xffff_8000, 1, 0]);
    Ok(())
}

fn a_zero_that_is_made_from_an_integer_is_positive(fixture: &Fixture) -> Result<()> {
    const COUNT: usize = 100;
    let [a] = fixture.streams()?;
    let x = a.upload("x", &[0_i32; COUNT])?;
    let out = a.alloc::<u64>("out", COUNT)?;
    let kernel = fixture.device.kernel("conformance.make_zeros")?;
    for form in [Form::Scalar, Form::Lanes] {
        launch(
            &a,
            &kernel.with_form(form),
            Grid::items(COUNT),
            args![&x, &out],
        )?;
        assert_eq!(a.read(&out)?, [0; COUNT], "{form:?}");
    }
    Ok(())
}

fn a_variable_that_is_never_set_is_zero(fixture: &Fixture) -> Result<()> {
    const COUNT: usize = 100;
    let [a] = fixture.streams()?;
    let out = a.alloc::<u32>("out", COUNT)?;
    let kernel = fixture.device.kernel("conformance.set_if_asked")?;
    for form in [Form::Scalar, Form::Lanes] {
        launch(
            &a,
            &kernel.with_form(form),
            Grid::items(COUNT),
            args![&out, 0_u32],
        )?;
        assert_eq!(a.read(&out)?, [0; COUNT], "{form:?}");
    }
    Ok(())
}

fn one_over_one_is_one_in_a_long_loop(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = a.upload("x", &[1, u32::MAX].repeat(100))?;
    let out = a.alloc::<u32>("out", x.len())?;
    let kernel = fixture.device.kernel("conformance.divide_one")?;
    for form in [Form::Scalar, Form::Lanes] {
        launch(
            &a,
            &kernel.with_form(form),
            Grid::items(x.len()),
            args![&x, &out],
        )?;
        assert_eq!(a.read(&out)?, [1, 0].repeat(100), "{form:?}");
    }
    Ok(())
}
