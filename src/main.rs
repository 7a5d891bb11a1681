//! The `vesiro-indexer` executable.

fn main() -> std::process::ExitCode {
    vesiro_indexer::cli::main()
}
