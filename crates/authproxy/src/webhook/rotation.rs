//! Rotates the webhook's certificate so that the API server never meets one that it does not trust.
//!
//! The new CA joins the registered bundle. A replica that has seen it there for a grace period
//! presents the new certificate. Much later the old CA leaves the bundle.
//!
//! A configuration that cannot be given the new CA delays this only until the old certificate is about to expire.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::time::Instant;
use windlass_engine::secret::decode;

use super::{certificate::Certificate, expiry};

/// An expiry goes by the wall clock, which can leap.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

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

    /// When the last of them expires.
    pub fn expires(&self) -> Timestamp {
        let ends = self.0.iter().map(|it| expiry::of(it));
        ends.max().unwrap_or(Timestamp::MAX)
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        self
    }
}

/// The bundle of each registered webhook entry.
#[derive(Default)]
pub(super) struct Trust {
    /// Of Windlass's own mutating configuration, without which no pod gets a proxy.
    pub essential: Vec<Bundle>,
    pub others: Vec<Bundle>,
}

impl Trust {
    pub fn essential_accepts(&self, certificate: &Certificate) -> bool {
        !self.essential.is_empty() && certificate.is_trusted_by(&self.essential)
    }
}

/// The state of certificate rotation in one replica. A restart forgets the clocks, which only makes the waits longer.
pub(super) struct Rotation {
    grace: Duration,
    retention: Duration,
    /// For this long before the presented certificate expires, only the essential entries are waited for.
    margin: Duration,
    /// When that margin begins, and when it ends.
    deadlines: Vec<Instant>,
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
            margin: (lifetime / 4).min(Duration::from_secs(300)),
            deadlines: Vec::new(),
            presented: None,
            awaited: None,
            superseded: BTreeMap::new(),
        }
    }

    pub fn presented(&self) -> Option<&Certificate> {
        self.presented.as_ref()
    }

    /// Presents `newest` if it is time to. Says whether it did.
    pub fn advance(
        &mut self,
        newest: &Certificate,
        trust: &Trust,
        now: Instant,
        wall_clock: Timestamp,
    ) -> bool {
        let left = (self.presented.as_ref()).map_or(Duration::ZERO, |it| it.time_left(wall_clock));
        let until_urgent = left.saturating_sub(self.margin);
        self.deadlines = Vec::from([until_urgent, left].map(|it| now + it.min(LONGEST_WAIT)));
        let is_usable = |it: &Certificate| {
            wall_clock < it.expires
                && trust.essential_accepts(it)
                && (until_urgent.is_zero() || it.is_trusted_by(&trust.others))
        };
        let awaited = self.awaited.take();
        match &self.presented {
            Some(it) if it.chain == newest.chain && it.authorities == newest.authorities => {
                return false;
            }
            Some(_) if !is_usable(newest) => return false,
            Some(presented) if is_usable(presented) => {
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
        let all = switch.chain(removals).chain(self.deadlines.iter().copied());
        all.filter(|it| *it > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::certificate::issue, *};

    const LIFETIME: Duration = Duration::from_secs(80);
    const ISSUED: Timestamp = Timestamp::constant(1_900_000_000, 0);

    fn issued_at(time: Timestamp) -> Certificate {
        let secret = issue(&["a.test".to_owned()], LIFETIME, time);
        Certificate::in_secret(&secret.unwrap()).unwrap()
    }

    fn certificate() -> Certificate {
        issued_at(ISSUED)
    }

    fn trust(essential: &[Bundle], others: &[Bundle]) -> Trust {
        Trust {
            essential: essential.to_vec(),
            others: others.to_vec(),
        }
    }

    #[test]
    fn a_ca_is_registered_before_it_is_used_and_stays_after() {
        let (old, new, start) = (certificate(), certificate(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let (mut rotation, only_old) = (Rotation::new(LIFETIME), [old.authorities.clone()]);
        assert!(rotation.advance(&old, &Trust::default(), at(0), ISSUED));
        assert!(!rotation.advance(&new, &trust(&only_old, &[]), at(100), ISSUED));
        let both = [rotation.bundle(&new, &only_old, at(100))];
        assert_eq!(both[0], old.authorities.clone().and(&new.authorities));
        assert_eq!(Bundle::from_ca_bundle(&both[0].to_ca_bundle()), both[0]);
        assert!(!rotation.advance(&new, &trust(&both, &only_old), at(150), ISSUED));
        let everywhere = trust(&both, &both);
        assert!(!rotation.advance(&new, &everywhere, at(200), ISSUED));
        assert_eq!(rotation.next_step(at(200)), Some(at(210)));
        assert!(!rotation.advance(&new, &everywhere, at(209), ISSUED));
        assert!(rotation.advance(&new, &everywhere, at(210), ISSUED));
        assert_eq!(rotation.bundle(&new, &both, at(210)), both[0]);
        assert_eq!(rotation.bundle(&new, &both, at(249)), both[0]);
        assert_eq!(rotation.bundle(&new, &both, at(250)), new.authorities);
    }

    #[test]
    fn a_certificate_that_is_no_longer_trusted_is_left_at_once() {
        let (mut rotation, new, now) = (Rotation::new(LIFETIME), certificate(), Instant::now());
        rotation.advance(&certificate(), &Trust::default(), now, ISSUED);
        let only_new = trust(std::slice::from_ref(&new.authorities), &[]);
        assert!(rotation.advance(&new, &only_new, now, ISSUED));
    }

    #[test]
    fn near_its_end_a_certificate_waits_only_for_the_essential_entries() {
        let (old, new) = (certificate(), issued_at(ISSUED + LIFETIME / 2));
        let only_old = [old.authorities.clone()];
        let both = [old.authorities.clone().and(&new.authorities)];
        // The old one expires at 80 s, and the new one at 120 s.
        for (registered, seconds, expected) in [
            (trust(&both, &both), vec![40, 50], Some(50)),
            (trust(&both, &only_old), vec![40, 50, 60, 69, 70], Some(70)),
            (trust(&both, &only_old), vec![80], Some(80)),
            (trust(&only_old, &both), vec![60, 70, 80], None),
            (trust(&both, &both), vec![120], None),
        ] {
            let (mut rotation, start) = (Rotation::new(LIFETIME), Instant::now());
            rotation.advance(&old, &registered, start, ISSUED);
            let switched = seconds.into_iter().find(|second| {
                let age = Duration::from_secs(*second);
                rotation.advance(&new, &registered, start + age, ISSUED + age)
            });
            assert_eq!(switched, expected);
        }
    }
}
