//! Links a release binary on Linux so that little of it is resident in an agent.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=agent.ld");
    let setting = |name| env::var(name).unwrap_or_default();
    if setting("PROFILE") != "release" || setting("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    // Not every linker that a user may choose reads the script.
    if setting("CARGO_ENCODED_RUSTFLAGS").contains("fuse-ld") || !setting("RUSTC_LINKER").is_empty()
    {
        return;
    }
    let script = format!("{}/agent.ld", setting("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg-bins=-T{script}");
    // Relocating it would touch 3.5 MB at each start. A static link has start-up code of its own.
    if !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
