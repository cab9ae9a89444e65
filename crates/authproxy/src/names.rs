//! The names of a proxy's container and volumes. They equal the original's wherever those are valid.

/// What the name of every proxy container starts with.
pub(crate) const PREFIX: &str = "csql-";
const LONGEST: usize = 63;

pub(crate) fn container(namespace: &str, proxy: &str) -> String {
    safe(&format!("{namespace}-{proxy}"))
}

pub(crate) fn volume(proxy: &str, connection: &str) -> String {
    let connection = connection.to_lowercase().replace(':', "-");
    safe(&format!("{proxy}-unix-{connection}"))
}

/// A DNS label. One that would be too long keeps both ends, and gains a hash of the whole.
fn safe(text: &str) -> String {
    let plain: String = text.bytes().map(label_character).collect();
    if PREFIX.len() + plain.len() <= LONGEST {
        return format!("{PREFIX}{plain}").trim_end_matches('-').to_owned();
    }
    let hash = format!("-{:x}", fnv1a(text));
    let kept = (LONGEST - PREFIX.len() - hash.len()) / 2;
    let (start, end) = (&plain[..kept], &plain[plain.len() - kept..]);
    format!("{PREFIX}{start}{end}{hash}")
}

fn label_character(byte: u8) -> char {
    if byte.is_ascii_alphanumeric() {
        byte.to_ascii_lowercase().into()
    } else {
        '-'
    }
}

fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}
