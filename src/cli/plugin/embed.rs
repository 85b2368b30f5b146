//! `septum plugin embed`: checks a file that a library is to carry, and writes it as a C string.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_config::TextFile;
use septum_core::backend::Factory;
use septum_core::lang::{Target, Translation};
use septum_core::{Module, Options, Result};
use septum_cpu::CpuFactory;
use septum_workflow::Workflow;
use septum_workflow::output::{Protection, Publisher};

use crate::cli::{Global, print};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The kernel source, or the workflow file if it ends in .toml
    source: PathBuf,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the files that the output depends on, as a rule for Make, Ninja or CMake
    #[arg(long, value_name = "FILE", requires = "output")]
    depfile: Option<PathBuf>,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let text;
    let files;
    if args.source.extension() == Some("toml".as_ref()) {
        let file = TextFile::read(&args.source)?;
        Workflow::check_for_library(&file)?;
        text = c_string(file.text());
        files = vec![args.source.clone()];
    } else {
        let module = Arc::new(Module::from_file(&args.source)?);
        text = c_string(module.source().text());
        files = module.files().to_vec();
        check_compiles(module, global.options()?)?;
    }
    let Some(output) = &args.output else {
        return print::data(text);
    };

    let mut protection = Protection::new(false);
    for file in &files {
        protection.reads(file);
    }
    protection.check(output, "the string")?;
    let publisher = Publisher::new();
    if let Some(depfile) = &args.depfile {
        protection.check(depfile, "the depfile")?;
        publisher.save(depfile, make_rules(output, &files).as_bytes())?;
    }
    publisher.save(output, text.as_bytes())?;
    publisher.sync()
}

fn check_compiles(module: Arc<Module>, mut options: Options) -> Result<()> {
    let module = module.with_flags(&options.rtc.flags)?;
    if module.source().is_native(Target::Cpu) {
        options.rtc.cache.enabled = false;
        let compiler = CpuFactory.precompiler(&options);
        // This is no error: the source may be for a GPU, or need headers that only its users have.
        if let Err(error) = compiler.and_then(|compiler| compiler.compile(&module, &[], None)) {
            tracing::warn!("{error}");
        }
        return Ok(());
    }

    let mut translation = Translation::new(Target::Cpu, "embedded");
    translation.flags = &options.rtc.flags;
    for warning in module.source().translate(&translation)?.warnings {
        tracing::warn!("{warning}");
    }
    Ok(())
}

/// Make's rules by which `output` depends on `files`.
fn make_rules(output: &Path, files: &[PathBuf]) -> String {
    // With relative paths, the rules hold for a copy of the folder too.
    let working_folder = std::env::current_dir().unwrap_or_default();
    let relative = files
        .iter()
        .map(|file| file.strip_prefix(&working_folder).unwrap_or(file));
    let names: Vec<String> = relative.map(escape_for_make).collect();

    let mut rules = format!("{}: {}\n", escape_for_make(output), names.join(" "));
    // An empty rule for each include keeps Make from failing once that file is deleted.
    for name in names.iter().skip(1) {
        rules += &format!("{name}:\n");
    }
    rules
}

fn escape_for_make(path: &Path) -> String {
    let name = path.to_string_lossy();
    name.replace(' ', "\\ ")
        .replace('#', "\\#")
        .replace('$', "$$")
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
