//! Tells whether a binary can run in an image that has no libraries.

use anyhow::{Context, Result, bail, ensure};

/// ELF, 64 bits, little-endian.
pub const MAGIC: &[u8] = b"\x7fELF\x02\x01";
/// The type of the program header that names a dynamic loader.
const INTERPRETER: u64 = 3;

/// The architecture, as images name it.
pub fn architecture_if_static(binary: &[u8]) -> Result<&'static str> {
    ensure!(binary.starts_with(MAGIC), "it is not a 64-bit Linux binary");
    let field = |at, size| number(binary, at, size).context("it is cut short");
    let (table, entry_size, entries) = (field(32, 8)?, field(54, 2)?, field(56, 2)?);
    for entry in 0..entries {
        ensure!(
            field(table.saturating_add(entry * entry_size), 4)? != INTERPRETER,
            "it is linked dynamically; build it with -C target-feature=+crt-static"
        );
    }
    match field(18, 2)? {
        62 => Ok("amd64"),
        183 => Ok("arm64"),
        _ => bail!("it is neither for x86-64 nor for AArch64"),
    }
}

fn number(binary: &[u8], at: u64, size: usize) -> Option<u64> {
    let bytes = binary.get(usize::try_from(at).ok()?..)?.get(..size)?.iter();
    Some(bytes.rfold(0, |high, byte| high << 8 | u64::from(*byte)))
}
