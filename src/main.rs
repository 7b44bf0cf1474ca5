//! The `guard` executable. All of its logic is in the library, so that other programs can embed guard.

fn main() -> std::process::ExitCode {
    guard::main()
}
