//! Finds the newest certificate, and issues one when it is due.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{Error, Object, secret::Redactor};

use super::{Failure, WebhookReconciler};
use crate::{
    creation::create,
    webhook::{
        certificate::{self, Certificate},
        registration,
    },
};

/// Files cannot be watched.
const FOLDER_INTERVAL: Duration = Duration::from_secs(1);
/// A renewal goes by the wall clock, which can leap.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

impl WebhookReconciler<'_> {
    /// The one in use stands in for a newer one that cannot be had, so that all else is still kept.
    pub(super) async fn best_certificate(&mut self) -> Result<Option<Certificate>, Failure> {
        let error = match self.newest_certificate().await {
            Err(error) if !error.downcast_ref().is_some_and(Error::is_conflict) => error,
            found => {
                self.logged_failure = Default::default();
                return found;
            }
        };
        let reason = error.to_string();
        let presented = self.rotation.presented().cloned().ok_or(error)?;
        if self.logged_failure.is_new(&reason) {
            tracing::warn!(reason, "keeping the webhook's present certificate");
        }
        self.wake = Some(Instant::now() + FOLDER_INTERVAL);
        Ok(Some(presented))
    }

    /// None if it has just been issued.
    async fn newest_certificate(&mut self) -> Result<Option<Certificate>, Failure> {
        let settings = self.settings;
        if let Some(folder) = &settings.cert_dir {
            self.wake = Some(Instant::now() + FOLDER_INTERVAL);
            return Ok(Some(Certificate::in_folder(folder)?));
        }
        let (hosts, now) = (registration::hosts(settings.url.as_ref()), Timestamp::now());
        let stored = self.get(&certificate::secret_id()).await?;
        if let Some(secret) = &stored {
            let left = certificate::time_to_renewal(secret, &hosts, settings.cert_lifetime, now);
            self.wake = self
                .is_leading
                .then(|| Instant::now() + left.min(LONGEST_WAIT));
            let read = Certificate::in_secret(secret);
            if !self.is_leading || (read.is_ok() && !left.is_zero()) {
                return Ok(Some(read?));
            }
        }
        let secret = certificate::issue(&hosts, settings.cert_lifetime, now)?;
        self.store_secret(secret, stored.as_deref()).await?;
        tracing::info!("issued a certificate for the webhook");
        Ok(None)
    }

    async fn store_secret(&self, mut secret: Object, stored: Option<&Object>) -> Result<(), Error> {
        let redactor = Redactor::of_secret(&secret);
        let written = match stored {
            None => create(&self.observer, secret).await,
            Some(stored) => {
                secret.set(&["type"], stored.text("/type"));
                secret.set(&["metadata", "resourceVersion"], stored.resource_version());
                self.replace(&secret).await.map(drop)
            }
        };
        written.map_err(|error| redactor.redact_error(error))
    }
}
