//! `septum plugin new`: fills in the templates of a working plugin.

use std::path::Path;

use septum_core::{Error, Result, bail};
use septum_workflow::Registry;
use septum_workflow::output::Publisher;

use crate::cli::Global;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(in crate::cli) enum Language {
    C,
    Cpp,
    Rust,
}

/// A file of the new plugin. Its path and its text may have placeholders, such as `@NAME@`.
struct Template {
    path: &'static str,
    text: &'static str,
}

macro_rules! template {
    ($path:literal, $file:literal) => {
        Template {
            path: $path,
            text: include_str!(concat!("../templates/", $file)),
        }
    };
}

const COMMON_FILES: &[Template] = &[
    template!("@NAME@.c", "kernels.c"),
    template!("workflow.toml", "workflow.toml"),
    template!("library.toml", "library.toml"),
    template!("sample.csv", "sample.csv"),
];

const C_FILES: &[Template] = &[
    template!("expected.csv", "expected.csv"),
    template!("test.sh", "test.sh"),
    template!("Makefile", "Makefile"),
    template!("library/stage.c", "stage.c"),
    Template {
        path: "library/septum_plugin.h",
        text: septum_sdk::C_HEADER,
    },
];

const CPP_FILES: &[Template] = &[
    template!("expected.csv", "expected.csv"),
    template!("test.sh", "test.sh"),
    template!("CMakeLists.txt", "CMakeLists.txt.in"),
    template!("library/stage.cpp", "stage.cpp"),
    template!("library/carried.toml", "carried.toml"),
    Template {
        path: "library/septum_plugin.h",
        text: septum_sdk::C_HEADER,
    },
];

const RUST_FILES: &[Template] = &[
    template!("Cargo.toml", "Cargo.toml.in"),
    template!("build.rs", "build.rs.in"),
    template!("src/lib.rs", "lib.rs.in"),
    template!("src/main.rs", "main.rs.in"),
    template!("tests/energies.rs", "test.rs.in"),
    template!("linked.toml", "linked.toml"),
];

/// What differs between the languages.
struct Project {
    files: &'static [Template],
    build_command: &'static str,
    /// The shared library that `build_command` makes.
    library: String,
    test_command: &'static str,
}

/// `septum` is a checkout or a git URL, for the dependencies of a Rust plugin.
pub(super) fn main(
    dir: &Path,
    language: Language,
    septum: Option<&str>,
    global: &Global,
) -> Result<()> {
    let name = plugin_name(dir, global)?;
    check_is_empty(dir)?;

    let crate_name = name.replace('-', "_");
    let project = match language {
        Language::C => Project {
            files: C_FILES,
            build_command: "`make`",
            library: format!("lib{name}.so"),
            test_command: "sh test.sh",
        },
        Language::Cpp => Project {
            files: CPP_FILES,
            build_command: "CMake",
            library: format!("build/lib{name}.so"),
            test_command: "cmake -B build && cmake --build build && ctest --test-dir build",
        },
        Language::Rust => Project {
            files: RUST_FILES,
            build_command: "`cargo build`",
            library: format!("target/debug/lib{crate_name}.so"),
            test_command: "cargo test",
        },
    };

    let septum = septum.or(own_checkout());
    if language == Language::Rust && septum.is_none() {
        tracing::warn!(
            "the checkout that septum was built from is gone; before you build, give septum's \
             three crates a `path` or `git` in Cargo.toml, as `--septum PATH|URL` does"
        );
    }
    let placeholders = [
        ("@NAME@", name.clone()),
        ("@CRATE@", crate_name),
        ("@BUILD@", project.build_command.to_owned()),
        ("@LIBRARY@", project.library),
        ("@SEPTUM@", dependency(septum, "")?),
        ("@SDK@", dependency(septum, "plugins/sdk")?),
        ("@BUILDER@", dependency(septum, "plugins/build")?),
    ];
    let fill = |template: &str| {
        let mut text = template.to_owned();
        for (placeholder, value) in &placeholders {
            text = text.replace(placeholder, value);
        }
        text
    };

    let publisher = Publisher::new();
    for file in COMMON_FILES.iter().chain(project.files) {
        publisher.save(&dir.join(fill(file.path)), fill(file.text).as_bytes())?;
    }
    publisher.sync()?;

    let dir = dir.display();
    global.say(format_args!(
        "wrote {dir}; edit {dir}/{name}.c, run it with `septum run {dir}/workflow.toml`, and \
         test it with `{}` there",
        project.test_command
    ));
    Ok(())
}

/// The folder's name, if a new plugin can have it.
fn plugin_name(dir: &Path, global: &Global) -> Result<String> {
    // A path such as `.` has a name only once it is absolute.
    let absolute = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();

    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(is_allowed) {
        bail!(
            InvalidArgument,
            "`{name}` cannot be a plugin's name; start with a letter, and use letters, digits, \
             `_` and `-`"
        );
    }

    let registry = Registry::configured(&global.options()?)?;
    let is_loaded = registry
        .kernels()
        .iter()
        .any(|(_, module, _)| module.plugin() == name);
    if is_loaded || name.starts_with("septum") {
        bail!(
            InvalidArgument,
            "the name `{name}` is taken; choose another"
        );
    }
    Ok(name.into_owned())
}

fn check_is_empty(dir: &Path) -> Result<()> {
    let is_empty_folder = dir
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_none());
    if dir.exists() && !is_empty_folder {
        bail!(
            InvalidArgument,
            "`{}` is there already; name a new or empty folder",
            dir.display()
        );
    }
    Ok(())
}

/// The checkout that this program was built from, if it is still there.
fn own_checkout() -> Option<&'static str> {
    let root = env!("CARGO_MANIFEST_DIR");
    Path::new(root).join("plugins/sdk").is_dir().then_some(root)
}

/// The key by which Cargo finds the crate in `folder` of septum's repository.
fn dependency(septum: Option<&str>, folder: &str) -> Result<String> {
    // A JSON string is a TOML string too.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    Ok(match septum {
        None => format!("version = {}", quoted(env!("CARGO_PKG_VERSION"))),
        Some(url) if url.contains("://") => format!("git = {}", quoted(url)),
        Some(root) => {
            let path = Path::new(root).join(folder);
            let absolute = path
                .canonicalize()
                .map_err(|source| Error::io("find", &path, source))?;
            format!("path = {}", quoted(&absolute.to_string_lossy()))
        }
    })
}
