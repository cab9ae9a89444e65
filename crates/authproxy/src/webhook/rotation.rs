//! Rotates the webhook's certificate so that the API server never meets one that it does not trust.
//!
//! The new CA joins the registered bundle. A replica that has seen it there for a grace period
//! presents the new certificate. Much later the old CA leaves the bundle.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::time::Instant;
use windlass_engine::secret::decode;

use super::certificate::Certificate;

/// A set of CA certificates, in DER.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Bundle(BTreeSet<Vec<u8>>);

impl Bundle {
    /// Skips whatever is no certificate.
    pub fn from_pem(pem: &[u8]) -> Self {
        let certificates = CertificateDer::pem_slice_iter(pem).flatten();
        Self(certificates.map(|it| it.to_vec()).collect())
    }

    pub fn from_ca_bundle(encoded: &str) -> Self {
        Self::from_pem(&decode(encoded).unwrap_or_default())
    }

    pub fn to_ca_bundle(&self) -> String {
        let block = |der: &Vec<u8>| {
            let lines = Vec::from_iter(der.chunks(48).map(|it| STANDARD.encode(it))).join("\n");
            format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n")
        };
        STANDARD.encode(String::from_iter(self.0.iter().map(block)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        self
    }
}

/// The state of certificate rotation in one replica. A restart forgets the clocks, which only makes the waits longer.
pub(super) struct Rotation {
    grace: Duration,
    retention: Duration,
    presented: Option<Certificate>,
    /// The authorities of the next certificate, and since when they have been registered.
    awaited: Option<(Bundle, Instant)>,
    /// The registered authorities that this replica has no use for, and since when.
    superseded: BTreeMap<Vec<u8>, Instant>,
}

impl Rotation {
    pub fn new(lifetime: Duration) -> Self {
        Self {
            grace: (lifetime / 8).min(Duration::from_secs(10)),
            retention: (lifetime / 2).min(Duration::from_secs(3600)),
            presented: None,
            awaited: None,
            superseded: BTreeMap::new(),
        }
    }

    pub fn presented(&self) -> Option<&Certificate> {
        self.presented.as_ref()
    }

    /// Presents `newest` if it is time to, given the bundle of each registered webhook. Says whether it did.
    pub fn advance(&mut self, newest: &Certificate, registered: &[Bundle], now: Instant) -> bool {
        let is_trusted = |it: &Certificate| {
            !registered.is_empty() && registered.iter().all(|one| one.covers(&it.authorities))
        };
        let awaited = self.awaited.take();
        match &self.presented {
            Some(it) if it.chain == newest.chain && it.authorities == newest.authorities => {
                return false;
            }
            Some(_) if !is_trusted(newest) => return false,
            Some(presented) if is_trusted(presented) => {
                let awaited = awaited.filter(|(it, _)| *it == newest.authorities);
                let since = awaited.map_or(now, |(_, since)| since);
                if now < since + self.grace {
                    self.awaited = Some((newest.authorities.clone(), since));
                    return false;
                }
            }
            // There is nothing to lose.
            _ => {}
        }
        self.presented = Some(newest.clone());
        true
    }

    /// What should be registered.
    pub fn bundle(&mut self, newest: &Certificate, registered: &[Bundle], now: Instant) -> Bundle {
        let in_use = self.presented.iter().map(|it| &it.authorities);
        let mut bundle = in_use.fold(newest.authorities.clone(), Bundle::and);
        let registered = registered.iter().fold(Bundle::default(), Bundle::and);
        let since = |der| self.superseded.get(der).copied().unwrap_or(now);
        let unused = registered.0.difference(&bundle.0);
        self.superseded = unused.map(|der| (der.clone(), since(der))).collect();
        let kept = self.superseded.iter();
        let kept = kept.filter(|(_, since)| now < **since + self.retention);
        bundle.0.extend(kept.map(|(der, _)| der.clone()));
        bundle
    }

    /// When the passing of time alone changes an answer.
    pub fn next_step(&self, now: Instant) -> Option<Instant> {
        let switch = self.awaited.iter().map(|(_, since)| *since + self.grace);
        let removals = self.superseded.values().map(|it| *it + self.retention);
        switch.chain(removals).filter(|it| *it > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::certificate::issue, *};

    const LIFETIME: Duration = Duration::from_secs(80);

    fn certificate() -> Certificate {
        let secret = issue(&["a.test".to_owned()], LIFETIME, jiff::Timestamp::now());
        Certificate::in_secret(&secret.unwrap()).unwrap()
    }

    #[test]
    fn a_ca_is_registered_before_it_is_used_and_stays_after() {
        let (old, new, start) = (certificate(), certificate(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let (mut rotation, only_old) = (Rotation::new(LIFETIME), [old.authorities.clone()]);
        assert!(rotation.advance(&old, &[], at(0)));
        assert!(!rotation.advance(&new, &only_old, at(100)));
        let both = [rotation.bundle(&new, &only_old, at(100))];
        assert_eq!(both[0], old.authorities.clone().and(&new.authorities));
        assert_eq!(Bundle::from_ca_bundle(&both[0].to_ca_bundle()), both[0]);
        let partly = [both[0].clone(), only_old[0].clone()];
        assert!(!rotation.advance(&new, &partly, at(150)));
        assert!(!rotation.advance(&new, &both, at(200)));
        assert_eq!(rotation.next_step(at(200)), Some(at(210)));
        assert!(!rotation.advance(&new, &both, at(209)));
        assert!(rotation.advance(&new, &both, at(210)));
        assert_eq!(rotation.bundle(&new, &both, at(210)), both[0]);
        assert_eq!(rotation.bundle(&new, &both, at(249)), both[0]);
        assert_eq!(rotation.bundle(&new, &both, at(250)), new.authorities);
    }

    #[test]
    fn a_certificate_that_is_no_longer_trusted_is_left_at_once() {
        let (mut rotation, new, now) = (Rotation::new(LIFETIME), certificate(), Instant::now());
        rotation.advance(&certificate(), &[], now);
        assert!(rotation.advance(&new, std::slice::from_ref(&new.authorities), now));
    }
}
