//! Each kind of plugin, built outside the workspace against the public interface.

use rand::{Rng, SeedableRng};

use crate::sandbox::{SEPTUM, Sandbox, example, has};

#[test]
fn a_new_c_plugin_runs_as_it_is_and_builds_as_a_library() {
    let s = Sandbox::new();
    assert!(
        s.sh("septum plugin new p --lang c && septum run p/workflow.toml")
            .err
            .contains("7.5")
    );
    assert!(s.sh("make -C p test").out.contains("passed"));
    s.refused("plugin new p", 2, &["already"]);
    s.refused("plugin new clue", 2, &["taken"]);
    s.refused("plugin new 'a;b'", 2, &["a;b"]);
}

/// Each pixel's component, as its first pixel.
fn union_find(is_lit: &[bool], width: usize) -> Vec<i64> {
    let mut parents: Vec<usize> = (0..is_lit.len()).collect();
    let root = |parents: &[usize], pixel: usize| {
        std::iter::successors(Some(pixel), |&at| Some(parents[at]).filter(|&up| up != at))
            .last()
            .unwrap()
    };
    for pixel in (0..is_lit.len()).filter(|&pixel| is_lit[pixel]) {
        for other in [
            pixel.checked_sub(width),
            (pixel % width > 0).then(|| pixel - 1),
        ]
        .into_iter()
        .flatten()
        .filter(|&other| is_lit[other])
        {
            let (a, b) = (root(&parents, pixel), root(&parents, other));
            parents[a.max(b)] = a.min(b);
        }
    }
    (0..is_lit.len())
        .map(|pixel| {
            if is_lit[pixel] {
                root(&parents, pixel) as i64
            } else {
                -1
            }
        })
        .collect()
}

