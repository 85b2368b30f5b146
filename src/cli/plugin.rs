//! `septum plugin`

use std::fmt::Write;
use std::path::{Path, PathBuf};

use septum_core::lang::Source;
use septum_core::{Error, Result, bail};
use septum_workflow::files::WholeFile;

use super::{Global, print};

#[derive(clap::Subcommand)]
pub(super) enum Args {
    /// Write a working plugin, with a test and a workflow, into a new folder
    #[command(
        after_help = "Example:\n  septum plugin new p --lang c && septum run p/workflow.toml"
    )]
    New {
        /// The folder, whose name is the plugin's
        dir: PathBuf,
        /// The language of its host code and its test
        #[arg(long, value_parser = ["c", "rust"], default_value = "c")]
        lang: String,
        /// For Rust: a checkout of septum, or its git URL [default: the checkout that this was built from]
        #[arg(long, value_name = "PATH|URL")]
        septum: Option<String>,
    },
    /// Write a kernel source and its includes as a C string, for a shared library to carry
    Embed {
        /// The kernel source
        source: PathBuf,
        /// The file to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print septum_plugin.h
    Header,
}

macro_rules! templates {
    ($($path:literal: $template:literal),* $(,)?) => { [$(($path, include_str!(concat!("templates/", $template)))),*] };
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    match args {
        Args::New { dir, lang, septum } => new(dir, lang == "rust", septum.as_deref(), global),
        Args::Embed { source, output } => {
            let (source, files) = Source::from_file(source)
                .map(|source| (c_string(source.text()), source.files().to_vec()))?;
            match output {
                Some(path)
                    if files
                        .iter()
                        .any(|file| file.canonicalize().ok() == path.canonicalize().ok()) =>
                {
                    bail!(
                        InvalidArgument,
                        "that would overwrite the source `{}`",
                        path.display()
                    )
                }
                Some(path) => WholeFile::save(path, source.as_bytes()),
                None => print::data(source),
            }
        }
        Args::Header => print::data(septum_sdk::C_HEADER),
    }
}

fn c_string(text: &str) -> String {
    let mut literal = String::from("\"");
    for byte in text.bytes() {
        let _ = match byte {
            b'\n' => write!(literal, "\\n\"\n\""),
            // Two question marks could start a trigraph.
            b' '..=b'~' if !b"\"\\?".contains(&byte) => literal.write_char(byte.into()),
            _ => write!(literal, "\\{byte:03o}"),
        };
    }
    literal + "\"\n"
}

/// Where Cargo finds the crate in `folder` of septum's repository.
fn dependency(septum: Option<&str>, folder: &str) -> Result<String> {
    // A JSON string is a TOML string too.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    Ok(match septum {
        None => format!("version = {}", quoted(env!("CARGO_PKG_VERSION"))),
        Some(url) if url.contains("://") => format!("git = {}", quoted(url)),
        Some(root) => {
            let path = Path::new(root).join(folder);
            format!(
                "path = {}",
                quoted(
                    &path
                        .canonicalize()
                        .map_err(|cause| Error::io("find", &path, cause))?
                        .to_string_lossy()
                )
            )
        }
    })
}

fn new(dir: &Path, is_rust: bool, septum: Option<&str>, global: &Global) -> Result<()> {
    let whole = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        bail!(
            InvalidArgument,
            "`{name}` cannot be a plugin's name; start with a letter, and use letters, digits, `_` and `-`"
        );
    }
    if name.starts_with("septum")
        || septum_sdk::Registry::configured(&global.options()?)?
            .kernels()
            .iter()
            .any(|(_, module, _)| module.plugin() == name)
    {
        bail!(
            InvalidArgument,
            "the name `{name}` is taken; choose another"
        );
    }
    if dir.exists()
        && dir
            .read_dir()
            .map_or(true, |mut entries| entries.next().is_some())
    {
        bail!(
            InvalidArgument,
            "`{}` is there already; name a new or empty folder",
            dir.display()
        );
    }
    let mut files = Vec::from(templates! {
        "@NAME@.c": "kernels.c", "workflow.toml": "workflow.toml", "library.toml": "library.toml", "sample.csv": "sample.csv",
    });
    let crate_name = name.replace('-', "_");
    let (build, library, test) = if is_rust {
        files.extend(templates! {
            "Cargo.toml": "Cargo.toml.in", "build.rs": "build.rs.in", "src/lib.rs": "lib.rs.in", "src/main.rs": "main.rs.in",
            "tests/energies.rs": "test.rs.in", "linked.toml": "linked.toml",
        });
        (
            "`cargo build`",
            format!("target/debug/lib{crate_name}.so"),
            "cargo test",
        )
    } else {
        files.extend(templates! { "expected.csv": "expected.csv", "test.sh": "test.sh", "Makefile": "Makefile", "library/stage.c": "stage.c" });
        files.push(("library/septum_plugin.h", septum_sdk::C_HEADER));
        ("`make`", format!("lib{name}.so"), "sh test.sh")
    };
    let own = Some(env!("CARGO_MANIFEST_DIR"))
        .filter(|root| Path::new(root).join("plugins/sdk").is_dir());
    let septum = septum.or(own);
    if is_rust && septum.is_none() {
        tracing::warn!(
            "the checkout that septum was built from is gone; before you build, give septum's three crates a `path` or \
             `git` in Cargo.toml, as `--septum PATH|URL` does"
        );
    }
    let [root, sdk, builder] =
        ["", "plugins/sdk", "plugins/build"].map(|folder| dependency(septum, folder));
    let values = [
        ("@NAME@", &*name),
        ("@CRATE@", &crate_name),
        ("@BUILD@", build),
        ("@LIBRARY@", &library),
        ("@SEPTUM@", &root?),
        ("@SDK@", &sdk?),
        ("@BUILDER@", &builder?),
    ];
    let fill = |template: &str| {
        values
            .iter()
            .fold(template.to_owned(), |text, (key, value)| {
                text.replace(key, value)
            })
    };
    files.into_iter().try_for_each(|(path, text)| {
        WholeFile::save(dir.join(fill(path)), fill(text).as_bytes())
    })?;
    let dir = dir.display();
    global.say(format_args!("wrote {dir}; edit {dir}/{name}.c, run it with `septum run {dir}/workflow.toml`, and test it with `{test}` there"));
    Ok(())
}
