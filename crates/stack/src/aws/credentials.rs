//! Falls back from the SDK's credential chain to the keys of a Secret.
//!
//! The SDK's own chains go on only past a provider that is not configured. But on another cloud that
//! cloud's metadata server answers the SDK, with an error that would end them.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use aws_credential_types::{
    Credentials,
    provider::{self, ProvideCredentials, error::CredentialsError, future},
};
use tokio::time::timeout;

/// Leaves half of a call's time for the call itself.
const CHAIN_WITHIN: Duration = Duration::from_secs(10);

/// A provider that gives the stored keys when `chain` gives none.
#[derive(Debug)]
pub(super) struct WithFallback<P> {
    chain: P,
    stored: Credentials,
    /// Once the chain has worked, an outage of it must not change whose account stacks are made in.
    has_chain_worked: AtomicBool,
}

impl<P: ProvideCredentials> WithFallback<P> {
    pub fn new(chain: P, stored: Credentials) -> Self {
        Self {
            chain,
            stored,
            has_chain_worked: AtomicBool::new(false),
        }
    }

    async fn credentials(&self) -> provider::Result {
        let has_worked = self.has_chain_worked.load(Ordering::Relaxed);
        let asking = self.chain.provide_credentials();
        let answer = match has_worked {
            true => asking.await,
            false => (timeout(CHAIN_WITHIN, asking).await)
                .unwrap_or_else(|_| Err(CredentialsError::provider_timed_out(CHAIN_WITHIN))),
        };
        match answer {
            Ok(credentials) => {
                self.has_chain_worked.store(true, Ordering::Relaxed);
                Ok(credentials)
            }
            // To the SDK, a metadata server that cannot be reached is one that is not configured.
            Err(error) if has_worked => Err(error),
            Err(CredentialsError::CredentialsNotLoaded(_)) => Ok(self.stored.clone()),
            Err(error) => {
                // Its causes are left out, as they can quote a server's answer.
                tracing::info!(%error, "the AWS SDK found no credentials, so the Secret's are used");
                Ok(self.stored.clone())
            }
        }
    }
}

impl<P: ProvideCredentials> ProvideCredentials for WithFallback<P> {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(self.credentials())
    }

    fn fallback_on_interrupt(&self) -> Option<Credentials> {
        self.chain.fallback_on_interrupt()
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    fn keys(id: &str) -> Credentials {
        Credentials::new(id, "made-up", None, None, "test")
    }

    /// A chain that behaves as each of these words says, in turn.
    #[derive(Debug)]
    struct Scripted(Mutex<Vec<&'static str>>);

    impl ProvideCredentials for Scripted {
        fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
        where
            Self: 'a,
        {
            let behaviour = self.0.lock().remove(0);
            future::ProvideCredentials::new(async move {
                match behaviour {
                    "works" => Ok(keys("chain")),
                    "absent" => Err(CredentialsError::not_loaded("no role")),
                    "refuses" => Err(CredentialsError::provider_error("405")),
                    "garbles" => Err(CredentialsError::unhandled("no JSON")),
                    _ => std::future::pending::<provider::Result>().await,
                }
            })
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_secret_stands_in_for_any_failure_but_that_of_a_chain_that_has_worked() {
        let steps = [
            ("absent", Some("stored")),
            ("refuses", Some("stored")),
            ("garbles", Some("stored")),
            ("hangs", Some("stored")),
            ("works", Some("chain")),
            ("refuses", None),
            ("absent", None),
        ];
        let chain = Scripted(Mutex::new(steps.map(|(it, _)| it).to_vec()));
        let fallback = WithFallback::new(chain, keys("stored"));
        for (behaviour, expected) in steps {
            let given = fallback.provide_credentials().await.ok();
            let id = given.as_ref().map(Credentials::access_key_id);
            assert_eq!(id, expected, "{behaviour}");
        }
    }
}