#[test]
fn the_components_library_equals_a_union_find() {
    let (s, mut random) = (Sandbox::new(), rand_pcg::Pcg64::seed_from_u64(1));
    s.sh(&format!(
        "cp -R {} c && sh c/build.sh && rm c/*.c c/*.inc",
        example("components")
    ));
    let mut backends = vec!["cpu"];
    backends.extend(
        ["opencl", "cuda"]
            .into_iter()
            .filter(|backend| has(backend, &format!("{SEPTUM} devices | grep '^{backend}  '"))),
    );
    // Just past the density at which components span the image, and a snake through every tile.
    let noise: Vec<bool> = (0..101 * 70).map(|_| random.random_bool(0.6)).collect();
    let snake = (0..101 * 37)
        .map(|at| (at % 101, at / 101))
        .map(|(x, y)| y % 2 == 0 || x == [100, 0][y / 2 % 2])
        .collect();
    for image in [noise, snake, Vec::new()] {
        s.write(
            "image.csv",
            image.iter().fold("value\n".to_owned(), |text, &is_lit| {
                text + if is_lit { "1\n" } else { "0\n" }
            }),
        );
        let expected = union_find(&image, 101)
            .iter()
            .fold("component\n".to_owned(), |text, label| {
                text + &format!("{label}\n")
            });
        for backend in &backends {
            assert!(
                s.ok(&format!("run c image.csv -p width=101 --backend {backend}"))
                    .out
                    == expected,
                "{backend}"
            );
        }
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

#[test]
fn a_bad_library_is_an_error_that_names_the_file() {
    let s = Sandbox::new();
    s.ok("plugin header > septum_plugin.h");
    let entry = |fields: &str| {
        format!(
            "const SeptumPlugin *septum_plugin(uint32_t v) {{ static const SeptumPlugin p = {{{fields}}}; return &p; }}"
        )
    };
    let cases = [
        (entry("99, sizeof p, \"a\""), "version 99"),
        (entry("1, 16, \"a\""), "16 bytes"),
        (entry("1, sizeof p, NULL"), "NULL"),
        (
            "const SeptumPlugin *septum_plugin(uint32_t v) { return NULL; }".to_owned(),
            "NULL",
        ),
        (
            "int other(void) { return 0; }".to_owned(),
            "`septum_plugin`",
        ),
        (
            "void absent(void); void f(void) { absent(); }".to_owned(),
            "absent",
        ),
    ];
    for (text, word) in cases {
        s.write("bad.c", format!("#include \"septum_plugin.h\"\n{text}"));
        s.sh("cc -shared -fPIC -o bad.so bad.c");
        s.refused("kernels --set plugins=bad.so", 1, &["bad.so", word]);
    }
    s.sh("head -c 2000 bad.so > cut.so && cp points.csv text.so");
    for name in ["cut.so", "text.so", "absent.so", "points.csv"] {
        s.refused(&format!("kernels --set plugins={name}"), 1, &[name]);
    }
    // A later header's struct is longer.
    s.write(
        "later.c",
        format!(
            "#include \"septum_plugin.h\"\n{}",
            entry("1, sizeof p + 64, \"a\"")
        ),
    );
    s.sh("cc -shared -fPIC -o later.so later.c && septum kernels --set plugins=later.so");
}

#[test]
fn only_what_is_named_is_loaded_and_a_clash_names_both_origins() {
    let s = Sandbox::with_plugin();
    s.sh(
        "make -C p && cp p/libp.so p/p.c . && mkdir q && sed 's/gain \\*/2 * gain */' p.c > q/p.c",
    );
    assert!(!s.ok("kernels").out.contains("p.calibrate"));
    assert!(s.ok("kernels --set plugins=q").out.contains("from q/p.c"));
    s.refused(
        "kernels --set 'plugins=[\"libp.so\", \"q\"]'",
        1,
        &["`p.calibrate`", "libp.so", "q/p.c"],
    );
    assert_eq!(
        s.ok("run p/library.toml p/sample.csv --set plugins=p/libp.so")
            .out,
        s.read("p/expected.csv")
    );
}

#[test]
fn a_rust_plugin_works_linked_in_with_any_profile_and_as_a_library() {
    let s = Sandbox::new();
    let (root, target) = (
        env!("CARGO_MANIFEST_DIR"),
        format!("{}/rust-plugin", env!("CARGO_TARGET_TMPDIR")),
    );
    s.sh(&format!(
        "septum plugin new my-plugin --lang rust && cp {root}/Cargo.lock my-plugin"
    ));
    // The other backends and formats would only make the builds longer.
    let features = "default-features = false, features = ['cli', 'cpu'], optional = true";
    s.write(
        "my-plugin/Cargo.toml",
        s.read("my-plugin/Cargo.toml")
            .replace("optional = true", features),
    );
    // Only the plugin is optimised, and both release builds share the rest: only the last step differs.
    let profile = "[profile.release]\nopt-level = 1\nlto = 'thin'\n[profile.release.package.'*']\nopt-level = 0";
    s.write(
        "my-plugin/Cargo.toml",
        s.read("my-plugin/Cargo.toml") + profile,
    );
    let faults = "septum_sdk::kernel! { fn tally(adc: &[u32], table: septum_sdk::Whole<u32>, hits: &[std::sync::atomic::AtomicU32]) {
        adc.iter().for_each(|&adc| _ = hits[table[adc as usize] as usize].fetch_add(1, std::sync::atomic::Ordering::Relaxed)); } }
        struct Faulty;
        impl Stage for Faulty {
            fn prepare(_: &mut Setup<'_>) -> Result<Self> { Ok(Self) }
            fn run(&self, _: Context<'_>) -> Result<()> { panic!(\"out of luck\") }
        }
        septum_sdk::register!(StageInfo::new::<Faulty>(\"my-plugin.faulty\", \"\", &[]));";
    s.write(
        "my-plugin/src/lib.rs",
        s.read("my-plugin/src/lib.rs") + faults,
    );
    let cargo = |line: &str| {
        s.sh(&format!(
            "cd my-plugin && export CARGO_TARGET_DIR={target} CARGO_PROFILE_DEV_DEBUG=0 && {line}"
        ))
    };
    let energies = "energy\n2.5\n5.0\n7.5\n";

    assert!(
        cargo("cargo test --offline")
            .out
            .contains("counts_become_energies ... ok")
    );
    assert_eq!(
        cargo("cargo run --offline -- run workflow.toml sample.csv").out,
        energies
    );
    let run = "run linked.toml sample.csv --set rtc.mode=never";
    assert_eq!(
        cargo(&format!("cargo run --offline -- {run}")).out,
        energies
    );
    for lto in ["off", "fat"] {
        let build = "cargo rustc --offline --release --bin septum-my-plugin";
        assert_eq!(
            cargo(&format!(
                "{build} -- -C lto={lto} && {target}/release/septum-my-plugin {run}"
            ))
            .out,
            energies,
            "LTO {lto}"
        );
    }

    s.sh(&format!("mkdir -p my-plugin/target/debug && cp {target}/debug/libmy_plugin.so my-plugin/target/debug"));
    assert_eq!(
        s.ok("run my-plugin/workflow.toml my-plugin/sample.csv").out,
        energies
    );
    assert_eq!(
        s.ok("run my-plugin/library.toml my-plugin/sample.csv --set rtc.mode=never")
            .out,
        energies
    );
    let with_library = |steps: &str, input: &str| {
        s.write(
            "w.toml",
            format!("plugins = ['my-plugin/target/debug/libmy_plugin.so']\n{steps}"),
        );
        s.write("t.csv", input);
        s.shell("septum run w.toml t.csv")
    };
    let tally = "steps = [{ kernel = 'tally', into = 'bins', rows = 2 }]";
    assert_eq!(
        with_library(
            tally,
            &format!("adc,table\n0,1\n1,0\n{}", "0,0\n".repeat(99_998))
        )
        .out,
        "hits\n1\n99999\n"
    );
    let failures = [
        (with_library(tally, "adc,table\n7,0\n"), "it panicked"),
        (
            with_library(
                "steps = [{ stage = 'faulty' }]\noutputs.a.columns = ['x']",
                "x\n1\n",
            ),
            "out of luck",
        ),
    ];
    assert!(
        failures.iter().all(
            |(ran, word)| ran.code == Some(1) && ran.err.lines().last().unwrap().contains(word)
        ),
        "{failures:?}"
    );
}

#[test]
fn a_users_short_name_wins_over_a_built_in_one_and_a_stray_block_size_is_pointed_out() {
    let s = Sandbox::new();
    s.write("k.c", "#include <septum.h>\nKERNEL(histogram, OUT(u32, n)) { FOR_EACH(i, LEN(n)) n[i] = BLOCK_SIZE; }");
    s.write(
        "w.toml",
        "plugins = ['k.c']\nsteps = [{ kernel = 'histogram', into = 't', rows = 1 }]",
    );
    assert_eq!(
        s.ok("run w.toml points.csv --set rtc.launch.k.histogram=32")
            .out,
        "n\n32\n"
    );
    assert!(
        s.ok("run w.toml points.csv --set rtc.launch.k.histogam=32")
            .err
            .contains("`k.histogram`")
    );
}
