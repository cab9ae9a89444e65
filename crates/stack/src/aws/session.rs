//! AWS credentials, regions and SDK clients, and the function that every call goes through.

use std::{collections::HashMap, error::Error, sync::Arc, time::Duration};

use aws_config::{
    BehaviorVersion, ConfigLoader, Region, default_provider::credentials::DefaultCredentialsChain,
    identity::IdentityCache, provider_config::ProviderConfig, retry::RetryConfig,
    sts::AssumeRoleProvider, timeout::TimeoutConfig,
};
use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use aws_sdk_cloudformation::{
    Client,
    config::SharedHttpClient,
    error::{ProvideErrorMetadata, SdkError},
};
use aws_smithy_http_client::{
    Builder, Connector,
    proxy::ProxyConfig,
    tls::{Provider, rustls_provider::CryptoMode},
};
use tokio::{sync::Mutex, time::Instant};
use windlass_engine::cluster::Fence;

use super::{
    credentials::WithFallback,
    error::{AwsError, ErrorKind},
    limiter::{Limiter, Priority},
};
use crate::Settings;

const CALL_WITHIN: Duration = Duration::from_secs(20);
const THROTTLED_TRIES: u32 = 6;
/// How long an answer about the environment, or the lack of one, is kept.
const REMEMBERED: Duration = Duration::from_secs(60);

/// An AWS access key from a Secret. It has no `Debug`, so that no log can show it.
#[derive(Clone, PartialEq)]
pub(crate) struct AccessKey {
    pub id: String,
    pub secret: String,
}

/// The source of [`Session`]s. It looks for no region or credentials until a Stack needs them.
pub(crate) struct Aws {
    http: SharedHttpClient,
    role: Option<String>,
    limiter: Arc<Limiter>,
    fence: Fence,
    own_region: Mutex<Option<(Option<String>, Instant)>>,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
}

/// The SDK's clients for one region and one set of credentials.
pub(crate) struct Session {
    pub region: String,
    pub(super) client: Client,
    sts: aws_sdk_sts::Client,
    keys: Option<AccessKey>,
    limiter: Arc<Limiter>,
    fence: Fence,
    /// The last answer, and when it was asked for.
    account: Mutex<Option<(Result<String, AwsError>, Instant)>>,
}

/// The SDK's own default would honour `HTTPS_PROXY` too, but needs a second TLS library.
fn http_client() -> SharedHttpClient {
    Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder().proxy_config(ProxyConfig::from_env());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|it| it.sleep_impl()));
        connector
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .build()
    })
}

impl Aws {
    pub fn new(settings: &Settings, fence: &Fence) -> Self {
        Self {
            http: http_client(),
            role: settings.assume_role.clone(),
            limiter: Arc::new(Limiter::new(settings.rate_limit)),
            fence: fence.clone(),
            own_region: Mutex::default(),
            sessions: Mutex::default(),
        }
    }

    fn defaults(&self) -> ConfigLoader {
        aws_config::defaults(BehaviorVersion::latest()).http_client(self.http.clone())
    }

    /// The region that the SDK's chain finds.
    pub async fn own_region(&self) -> Option<String> {
        let mut known = self.own_region.lock().await;
        known.take_if(|(region, since)| region.is_none() && since.elapsed() > REMEMBERED);
        if known.is_none() {
            let config = self.defaults().no_credentials().load().await;
            let region = config.region().map(ToString::to_string);
            *known = Some((region.filter(|it| !it.is_empty()), Instant::now()));
        }
        known.as_ref().and_then(|(region, _)| region.clone())
    }

    /// `keys` are used if the SDK's chain gives none. Other keys give a new session.
    pub async fn session(&self, region: &str, keys: Option<AccessKey>) -> Arc<Session> {
        let mut sessions = self.sessions.lock().await;
        if let Some(session) = sessions.get(region).filter(|it| it.keys == keys) {
            return session.clone();
        }
        let credentials = self.credentials(region, keys.as_ref()).await;
        let config = self.loader(region, credentials).load().await;
        let session = Arc::new(Session {
            region: region.to_owned(),
            client: Client::new(&config),
            sts: aws_sdk_sts::Client::new(&config),
            keys,
            limiter: self.limiter.clone(),
            fence: self.fence.clone(),
            account: Mutex::default(),
        });
        sessions.insert(region.to_owned(), session.clone());
        session
    }

