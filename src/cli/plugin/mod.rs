//! `septum plugin`

mod embed;
mod list;
mod new;

use std::path::PathBuf;

use septum_core::Result;

use self::new::Language;
use super::{Global, print};

#[derive(clap::Subcommand)]
pub(super) enum Args {
    /// List the plugins that are built in, configured or in plugin_path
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
    /// Check a workflow, or a kernel source with its includes, and write it as a C string for a
    /// shared library to carry
    Embed(embed::Args),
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
        Args::Embed(args) => embed::main(args, global),
        Args::List(args) => list::main(args, global),
        Args::Header { header } => print::data(match header {
            Header::Plugin => septum_sdk::C_HEADER,
            Header::Backend => septum_library_backend::C_HEADER,
            Header::Format => septum_formats::library::C_HEADER,
        }),
    }
}
