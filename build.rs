//! Records where a prebuilt DuckDB library is, so that the binary runs without `LD_LIBRARY_PATH`.

use std::env;

fn main() {
    println!("cargo:rerun-if-env-changed=DUCKDB_LIB_DIR");
    let is_bundled = env::var_os("CARGO_FEATURE_BUNDLED").is_some();
    if is_bundled || env::var_os("CARGO_CFG_UNIX").is_none() {
        return;
    }
    if let Ok(folder) = env::var("DUCKDB_LIB_DIR") {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
