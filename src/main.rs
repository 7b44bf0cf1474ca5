fn main() -> std::process::ExitCode {
    guard::main()
}
