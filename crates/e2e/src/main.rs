//! The program under test. Cargo gives a test only the binaries of its own package.

fn main() -> std::process::ExitCode {
    windlass::main()
}
