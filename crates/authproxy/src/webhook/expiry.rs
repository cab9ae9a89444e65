//! When a certificate expires. A replica that presents an expired one is not ready.

use std::convert::Infallible;

use jiff::Timestamp;
use tokio::{sync::watch, time::sleep_until};
use windlass_engine::{backoff::instant_of, controller::NotReady};
use yasna::tags::TAG_UTCTIME;

use crate::wake::unseen;

/// The first byte of a certificate's version, which one of version 1 leaves out.
const VERSION_TAG: u8 = 0xa0;

/// The end of a certificate in DER. One whose date cannot be read never ends, and is left to the API server to judge.
pub(super) fn of(certificate: &[u8]) -> Timestamp {
    not_after(certificate).unwrap_or(Timestamp::MAX)
}

fn not_after(certificate: &[u8]) -> Option<Timestamp> {
    let parts = sequence(certificate)?;
    let fields = sequence(parts.first()?.as_slice())?;
    // The serial number, the algorithm and the issuer come between the version and the validity.
    let has_version = fields.first()?.starts_with(&[VERSION_TAG]);
    let validity = sequence(fields.get(3 + usize::from(has_version))?.as_slice())?;
    let seconds = yasna::parse_der(validity.get(1)?.as_slice(), |time| {
        Ok(match time.lookahead_tag()? == TAG_UTCTIME {
            true => time.read_utctime()?.datetime().unix_timestamp(),
            false => time.read_generalized_time()?.datetime().unix_timestamp(),
        })
    });
    Timestamp::from_second(seconds.ok()?).ok()
}

fn sequence(der: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_der(der, |all| all.collect_sequence_of(|one| one.read_der())).ok()
}

/// Fails, with a line for `/readyz`, if that time has come.
pub(super) fn check(expires: Timestamp) -> Result<(), String> {
    match Timestamp::now() < expires {
        true => Ok(()),
        false => Err(format!("the webhook's certificate expired at {expires}")),
    }
}

/// Keeps the replica unready for as long as the certificate that it presents is expired.
pub(super) async fn report(
    mut expires: watch::Receiver<Timestamp>,
    not_ready: &NotReady,
) -> Infallible {
    loop {
        let end = *expires.borrow_and_update();
        let lack = check(end).err();
        let is_valid = lack.is_none();
        not_ready.set(Vec::from_iter(lack));
        tokio::select! {
            () = sleep_until(instant_of(end)), if is_valid => {}
            () = unseen(&expires) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair, date_time_ymd};

    use super::*;

    #[test]
    fn both_forms_of_a_date_are_read_and_junk_never_expires() {
        for year in [2031, 2077] {
            let mut params = CertificateParams::default();
            params.not_after = date_time_ymd(year, 4, 5);
            let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
            let expected = format!("{year}-04-05T00:00:00Z");
            assert_eq!(of(certificate.der()).to_string(), expected);
        }
        for junk in [&b""[..], b"junk", b"\x30\x02\x30\x00"] {
            assert_eq!(of(junk), Timestamp::MAX);
        }
    }
}
