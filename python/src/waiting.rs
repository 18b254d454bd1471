//! Running work on a thread of its own, while Python's thread handles signals and shows progress.

use std::sync::OnceLock;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use whydiff::bindings::{Control, Error};

use crate::Watcher;
use crate::errors::to_python;

const POLL: Duration = Duration::from_millis(50);
/// The size of a main thread's stack, which the command has for the same work.
const STACK_BYTES: usize = 8 << 20;

/// Returns what `work` returns. If a signal's handler or `watcher` raises an exception, the work is stopped and tidied
/// up, and then the exception is raised. The GIL is held only for those two.
pub fn wait_for<T: Send>(
    py: Python,
    watcher: Watcher,
    work: impl FnOnce(&Control) -> Result<T, Error> + Send,
) -> PyResult<T> {
    refuse_fork().map_err(|error| to_python(py, &error))?;
    let (control, (sender, mut receiver)) = (&Control::default(), channel());
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, move || sender.send(work(control)).is_ok())?;
        let result = loop {
            let receiver = &mut receiver;
            match py.detach(move || receiver.recv_timeout(POLL)) {
                Ok(result) => break result.map_err(|error| to_python(py, &error)),
                Err(RecvTimeoutError::Disconnected) => break Err(to_python(py, &Error::bug())),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let show = |()| watcher.iter().try_for_each(|watcher| watcher.call1(control.status()).map(drop));
            if let Err(exception) = py.check_signals().and_then(show) {
                control.interrupt();
                break Err(exception);
            }
        };
        // The worker may need the GIL to free a frame's buffers. A panic of its has been reported above.
        let _ = py.detach(|| worker.join());
        result
    })
}

/// A forked process has none of its parent's worker threads, and would wait for them for ever.
fn refuse_fork() -> Result<(), Error> {
    static FIRST_USER: OnceLock<u32> = OnceLock::new();
    if *FIRST_USER.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    Err(Error::new("whydiff cannot run in a process that was forked after its parent had used whydiff")
        .hint("use threads, or start processes with multiprocessing.get_context(\"spawn\")"))
}
