//! Layers win in order, each value knows its source, and a mistake is named where it was typed.

use std::error::Error as _;
use std::ffi::OsString;

use septum_config::{Config, Layers, PROFILES};
use septum_core::options::{RtcMode, Threads};
use septum_core::{Options, Result};

fn variables(pairs: &[(&str, &str)]) -> Vec<(OsString, OsString)> {
    pairs
        .iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn source(config: &Config, key: &str) -> String {
    let mut entries = config.entries().into_iter();
    entries.find(|entry| entry.key == key).unwrap().source
}

#[test]
fn later_layers_win_and_each_value_knows_its_source() -> Result<()> {
    let file = "threads = 2\nstreams = 3\n\n[rtc]\nmode = 'never'\nflags = ['-g']";
    let environment = [
        ("SEPTUM_THREADS", "5"),
        ("SEPTUM_STREAMS", "6"),
        ("OTHER", "1"),
    ];
    let config = Layers::new()
        .text("a.toml", file)?
        .variables(variables(&environment))?
        .set("streams=7")?
        .set("rtc.launch.clue.density=64")?
        .build()?;

    let options = config.options();
    assert_eq!(options.threads, Threads::from(5));
    assert_eq!(options.streams, 7);
    assert_eq!(options.rtc.mode, RtcMode::Never);
    assert_eq!(options.rtc.launch["clue.density"], 64);

    assert_eq!(source(&config, "threads"), "SEPTUM_THREADS");
    assert_eq!(source(&config, "streams"), "--set");
    assert_eq!(source(&config, "rtc.mode"), "a.toml:5");
    assert_eq!(source(&config, "rtc.flags"), "a.toml:6");
    assert_eq!(source(&config, "rtc.launch.clue.density"), "--set");
    assert_eq!(source(&config, "backend"), "default");
    Ok(())
}

#[test]
fn a_typed_value_takes_the_type_of_its_key() -> Result<()> {
    let environment = [
        ("SEPTUM_RTC__ARCH", "007"),
        ("SEPTUM_RTC__FAST_MATH", "1"),
        ("SEPTUM_RTC__MODE", "Always"),
        ("SEPTUM_RTC__FLAGS", "-O2 '-DNAME=a b'"),
        ("SEPTUM_BACKEND", "[\"cuda\", \"cpu\"]"),
        ("SEPTUM_THREADS", ""),
    ];
    let config = Layers::new().variables(variables(&environment))?.build()?;

    let rtc = &config.options().rtc;
    assert_eq!(rtc.arch, "007");
    assert!(rtc.fast_math);
    assert_eq!(rtc.mode, RtcMode::Always);
    assert_eq!(rtc.flags, ["-O2", "-DNAME=a b"]);
    assert_eq!(config.options().backend.names(), ["cuda", "cpu"]);
    Ok(())
}

#[test]
fn a_mistake_is_named_with_its_line_and_the_way_out() {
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

    let environment = variables(&[("SEPTUM_RTC_MODE", "never")]);
    let message = Layers::new()
        .variables(environment)
        .unwrap_err()
        .to_string();
    assert!(message.starts_with("SEPTUM_RTC_MODE: "), "{message}");
    assert!(message.ends_with("did you mean `rtc.mode`?"), "{message}");

    let message = Layers::new().file("absent.toml").unwrap_err().to_string();
    assert!(message.contains("absent.toml"), "{message}");
}

#[test]
fn an_error_keeps_that_of_the_parser_or_the_system_as_its_source() {
    for text in ["threads = ", "threads = 0", "rtc = true"] {
        let error = Layers::new().text("a.toml", text).unwrap_err();
        assert!(error.source().unwrap().is::<toml::de::Error>(), "{text}");
    }
    let error = Layers::new().file("absent.toml").unwrap_err();
    assert!(error.source().unwrap().is::<std::io::Error>());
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
        let config = Layers::new().file(name).unwrap().build().unwrap();
        assert_ne!(config.options(), &Options::default(), "{name}");
    }
}

#[test]
fn only_a_near_miss_of_a_key_is_an_error_among_the_variables() {
    let layers =
        |name: &str| Layers::new().variables(variables(&[(&format!("SEPTUM_{name}"), "1")]));
    let others = "ROOT VERSION HOME DIR PATH PREFIX BIN LIB SRC INCLUDE_DIR LIBRARY_PATH \
                  ARCH COMPILER HOST REVISION SERVICE PLUGIN_DIR PATH_modshare";
    for name in others.split_whitespace() {
        let config = layers(name).unwrap().build().unwrap();
        assert_eq!(config.options(), &Options::default(), "{name}");
    }
    let misspellings = [
        ("THREAD", "`threads`"),
        ("BAKCEND", "`backend`"),
        ("CONFG", "`SEPTUM_CONFIG`"),
        ("MEMORY_DEVICE", "`memory.device`"),
        ("CACHE_DIR", "`rtc.cache.dir`"),
        ("FAST_MATH", "`rtc.fast_math`"),
        ("RTC__MOOD", "`rtc.mode`"),
        ("BACKENDS_CUDA_NVRTC", "`__`"),
    ];
    for (name, hint) in misspellings {
        let error = layers(name).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(hint), "{error}");
    }
}

#[test]
fn the_files_that_were_read_are_listed_without_the_profiles() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["a.toml", "b.toml"].map(|name| folder.path().join(name));
    let mut layers = Layers::new();
    for path in &paths {
        std::fs::write(path, "").unwrap();
        layers = layers.file(path).unwrap().file("cuda").unwrap();
    }
    assert_eq!(layers.build().unwrap().files(), paths);
}
