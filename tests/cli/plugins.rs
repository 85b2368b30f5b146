//! Each kind of plugin, built outside the workspace against the public interface.

use crate::sandbox::{Ran, Sandbox};

#[test]
fn a_new_c_plugin_runs_as_it_is_and_builds_as_a_library() {
    let s = Sandbox::new();
    let ran = s.sh("septum plugin new p --lang c && septum run p/workflow.toml");
    assert!(ran.err.contains("7.5"));
    assert!(s.sh("make -C p test").out.contains("passed"));
    s.refused("plugin new p", 2, &["already"]);
    s.refused("plugin new clue", 2, &["taken"]);
    s.refused("plugin new 'a;b'", 2, &["a;b"]);
}

#[test]
fn a_bad_library_is_an_error_that_names_the_file() {
    let s = Sandbox::new();
    s.ok("plugin header > septum_plugin.h");
    let entry = |fields: &str| {
        format!(
            "const SeptumPlugin *septum_plugin(uint32_t v) {{ \
             static const SeptumPlugin p = {{{fields}}}; return &p; }}"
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
    s.refused("kernels --set plugins=cut.so", 1, &["cut off"]);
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
fn a_librarys_stage_can_continue_an_earlier_step() {
    let s = Sandbox::with_plugin();
    // A second stage like the template's, which is given no `gain` of its own.
    let second = "static const SeptumStage again = {sizeof again, \"again\", \"\", parameters, \
                  NULL, prepare, run, free, CONTINUES};\nconst SeptumPlugin *septum_plugin";
    let source = s
        .read("p/library/stage.c")
        .replace("const SeptumPlugin *septum_plugin", second)
        .replace("{&stage, NULL}", "{&stage, &again, NULL}");
    s.write("p/library/stage.c", source);
    s.write(
        "w.toml",
        "plugins = ['p/libp.so']
        steps = [{ stage = 'p.energies', with = { gain = 0.25 } }, { stage = 'p.again' }]
        outputs.rows.columns = ['energy']",
    );

    s.sh("make -B -C p CC='cc -DCONTINUES=1'");
    assert_eq!(
        s.ok("run w.toml p/sample.csv").out,
        s.read("p/expected.csv")
    );
    s.sh("make -B -C p CC='cc -DCONTINUES=0'");
    s.refused("run w.toml p/sample.csv", 2, &["`gain` must be a number"]);
}

const ENERGIES: &str = "energy\n2.5\n5.0\n7.5\n";

/// The crate of `septum plugin new`, with the kernels and stages of `rust_plugin/` added.
struct RustPlugin {
    sandbox: Sandbox,
    target_dir: String,
}

impl RustPlugin {
    fn new() -> Self {
        let s = Sandbox::new();
        let root = env!("CARGO_MANIFEST_DIR");
        s.sh(&format!(
            "septum plugin new my-plugin --lang rust && cp {root}/Cargo.lock my-plugin"
        ));

        // The other backends and formats would only make the builds longer.
        let features = "default-features = false, features = ['cli', 'cpu'], optional = true";
        // Only the plugin is optimised, so that both release builds share the rest.
        let profile = "[profile.release]\nopt-level = 1\nlto = 'thin'\n\
                       [profile.release.package.'*']\nopt-level = 0";
        let manifest = s
            .read("my-plugin/Cargo.toml")
            .replace("optional = true", features);
        s.write("my-plugin/Cargo.toml", manifest + profile);

        let append = |path: &str, text: &str| s.write(path, s.read(path) + text);
        append(
            "my-plugin/my-plugin.c",
            include_str!("rust_plugin/kernels.c"),
        );
        append("my-plugin/src/lib.rs", "mod more;\n");
        s.write("my-plugin/src/more.rs", include_str!("rust_plugin/more.rs"));
        Self {
            sandbox: s,
            target_dir: format!("{}/rust-plugin", env!("CARGO_TARGET_TMPDIR")),
        }
    }

    /// The standard output of a shell command in the crate's folder.
    fn run_in_crate(&self, command: &str) -> String {
        let variables = format!(
            "CARGO_TARGET_DIR={} CARGO_PROFILE_DEV_DEBUG=0",
            self.target_dir
        );
        let line = format!("cd my-plugin && export {variables} && {command}");
        self.sandbox.sh(&line).out
    }

    /// Runs `steps` on `input` with a plain `septum`, which loads the crate's shared library.
    fn run_with_library(&self, steps: &str, input: &str) -> Ran {
        let plugins = "plugins = ['my-plugin/target/debug/libmy_plugin.so']";
        self.sandbox.write("w.toml", format!("{plugins}\n{steps}"));
        self.sandbox.write("t.csv", input);
        self.sandbox.shell("septum run w.toml t.csv")
    }

    fn check_linked_in(&self) {
        let tests = self.run_in_crate("cargo test --offline");
        assert!(tests.contains("counts_become_energies ... ok"));
        let from_source = self.run_in_crate("cargo run --offline -- run workflow.toml sample.csv");
        assert_eq!(from_source, ENERGIES);

        let run = "run linked.toml sample.csv --set rtc.mode=never";
        assert_eq!(
            self.run_in_crate(&format!("cargo run --offline -- {run}")),
            ENERGIES
        );
        for lto in ["off", "fat"] {
            let build = "cargo rustc --offline --release --bin septum-my-plugin";
            let program = format!("{}/release/septum-my-plugin", self.target_dir);
            let command = format!("{build} -- -C lto={lto} && {program} {run}");
            assert_eq!(self.run_in_crate(&command), ENERGIES, "LTO {lto}");
        }
    }

    fn check_as_library(&self) {
        let s = &self.sandbox;
        let library = format!("{}/debug/libmy_plugin.so", self.target_dir);
        s.sh(&format!(
            "mkdir -p my-plugin/target/debug && cp {library} my-plugin/target/debug"
        ));
        assert_eq!(
            s.ok("run my-plugin/workflow.toml my-plugin/sample.csv").out,
            ENERGIES
        );
        let prebuilt = "run my-plugin/library.toml my-plugin/sample.csv --set rtc.mode=never";
        assert_eq!(s.ok(prebuilt).out, ENERGIES);

        let many_rows = format!("adc,table\n0,1\n1,0\n{}", "0,0\n".repeat(99_998));
        assert_eq!(
            self.run_with_library(TALLY, &many_rows).out,
            "hits\n1\n99999\n"
        );
    }

    fn check_bindings(&self) {
        let steps = "steps = [
            { stage = 'energies', with = { gain = 2 } },
            { stage = 'scale_twice' },
        ]
        outputs.rows.columns = ['named', 'positional']";
        let ran = self.run_with_library(steps, "adc\n1\n2\n3\n");
        // The first two rows are `gain * adc + TILE + type + in`, with `gain` from the first step.
        assert_eq!(
            ran.out, "named,positional\n369.0,369.0\n371.0,371.0\n0.0,0.0\n",
            "{ran:?}"
        );
    }

    fn check_what_it_carries(&self) {
        let s = &self.sandbox;
        let plugin = "--set plugin_path=my-plugin/target/debug --set plugins=my_plugin";
        s.write("hits.adc", b"\x04\x06\x01");
        let ran = s.ok(&format!(
            "run sums hits.adc --report r.json --set rtc.mode=never {plugin}"
        ));
        assert_eq!(ran.out, "before\n0\n4\n10\n");
        assert_eq!(s.json("r.json")["plugins"][0]["version"], "0.1.0");

        // The stage has launched the library's copy of the scan, which nobody else sees.
        let copy = "my-plugin-primitives.scan_tiles_u32";
        assert!(s.read("r.json").contains(copy));
        assert!(!s.ok(&format!("kernels {plugin}")).out.contains(copy));

        s.ok(&format!("run sums hits.adc -o sums.adc {plugin}"));
        assert_eq!(s.read("sums.adc"), "3 rows");
    }

    fn check_panics(&self) {
        let faulty = "steps = [{ stage = 'faulty' }]\noutputs.a.columns = ['x']";
        let cases = [
            (TALLY, "adc,table\n7,0\n", "it panicked"),
            (faulty, "x\n1\n", "out of luck"),
        ];
        for (steps, input, message) in cases {
            let ran = self.run_with_library(steps, input);
            assert_eq!(ran.code, Some(1), "{ran:?}");
            assert!(ran.err.lines().last().unwrap().contains(message), "{ran:?}");
        }
    }
}

const TALLY: &str = "steps = [{ kernel = 'tally', into = 'bins', rows = 2 }]";

/// It is one test, since the crate takes minutes to build.
#[test]
fn a_rust_plugin_works_linked_in_with_any_profile_and_as_a_library() {
    let plugin = RustPlugin::new();
    plugin.check_linked_in();
    plugin.check_as_library();
    plugin.check_bindings();
    plugin.check_what_it_carries();
    plugin.check_panics();
}

#[test]
fn a_users_short_name_wins_over_a_built_in_one_and_a_stray_block_size_is_pointed_out() {
    let s = Sandbox::new();
    s.write(
        "k.c",
        "#include <septum.h>
        KERNEL(histogram, OUT(u32, n)) { FOR_EACH(i, LEN(n)) n[i] = BLOCK_SIZE; }",
    );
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

#[test]
fn a_replayable_stage_in_c_is_recorded_and_its_table_grows() {
    const INPUTS: usize = 60;
    let s = Sandbox::new();
    s.write("stage.c", include_str!("replayable.c"));
    let workflow = "plugins = ['libabove.so']\nsteps = [{ stage = 'above.rows' }]\n[outputs.hits]";
    s.write("w.toml", workflow);
    s.sh("septum plugin header > septum_plugin.h && cc -shared -fPIC -o libabove.so stage.c");
    // Each input has a low row, and then as many high ones as its number.
    for number in 0..INPUTS {
        let rows = "9\n".repeat(number);
        s.write(&format!("in/{number:02}.csv"), format!("adc\n1\n{rows}"));
    }

    let ran = s.ok("run w.toml in -o out -q --in-flight 1");
    for number in 0..INPUTS {
        let rows: String = (1..=number).map(|row| format!("{row}\n")).collect();
        assert_eq!(
            s.read(&format!("out/{number:02}.hits.csv")),
            format!("row\n{rows}")
        );
    }
    let runs = ran.err.matches("the stage runs").count();
    assert!((1..INPUTS / 2).contains(&runs), "{runs}");
}

#[test]
fn the_template_is_built_again_after_an_edit_to_a_header_of_its_kernels() {
    let s = Sandbox::with_plugin();
    let source = s.read("p/p.c");
    let scaled = source.replace("= gain", "= SCALE * gain");
    s.write("p/p.c", format!("#include \"my scale.h\"\n{scaled}"));
    let energies_after_make = || {
        s.sh("make -C p");
        s.ok("run p/library.toml p/sample.csv").out
    };

    s.write("p/my scale.h", "#define SCALE 1.0f\n");
    assert_eq!(energies_after_make(), ENERGIES);
    s.write("p/my scale.h", "#define SCALE 2.0f\n");
    assert_eq!(energies_after_make(), "energy\n5.0\n10.0\n15.0\n");
    s.write("p/p.c", source);
    s.sh("rm 'p/my scale.h'");
    assert_eq!(energies_after_make(), ENERGIES);
}

#[test]
fn embed_refuses_what_would_fail_for_the_librarys_users() {
    let s = Sandbox::with_plugin();
    s.write("bad.c", s.read("p/p.c").replace("= gain", "= gian"));
    let ran = s.shell("septum plugin embed bad.c -o bad.inc");
    assert!(ran.code == Some(1) && ran.err.contains("gian"), "{ran:?}");
    assert!(!s.path("bad.inc").exists());
    s.sh("cp bad.c native.cpp");
    assert!(s.ok("plugin embed native.cpp").err.contains("gian"));

    s.write("bad.toml", "stepz = [{ kernel = 'p.calibrate' }]");
    s.refused("plugin embed bad.toml", 1, &["bad.toml:1", "stepz"]);
    s.refused(
        "plugin embed p/workflow.toml",
        1,
        &["workflow.toml:3", "`p.c`"],
    );
    s.refused("plugin embed p/p.c -o a --depfile p/p.c", 2, &["p/p.c"]);
}

#[test]
fn an_installed_copy_is_named_as_such_and_does_not_break_the_templates_test() {
    let s = Sandbox::with_plugin();
    s.sh("make -C p && mkdir lib && cp p/libp.so lib && echo '/* edited */' >> p/p.c");
    let installed = format!("plugins={}", s.path("lib/libp.so").display());
    for (workflow, own) in [("workflow", "p/p.c"), ("library", "p/libp.so")] {
        s.refused(
            &format!("run p/{workflow}.toml --set {installed}"),
            1,
            &[
                "two copies of the plugin `p`",
                "lib/libp.so (version 0.1.0)",
                own,
            ],
        );
    }
    s.sh("SEPTUM_PLUGIN_PATH=$PWD/lib SEPTUM_PLUGINS=p make -C p test");
}

#[test]
fn a_folder_without_a_plugin_hides_none() {
    let s = Sandbox::with_plugin();
    s.sh("mkdir lib && mv p/p.c lib && cp p/sample.csv .");
    s.write("w.toml", s.read("p/workflow.toml").replace("p.c\"", "p\""));
    assert_eq!(
        s.ok("run w.toml sample.csv --set plugin_path=lib").out,
        ENERGIES
    );
    s.refused("run w.toml sample.csv", 1, &["`libp.so`", "`plugin_path`"]);
}

#[test]
fn plugins_that_are_installed_but_not_named_are_pointed_out_and_stay_unloaded() {
    let s = Sandbox::new();
    // Loading either would be an error.
    s.write("new/libecal.so", "no library");
    s.write("old/libecal.so", "no library");
    let path = "--set plugin_path=new:old";

    let listed = s.ok(&format!("plugin list {path}")).out;
    let rows: Vec<&str> = listed
        .lines()
        .filter(|row| row.starts_with("ecal "))
        .collect();
    assert!(rows[0].contains("name it in `plugins`"), "{listed}");
    assert!(rows[1].contains("hidden by new/libecal.so"), "{listed}");

    s.write("stage.toml", "steps = [{ stage = 'ecal.energies' }]");
    s.write("kernel.toml", "steps = [{ kernel = 'pedestals' }]");
    s.write("spectrum/a.csv", "");
    for workflow in ["ecal", "spectrum", "stage.toml", "kernel.toml"] {
        let ran = s.shell(&format!("septum run {workflow} {path}"));
        assert!(ran.err.contains("`--set plugins=ecal`"), "{ran:?}");
    }
}

#[test]
fn colons_and_commas_separate_plugins_unless_a_file_has_them() {
    let s = Sandbox::new();
    for name in ["a", "b", "a,b"] {
        s.write(&format!("lib/{name}.c"), "KERNEL(mine) {}");
    }
    let kernels = |plugins: &str| {
        let line =
            format!("SEPTUM_PLUGIN_PATH=lib SEPTUM_PLUGINS='{plugins}' septum kernels .mine");
        s.sh(&line).out.matches(".mine(").count()
    };
    for plugins in ["a:b", "a,b", "a, lib/b.c", ":lib/a,b.c:a"] {
        assert_eq!(kernels(plugins), 2, "{plugins}");
    }
    s.write("site.toml", "plugins = 'a b'");
    s.refused("kernels -c site.toml", 1, &["[\"a\", \"b\"]"]);
}
