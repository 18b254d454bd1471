use std::process::ExitCode;

fn main() -> ExitCode {
    whydiff::run()
}
