//! whydiff's errors as the exceptions of `whydiff/_errors.py`.

use pyo3::prelude::*;
use whydiff::bindings::{Error, Kind, describe};

pub fn to_python(py: Python, error: &Error) -> PyErr {
    let class = match error.kind {
        Kind::Transient | Kind::Unreachable => "ConnectError",
        Kind::Denied => "AccessError",
        Kind::NoTable(_) => "TableNotFoundError",
        // Ctrl-C raises KeyboardInterrupt before this is reached, so only a time limit stops the work here.
        Kind::OverBudget | Kind::Stopped => "LimitError",
        Kind::Final
        | Kind::Unhashable
        | Kind::OutOfSharedMemory
        | Kind::NoSnapshot
        | Kind::HalfWritten
        | Kind::UnfitRule => "Error",
    };
    named(py, class, error)
}

pub fn named(py: Python, class: &str, error: &Error) -> PyErr {
    let exception = py.import("whydiff._errors").and_then(|errors| errors.call_method1(class, (describe(error),)));
    exception.map_or_else(|failure| failure, PyErr::from_value)
}
