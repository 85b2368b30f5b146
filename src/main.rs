//! The `septum` command.

fn main() -> std::process::ExitCode {
    septum::cli::main()
}
