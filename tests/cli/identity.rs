//! How plugins are found by name, listed, and named in reports.

use crate::sandbox::Sandbox;

/// `p` as a library in `site/lib`, and as a source in `home`.
fn installed_plugin() -> Sandbox {
    let s = Sandbox::with_plugin();
    s.sh("make -C p && mkdir -p site/lib home && cp p/libp.so site/lib && cp p/p.c home");
    s.write(
        "stage.toml",
        "steps = [{ stage = 'p.energies', with = { gain = 0.25 } }]",
    );
    s
}

fn plugin_p(listed: &str) -> serde_json::Value {
    let all: Vec<serde_json::Value> = serde_json::from_str(listed).unwrap();
    all.into_iter()
        .find(|plugin| plugin["name"] == "p")
        .unwrap()
}

#[test]
fn a_bare_name_is_the_first_match_in_plugin_path() {
    let s = installed_plugin();
    let path_with = |folders: &str| {
        let line =
            format!("SEPTUM_PLUGIN_PATH={folders} septum plugin list --json --set plugins=p");
        plugin_p(&s.sh(&line).out)["path"].clone()
    };
    assert_eq!(path_with("absent::site/lib:home"), "site/lib/libp.so");
    assert_eq!(path_with("home:site/lib"), "home/p.c");
    // With no match, the name is a folder as any other path is.
    s.sh("rm p/libp.so");
    assert_eq!(path_with("absent"), "p/p.c");

    let missing = "plugin list --set plugins=q --set plugin_path=site/lib:home";
    s.refused(missing, 1, &["`libq.so`", "`site/lib`", "`home`"]);
}

#[test]
fn files_name_plugins_from_any_working_folder() {
    let s = installed_plugin();
    let expected = s.read("p/expected.csv");
    s.write("site/named.toml", "plugin_path = 'lib'\nplugins = ['p']");
    s.write("site/path.toml", "plugin_path = ['lib']");
    s.write(
        "flows/w.toml",
        format!("plugins = ['p']\n{}", s.read("stage.toml")),
    );

    let from_config = "cd home && septum run ../stage.toml ../p/sample.csv -c ../site/named.toml";
    assert_eq!(s.sh(from_config).out, expected);
    let from_workflow =
        "cd home && septum run ../flows/w.toml ../p/sample.csv -c ../site/path.toml";
    assert_eq!(s.sh(from_workflow).out, expected);
}

#[test]
fn a_folder_beside_a_file_wins_over_plugin_path() {
    let s = installed_plugin();
    s.sh("rm p/libp.so");
    s.write("own.toml", "plugins = ['p']\nplugin_path = ['site/lib']");
    let listed = s.ok("plugin list --json -c own.toml").out;
    assert_eq!(plugin_p(&listed)["path"], "./p/p.c");
}

#[test]
fn a_report_names_each_plugin_with_its_version_and_its_digest() {
    let s = installed_plugin();
    s.write("k.c", "KERNEL(unused) {}");
    s.ok("run stage.toml p/sample.csv --report r.json --set 'plugins=[\"site/lib\", \"k.c\", \"./k.c\"]'");

    let digest = |path: &str| s.sh(&format!("sha256sum {path}")).out[..64].to_owned();
    let expected = serde_json::json!([
        { "name": "p", "version": "0.1.0", "path": "site/lib/libp.so", "sha256": digest("site/lib/libp.so") },
        { "name": "k", "version": null, "path": "k.c", "sha256": digest("k.c") },
    ]);
    assert_eq!(s.json("r.json")["plugins"], expected);
}

#[test]
fn the_list_has_what_each_plugin_offers() {
    let s = installed_plugin();
    let listed = s.ok("plugin list --set plugins=site/lib").out;
    let row = |name: &str| listed.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(row("clue ").contains("the workflow clue"), "{listed}");
    for word in ["0.1.0", "site/lib/libp.so", "p.calibrate", "p.energies"] {
        assert!(row("p ").contains(word), "{listed}");
    }
    assert!(!listed.contains("conformance"), "{listed}");
}

#[test]
fn devices_refuses_a_library_as_a_run_does() {
    let s = Sandbox::new();
    s.sh("cp points.csv text.so");
    let errors = ["devices", "run clue"]
        .map(|command| s.shell(&format!("septum {command} --set plugins=text.so")));
    assert_eq!(errors[0].code, Some(1));
    assert_eq!(errors[0].err, errors[1].err);
}

#[test]
fn a_matrix_over_plugin_path_runs_each_plugin() {
    let s = installed_plugin();
    s.write("other/p.c", s.read("p/p.c").replace("= gain", "= 4 * gain"));
    s.write(
        "w.toml",
        "steps = [{ kernel = 'p.calibrate', with = { gain = 0.25 } }]",
    );
    let matrix = "
        repeats = 2
        [[cases]]
        workflow = 'w.toml'
        inputs = ['p/sample.csv']
        [config]
        plugin_path = ['home', 'other']";
    s.write("m.toml", matrix);
    let ran = s.shell("septum bench m.toml --set plugins=p");
    assert!(ran.out.contains("WRONG"), "{ran:?}");
}

#[test]
fn resume_notices_a_library_that_was_replaced_during_the_first_run() {
    let s = installed_plugin();
    s.sh("cp site/lib/libp.so new.so && echo changed >> new.so");
    // The compiler runs after the library has been loaded.
    s.script(
        "replacing-cc",
        "[ ! -e new.so ] || mv new.so site/lib/libp.so\nexec cc \"$@\"",
    );
    let run = "run stage.toml p/sample.csv -o out/ --resume --set plugins=site/lib \
        --set rtc.compiler=./replacing-cc";
    s.ok(run);
    assert!(!s.path("new.so").exists());
    assert!(!s.ok(run).err.contains("finished earlier"));
    assert!(s.ok(run).err.contains("finished earlier"));
}
