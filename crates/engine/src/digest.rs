//! Digests, plain and keyed.

use std::io::{self, Read};

use ring::{digest, hmac, rand::SystemRandom};

/// The SHA-256 of `bytes`, in hex.
pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// A reader that takes the SHA-256 of all that is read through it.
pub struct Sha256Reader<R> {
    inner: R,
    context: digest::Context,
}

impl<R> Sha256Reader<R> {
    /// Wraps a reader.
    pub fn new(inner: R) -> Self {
        let context = digest::Context::new(&digest::SHA256);
        Self { inner, context }
    }

    /// The digest, in hex.
    pub fn finish(self) -> String {
        hex(self.context.finish().as_ref())
    }
}

impl<R: Read> Read for Sha256Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.context.update(&buffer[..count]);
        Ok(count)
    }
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
