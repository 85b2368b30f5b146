//! `septum plugin`

mod list;
mod new;

use std::path::{Path, PathBuf};

use septum_config::TextFile;
use septum_core::Result;
use septum_core::lang::Source;
use septum_workflow::output::{Protection, Publisher};

use self::new::Language;
use super::{Global, print};

#[derive(clap::Subcommand)]
pub(super) enum Args {
    /// List the plugins that are built in or configured, with their versions
    List(list::Args),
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
    /// Write a workflow, or a kernel source with its includes, as a C string, for a shared library to carry
    Embed {
        /// The kernel source, or the workflow file if it ends in .toml
        source: PathBuf,
        /// The file to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print a C header for a shared library
    Header {
        /// Which one. The other two include septum_plugin.h
        #[arg(value_enum, default_value_t = Header::Plugin)]
        header: Header,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Header {
    Plugin,
    Backend,
    Format,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    match args {
        Args::New { dir, lang, septum } => new::main(dir, *lang, septum.as_deref(), global),
        Args::Embed { source, output } => embed(source, output.as_deref()),
        Args::List(args) => list::main(args, global),
        Args::Header { header } => print::data(match header {
            Header::Plugin => septum_sdk::C_HEADER,
            Header::Backend => septum_library_backend::C_HEADER,
            Header::Format => septum_formats::library::C_HEADER,
        }),
    }
}

fn embed(source: &Path, output: Option<&Path>) -> Result<()> {
    let text;
    let files;
    if source.extension() == Some("toml".as_ref()) {
        text = c_string(TextFile::read(source)?.text());
        files = vec![source.to_owned()];
    } else {
        let source = Source::from_file(source)?;
        text = c_string(source.text());
        files = source.files().to_vec();
    }
    let Some(path) = output else {
        return print::data(text);
    };
    let mut protection = Protection::new(false);
    for file in &files {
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
