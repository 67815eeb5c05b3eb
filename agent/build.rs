//! Makes the release binary small, since it is resident on every node.

use std::env;
use std::path::Path;
use std::process::Command;

const FOLD_IDENTICAL_CODE: &str = "-Wl,--icf=all";

fn main() {
    println!("cargo::rerun-if-changed=agent/no-unwind-tables.ld");
    println!("cargo::rerun-if-changed=agent/unused-on-nodes.ld");
    if !env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        return;
    }
    let link_with = |argument: &str| println!("cargo::rustc-link-arg-bins={argument}");
    // It aborts on a panic and is stripped, so unwind tables would be an eighth of it for nothing. The compiler's own
    // switch does not remove them under LTO with the prebuilt standard library.
    link_with(concat!("-T", env!("CARGO_MANIFEST_DIR"), "/agent/no-unwind-tables.ld"));
    link_with("-Wl,--no-eh-frame-hdr");
    if linker_takes(FOLD_IDENTICAL_CODE).unwrap_or(false) {
        link_with(FOLD_IDENTICAL_CODE);
        // Written for lld's order of segments.
        link_with(concat!("-T", env!("CARGO_MANIFEST_DIR"), "/agent/unused-on-nodes.ld"));
    }
}

/// lld has options that GNU ld lacks, and which one links depends on the toolchain and the target.
fn linker_takes(argument: &str) -> Option<bool> {
    let source = Path::new(&env::var_os("OUT_DIR")?).join("probe.rs");
    std::fs::write(&source, "fn main() {}").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(source.with_extension("")).arg("--target").arg(env::var_os("TARGET")?);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").ok()?.split('\x1f').filter(|flag| !flag.is_empty()));
    Some(rustc.arg(format!("-Clink-arg={argument}")).output().ok()?.status.success())
}
