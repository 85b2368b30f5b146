//! What CLUE and the tracker do that only the command shows.

use std::collections::BTreeMap;

use crate::sandbox::{CLUE, Sandbox};

fn column(csv: &str, name: &str) -> Vec<f32> {
    let mut lines = csv.lines().map(|line| line.split(','));
    let at = lines
        .next()
        .unwrap()
        .position(|header| header == name)
        .unwrap();
    lines
        .map(|mut cells| cells.nth(at).unwrap().parse().unwrap())
        .collect()
}

#[test]
fn the_command_that_the_trackers_generator_suggests_finds_its_tracks() {
    let s = Sandbox::new();
    for (flags, layers) in [
        ("", 4),
        ("-p field=3.8", 4),
        ("-p geometry=its", 7),
        ("-p geometry=its -p field=1 -p resolution=0.03", 7),
        ("-p scattering=0.003 -p resolution=0", 4),
        ("-p geometry=barrel -p material=0.02", 10),
    ] {
        s.ok(&format!(
            "generate tracker {flags} -p table=detector -o detector.csv --force"
        ));
        let said = s
            .ok(&format!("generate tracker {flags} -o hits.csv --force"))
            .err;
        let suggested = said.split('`').nth(1).unwrap();
        s.sh(&format!("{suggested} -o out"));

        let hits = s.read("hits.csv");
        let true_pt = column(&hits, "true_signed_pt");
        let mut hits_of_stiff = BTreeMap::new();
        for (particle, pt) in column(&hits, "true_particle").into_iter().zip(&true_pt) {
            *hits_of_stiff.entry(particle as u32).or_insert(0) += u32::from(pt.abs() > 0.3);
        }
        let findable = hits_of_stiff
            .values()
            .filter(|&&hits| hits == layers)
            .count();

        let tracks = s.read("out/hits.tracks.csv");
        let is_right = |&(hit, pt): &(f32, f32)| {
            let true_pt = true_pt[hit as usize].abs();
            true_pt > 0.3 && (pt / true_pt - 1.0).abs() < 0.2
        };
        let found = column(&tracks, "h0").into_iter().zip(column(&tracks, "pt"));
        let right = found.filter(is_right).count();
        assert!(
            right * 10 > findable * 9,
            "{suggested}: {right} of {findable}"
        );
    }
}

#[test]
fn large_coordinates_in_a_text_file_are_refused() {
    let s = Sandbox::new();
    s.write("t.csv", "x\n1600000001.25\n1600000040.5\n");
    s.refused(&format!("{CLUE} t.csv"), 1, &["`f32`", "128", "`dc` = 1"]);
}

#[test]
fn only_crowded_cells_make_clue_search_a_tree() {
    let s = Sandbox::new();
    s.ok("generate clue -p points=20000 -p noise=1 -o flat.csv");
    for (dm, has_tree) in [(1, false), (10, false), (1_000_000, true)] {
        s.ok(&format!(
            "{CLUE} flat.csv -p dm={dm} -o out.csv --report r.json"
        ));
        assert_eq!(
            s.read("r.json").contains("clue.link_far_points"),
            has_tree,
            "{dm}"
        );
    }
}

#[test]
fn a_long_periodic_centroid_takes_the_links_of_its_own_clustering() {
    let s = Sandbox::new();
    // A chain from 0 to 6, of which the last point is nearer to the seed the other way round.
    s.write("t.csv", "x,weight\n0,4\n2,3\n4,2\n6,1\n");
    let head = "parameters = { dc = 1, rhoc = 1, periods = 10 }\noutputs.clusters = {}";
    let apart = "{ stage = 'clue.cluster' }";
    let chained = "{ stage = 'clue.cluster', with.seed_dc = 2 }";
    let summary = "{ stage = 'clue.summarize' }";
    s.write(
        "w.toml",
        format!("{head}\nsteps = [{apart}, {chained}, {summary}]"),
    );
    assert_eq!(column(&s.ok("run w.toml t.csv").out, "x"), [2.0]);

    s.write(
        "labelled.csv",
        "x,cluster_id,is_seed\n0,0,1\n2,0,0\n4,0,0\n",
    );
    let head = "parameters.periods = 10\noutputs.clusters = {}";
    s.write("w.toml", format!("{head}\nsteps = [{summary}]"));
    s.refused("run w.toml labelled.csv", 1, &["`x`", "`clue.cluster`"]);
}

#[test]
fn the_tracker_plots_hits_whose_columns_have_other_names() {
    let s = Sandbox::new();
    let hits =
        "tx,ty,tz,layer_id\n19.2,25.6,16,2\n43.2,57.6,36,4\n69.6,92.8,58,6\n103.2,137.6,86,8\n";
    s.write("in.csv", hits);
    s.ok("run tracker in.csv -p field=2 -p layer=layer_id -p coords=tx,ty,tz -o out --plot in.svg");

    let tracks = s.read("out/in.tracks.csv");
    assert_eq!(column(&tracks, "h3"), [3.0]);
    assert!((column(&tracks, "eta")[0] - 0.5_f32.asinh()).abs() < 1e-4);
    assert!(s.read("in.svg").contains("<polyline"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_kalman_filter_runs_in_lanes() {
    // It is near the compiler's limits, and takes three times as long as a scalar loop.
    let s = Sandbox::new();
    for arch in ["avx2", "avx512"] {
        let code = s.ok(&format!(
            "kernels --emit cpu tracker.follow_cells --set rtc.arch={arch}"
        ));
        assert!(code.out.contains("SEPTUM_GROUPS(cell"), "{arch}");
    }
}

#[test]
fn a_nan_from_a_step_between_the_trackers_stages_is_an_error() {
    let s = Sandbox::new();
    s.write(
        "k.c",
        "#include <septum.h>
         KERNEL(spoil, INOUT(f32, z)) { FOR_EACH(i, LEN(z)) if (i == 2u) z[i] = F32_NAN; }",
    );
    let next = "stage = \"tracker.tracklets\"";
    let spoiling = format!("kernel = 'spoil'\ntable = 'hits'\n[[steps]]\n{next}");
    let workflow = s.ok("workflows tracker").out.replace(next, &spoiling);
    s.write("w.toml", format!("plugins = ['k.c']\n{workflow}"));
    s.refused(
        "run w.toml",
        1,
        &["`hits.z` from step `spoil`", "row 3", "NaN"],
    );
}
