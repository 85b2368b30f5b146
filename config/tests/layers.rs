//! Layers win in order, each value knows its source, and a slip is named where it was typed.

use septum_config::{Config, Layers, PROFILES};
use septum_core::options::{RtcMode, Threads};

fn variables(pairs: &[(&str, &str)]) -> Vec<(std::ffi::OsString, std::ffi::OsString)> {
    pairs
        .iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn source(config: &Config, key: &str) -> String {
    config
        .entries()
        .into_iter()
        .find(|entry| entry.key == key)
        .unwrap()
        .source
}

#[test]
fn later_layers_win_and_each_value_knows_its_source() {
    let config = (Layers::new().text(
        "a.toml",
        "threads = 2\nstreams = 3\n\n[rtc]\nmode = 'never'\nflags = ['-g']",
    ))
    .and_then(|layers| {
        layers.variables(variables(&[
            ("SEPTUM_THREADS", "5"),
            ("SEPTUM_STREAMS", "6"),
            ("OTHER", "1"),
        ]))
    })
    .and_then(|layers| {
        layers
            .set("streams=7")?
            .set("rtc.launch.clue.density=64")?
            .build()
    })
    .unwrap();
    let options = config.options();
    assert_eq!(
        (options.threads, options.streams, options.rtc.mode),
        (Threads::from(5), 7, RtcMode::Never)
    );
    assert_eq!(options.rtc.launch["clue.density"], 64);
    let keys = [
        "threads",
        "streams",
        "rtc.mode",
        "rtc.flags",
        "rtc.launch.clue.density",
        "backend",
    ];
    assert_eq!(
        keys.map(|key| source(&config, key)),
        [
            "SEPTUM_THREADS",
            "--set",
            "a.toml:5",
            "a.toml:6",
            "--set",
            "default"
        ]
    );
}

#[test]
fn a_typed_value_takes_the_type_of_its_key() {
    let pairs = [
        ("SEPTUM_RTC__ARCH", "007"),
        ("SEPTUM_RTC__FAST_MATH", "1"),
        ("SEPTUM_RTC__MODE", "Always"),
        ("SEPTUM_RTC__FLAGS", "-O2 '-DNAME=a b'"),
        ("SEPTUM_BACKEND", "[\"cuda\", \"cpu\"]"),
        ("SEPTUM_THREADS", ""),
    ];
    let config = Layers::new()
        .variables(variables(&pairs))
        .unwrap()
        .build()
        .unwrap();
    let rtc = &config.options().rtc;
    assert_eq!(
        (rtc.arch.as_str(), rtc.fast_math, rtc.mode),
        ("007", true, RtcMode::Always)
    );
    assert_eq!(rtc.flags, ["-O2", "-DNAME=a b"]);
    assert_eq!(config.options().backend.names(), ["cuda", "cpu"]);
}

#[test]
fn a_slip_is_named_with_its_place_and_the_way_out() {
    let file = |text| Layers::new().text("a.toml", text).unwrap_err().to_string();
    assert_eq!(
        file("\nthraeds = 2"),
        "a.toml:2: there is no key `thraeds`; did you mean `threads`?"
    );
    assert_eq!(
        file("[rtc]\nmode = 'auto'\nbackend = 'cuda'"),
        "a.toml:3: there is no key `rtc.backend`; did you mean `backend`?"
    );
    assert!(file("[rtk]").starts_with("a.toml:1: there is no key `rtk`"));
    assert!(file("threads = 0").starts_with("a.toml:1: `threads`: expected `auto` or a number"));
    assert_eq!(
        file("rtc = true"),
        "a.toml:1: `rtc`: this is a table; set one of its keys"
    );
    assert!(file("streams = 1\nstreams = 2").starts_with("a.toml:2: duplicate key"));
    let variable = Layers::new()
        .variables(variables(&[("SEPTUM_RTC_MODE", "never")]))
        .unwrap_err()
        .to_string();
    assert!(
        variable.starts_with("SEPTUM_RTC_MODE: ") && variable.ends_with("did you mean `rtc.mode`?"),
        "{variable}"
    );
    assert!(
        Layers::new()
            .file("absent.toml")
            .unwrap_err()
            .to_string()
            .contains("absent.toml")
    );
}

#[test]
fn paths_in_a_file_start_at_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.toml");
    std::fs::write(
        &path,
        "\u{feff}plugins = ['k.c']\r\n[rtc.cache]\r\ndir = 'cache'\r\n",
    )
    .unwrap();
    let config = Layers::new().file(&path).unwrap().build().unwrap();
    assert_eq!(config.options().plugins, [folder.path().join("k.c")]);
    assert_eq!(config.options().rtc.cache.dir, folder.path().join("cache"));
}

#[test]
fn each_profile_changes_something() {
    for (name, _) in PROFILES {
        assert_ne!(
            Layers::new().file(name).unwrap().build().unwrap().options(),
            &septum_core::Options::default()
        );
    }
}
