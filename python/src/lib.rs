//! `whydiff._native`. Only the package `whydiff` calls it, and `_native.pyi` describes it.

mod errors;
mod streams;
mod waiting;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use whydiff::bindings::{self, Request};

use errors::to_python;
use streams::{Frame, Rows};
use waiting::wait_for;

/// A function that takes the phase of the work and the number of rows read, or `None`.
type Watcher<'py> = Option<Bound<'py, PyAny>>;

#[pyclass(frozen, module = "whydiff._native")]
struct Comparison(bindings::Comparison);

#[pymethods]
impl Comparison {
    #[new]
    fn new(
        py: Python,
        settings: &str,
        frames: [Option<PyRef<Frame>>; 2],
        config: Option<PathBuf>,
        is_for_page: bool,
        watcher: Watcher,
    ) -> PyResult<Self> {
        let frames = frames.map(|frame| frame.map(|frame| frame.0.clone()));
        let request = Request::new(settings, frames, config.as_deref(), is_for_page)
            .map_err(|error| errors::named(py, "SettingsError", &error))?;
        wait_for(py, watcher, |control| bindings::Comparison::run(request, control)).map(Self)
    }

    fn is_failure(&self) -> bool {
        self.0.is_failure()
    }

    fn render(&self, py: Python, format: &str) -> PyResult<String> {
        py.detach(|| self.0.render(format)).map_err(|error| to_python(py, &error))
    }

    fn rows(&self, py: Python, causes: Vec<String>, watcher: Watcher) -> PyResult<Rows> {
        wait_for(py, watcher, |control| self.0.rows(&causes, control)).map(Rows)
    }

    fn rules(&self, py: Python, watcher: Watcher) -> PyResult<String> {
        wait_for(py, watcher, |control| self.0.rules(control))
    }

    fn accept(&self, py: Python, causes: Vec<String>, watcher: Watcher) -> PyResult<Self> {
        wait_for(py, watcher, |control| self.0.accept(&causes, control)).map(Self)
    }

    fn repair(&self, py: Python, causes: Vec<String>, deletes: bool, watcher: Watcher) -> PyResult<[String; 4]> {
        wait_for(py, watcher, |control| self.0.repair(causes, deletes, control))
    }
}

#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| bindings::run_command(arguments))
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::{Comparison, Frame, Rows, run_command};
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
