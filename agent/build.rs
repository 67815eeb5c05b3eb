//! A release aborts on a panic and is stripped, so its unwind tables would be an eighth of it for nothing. The compiler's
//! own switch does not remove them under LTO with the prebuilt standard library, so the linker has to.

fn main() {
    println!("cargo::rerun-if-changed=agent/no-unwind-tables.ld");
    if std::env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/agent/no-unwind-tables.ld");
        println!("cargo::rustc-link-arg-bins=-T{script}");
        println!("cargo::rustc-link-arg-bins=-Wl,--no-eh-frame-hdr");
    }
}
