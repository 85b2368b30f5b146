//! The example plugin `components`, built as a shared library.

use rand::{Rng, SeedableRng};

use crate::sandbox::{Sandbox, example};

const WIDTH: usize = 101;

fn root(parents: &[usize], mut pixel: usize) -> usize {
    while parents[pixel] != pixel {
        pixel = parents[pixel];
    }
    pixel
}

fn join(parents: &mut [usize], a: usize, b: usize) {
    let a = root(parents, a);
    let b = root(parents, b);
    parents[a.max(b)] = a.min(b);
}

/// Each pixel's component, as its first pixel, or -1 if it is dark.
fn union_find(is_lit: &[bool]) -> Vec<i64> {
    let mut parents: Vec<usize> = (0..is_lit.len()).collect();
    for pixel in (0..is_lit.len()).filter(|&pixel| is_lit[pixel]) {
        if pixel >= WIDTH && is_lit[pixel - WIDTH] {
            join(&mut parents, pixel, pixel - WIDTH);
        }
        if pixel % WIDTH > 0 && is_lit[pixel - 1] {
            join(&mut parents, pixel, pixel - 1);
        }
    }

    let mut labels = vec![-1; is_lit.len()];
    for (pixel, label) in labels.iter_mut().enumerate() {
        if is_lit[pixel] {
            *label = root(&parents, pixel) as i64;
        }
    }
    labels
}

fn csv_column(name: &str, values: impl IntoIterator<Item = i64>) -> String {
    let mut text = format!("{name}\n");
    for value in values {
        text += &format!("{value}\n");
    }
    text
}

pub fn the_library_equals_a_union_find(backend: &str) {
    let s = Sandbox::new();
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    s.sh(&format!(
        "cp -R {} c && sh c/build.sh && rm c/*.c c/*.inc",
        example("components")
    ));

    // Just past the density at which components span the image, and a snake through every tile.
    let noise: Vec<bool> = (0..WIDTH * 70).map(|_| random.random_bool(0.6)).collect();
    let mut snake = Vec::new();
    for y in 0..37 {
        let turn_x = if y % 4 < 2 { WIDTH - 1 } else { 0 };
        snake.extend((0..WIDTH).map(|x| y % 2 == 0 || x == turn_x));
    }

    for image in [noise, snake, Vec::new()] {
        let values = image.iter().map(|&is_lit| i64::from(is_lit));
        s.write("image.csv", csv_column("value", values));
        let expected = csv_column("component", union_find(&image));
        let ran = s.ok(&format!(
            "run c image.csv -p width={WIDTH} --backend {backend}"
        ));
        assert!(ran.out == expected);
    }

    s.write("image.csv", "value\n1\n");
    s.refused(
        "run c image.csv -p width=2",
        1,
        &["image.csv", "whole rows"],
    );
    s.refused("run c image.csv -p width=0", 2, &["`width`"]);
    s.refused("run c points.csv -p width=1", 1, &["no column `value`"]);
}
