//! Digests, plain and keyed.

use ring::{digest, hmac, rand::SystemRandom};

/// The SHA-256 of `bytes`, in hex.
pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// Bytes in lower-case hex.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits
        .filter_map(|it| char::from_digit(it.into(), 16))
        .collect()
}

/// An HMAC key. Its digests tell nothing about their input to somebody who lacks it.
#[derive(Clone)]
pub struct Key(hmac::Key);

impl Key {
    /// A key made of `secret`.
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// The first 96 bits of the HMAC of `bytes`, in hex.
    pub fn digest(&self, bytes: &[u8]) -> String {
        hex(&hmac::sign(&self.0, bytes).as_ref()[..12])
    }
}

/// 256 random bits in hex, unless the system has no source of randomness.
pub fn random_hex() -> Option<String> {
    let random = ring::rand::generate::<[u8; 32]>(&SystemRandom::new()).ok()?;
    Some(hex(&random.expose()))
}
