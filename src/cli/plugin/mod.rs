//! `septum plugin`

mod new;

use std::path::{Path, PathBuf};

use septum_core::Result;
use septum_core::lang::Source;
use septum_workflow::output::{Protection, Publisher};

use self::new::Language;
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
        #[arg(long, value_enum, default_value_t = Language::C)]
        lang: Language,
        /// For Rust: a checkout of septum, or its git URL [default: the checkout that this was
        /// built from]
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

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    match args {
        Args::New { dir, lang, septum } => new::main(dir, *lang, septum.as_deref(), global),
        Args::Embed { source, output } => embed(source, output.as_deref()),
        Args::Header => print::data(septum_sdk::C_HEADER),
    }
}

fn embed(source: &Path, output: Option<&Path>) -> Result<()> {
    let source = Source::from_file(source)?;
    let text = c_string(source.text());
    let Some(path) = output else {
        return print::data(text);
    };
    let mut protection = Protection::new(false);
    for file in source.files() {
        protection.reads(file);
    }
    protection.check(path, "the string")?;
    let publisher = Publisher::new();
    publisher.save(path, text.as_bytes())?;
    publisher.sync()
}

/// A C string literal, with a line for each line of `text`.
fn c_string(text: &str) -> String {
    let mut literal = String::from("\"");
    for byte in text.bytes() {
        match byte {
            b'\n' => literal += "\\n\"\n\"",
            // Two question marks could start a trigraph.
            b' '..=b'~' if !b"\"\\?".contains(&byte) => literal.push(byte.into()),
            _ => literal += &format!("\\{byte:03o}"),
        }
    }
    literal + "\"\n"
}
