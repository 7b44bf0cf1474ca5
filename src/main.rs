//! The `guard` executable. All of its logic is in the library, so that other programs can use that too.

fn main() -> std::process::ExitCode {
    guard::main()
}
