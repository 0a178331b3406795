fn main() -> std::process::ExitCode {
    emberview::run()
}
