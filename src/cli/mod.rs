//! The command line: from arguments to specs, and from reports to output and an exit status.

mod args;
mod commands;
mod doctor;
mod flags;
mod help;
mod manual;
mod output;
mod repair;
mod repair_command;
mod sides;

use std::ffi::OsString;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock};

use clap::Parser;

use crate::util::error::{Error, Result};
use crate::util::phrase::printable;
use crate::util::secrets::without_secrets;
use crate::util::stop::Stop;

/// The exit status, which has the same meaning as that of diff(1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Same = 0,
    Different = 1,
    Trouble = 2,
}

/// The program's name and its arguments. When Python starts the program, they are not the process's own.
static ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

/// Runs the program on the process's arguments, and returns its exit status.
pub fn run() -> ExitCode {
    run_with(std::env::args_os().collect()).into()
}

/// Runs the program. It takes over the process's signals and panics, so a process may call it only once.
pub fn run_with(arguments: Vec<OsString>) -> u8 {
    let status = match args::Arguments::try_parse_from(ARGUMENTS.get_or_init(|| arguments)) {
        Ok(arguments) => {
            without_panic(|| commands::dispatch(arguments.command, &stop_on_signal())).unwrap_or_else(|error| {
                print_to_stderr(&format!("error: {error}"));
                Status::Trouble
            })
        }
        // The parser's message may repeat an argument that holds a password, so clap must not print it.
        Err(usage) if usage.use_stderr() => {
            print_to_stderr(usage.render().to_string().trim_end());
            Status::Trouble
        }
        Err(help) => help.print().map_or(Status::Trouble, |()| Status::Same),
    };
    status as u8
}

fn print_to_stderr(message: &str) {
    let lines: Vec<String> = without_secrets(message).lines().map(printable).collect();
    // If stderr cannot be written, there is nowhere left to report that.
    let _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
}

/// The first signal cancels the statements and tidies up. A second ends the process at once.
fn stop_on_signal() -> Stop {
    let stop = Stop::default();
    let signalled = stop.clone();
    // Without a handler Ctrl-C still ends the process, only less gently.
    let _ = ctrlc::set_handler(move || {
        if signalled.is_interrupted() { std::process::exit(Status::Trouble as i32) } else { signalled.interrupt() }
    });
    stop
}

/// Turns a panic into an error.
/// A bug, here or in a library that reads users' files, must not exit with a status that means something else.
fn without_panic(work: impl FnOnce() -> Result<Status>) -> Result<Status> {
    static CAUSE: Mutex<String> = Mutex::new(String::new());
    // Only the location in the code is kept, since a panic's message may quote the data.
    panic::set_hook(Box::new(|panic| {
        if let (Ok(mut cause), Some(place)) = (CAUSE.lock(), panic.location()) {
            *cause = place.to_string();
        }
    }));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let place = CAUSE.lock().map(|cause| cause.clone()).unwrap_or_default();
        Err(Error::new(format!("internal error at {place}")).hint("this is a bug in whydiff; please report it"))
    })
}
