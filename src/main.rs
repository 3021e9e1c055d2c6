fn main() -> std::process::ExitCode {
    podium::main()
}