    async fn credentials(
        &self,
        region: &str,
        keys: Option<&AccessKey>,
    ) -> SharedCredentialsProvider {
        let default = DefaultCredentialsChain::builder()
            .configure(ProviderConfig::without_region().with_http_client(self.http.clone()))
            .region(Region::new(region.to_owned()));
        let chain = default.build().await;
        let own = match keys {
            Some(keys) => {
                let stored = Credentials::new(&keys.id, &keys.secret, None, None, "Secret");
                SharedCredentialsProvider::new(WithFallback::new(chain, stored))
            }
            None => SharedCredentialsProvider::new(chain),
        };
        let Some(role) = &self.role else {
            return own;
        };
        let config = self.loader(region, own).load().await;
        let assumed = AssumeRoleProvider::builder(role)
            .session_name("windlass")
            .configure(&config);
        SharedCredentialsProvider::new(assumed.build().await)
    }

    /// The SDK retries nothing: a retry must pass the limiter and the fence.
    fn loader(&self, region: &str, credentials: SharedCredentialsProvider) -> ConfigLoader {
        let timeouts = TimeoutConfig::builder().operation_timeout(CALL_WITHIN);
        self.defaults()
            .region(Region::new(region.to_owned()))
            .credentials_provider(credentials)
            .identity_cache(IdentityCache::lazy().load_timeout(CALL_WITHIN).build())
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts.build())
    }
}

impl Session {
    /// Makes one call within the rate limit, and again while it is throttled.
    pub(super) async fn call<T, E, F>(
        &self,
        priority: Priority,
        send: impl Fn() -> F,
    ) -> Result<T, AwsError>
    where
        E: ProvideErrorMetadata + Error + 'static,
        F: Future<Output = Result<T, SdkError<E>>>,
    {
        let mut tries = 1;
        loop {
            self.limiter.acquire(priority).await;
            if priority == Priority::Write && !self.fence.is_open() {
                let message = windlass_engine::Error::Fenced.to_string();
                return Err(AwsError::new(ErrorKind::Outage, message));
            }
            // The SDK's futures are large, and every Stack's task would carry room for them.
            let answer = Box::pin(send()).await.map_err(|error| AwsError::of(&error));
            let is_throttled = answer
                .as_ref()
                .is_err_and(|it| it.kind == ErrorKind::Throttled);
            self.limiter.answered(is_throttled);
            if !is_throttled || tries == THROTTLED_TRIES {
                return answer;
            }
            tries += 1;
        }
    }

    /// The account of the credentials, as of `since` or else of the last minute.
    pub async fn account(&self, since: Option<Instant>) -> Result<String, AwsError> {
        let called = Instant::now();
        // Those who queued behind a failure share it; those who come later ask again.
        self.identify(|is_known, asked| match (is_known, since) {
            (false, _) => asked >= called,
            (true, Some(since)) => asked >= since,
            (true, None) => asked.elapsed() < REMEMBERED,
        })
        .await
    }

    /// The empty string if STS cannot be asked, which must not hold up a create.
    pub async fn account_if_known(&self) -> String {
        let account = self.identify(|_, asked| asked.elapsed() < REMEMBERED).await;
        account.unwrap_or_default()
    }

    async fn identify(&self, serves: impl Fn(bool, Instant) -> bool) -> Result<String, AwsError> {
        let mut known = self.account.lock().await;
        if let Some((account, asked)) = &*known
            && serves(account.is_ok(), *asked)
        {
            return account.clone();
        }
        let asked = Instant::now();
        let send = || self.sts.get_caller_identity().send();
        let identity = self.call(Priority::Urgent, send).await;
        let nameless = || AwsError::new(ErrorKind::Outage, "STS named no account");
        let account = identity.and_then(|it| it.account.ok_or_else(nameless));
        known.insert((account, asked)).0.clone()
    }
}
