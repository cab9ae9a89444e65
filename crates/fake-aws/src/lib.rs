//! An AWS endpoint on loopback, for tests and benchmarks: a proxy that supplies what moto lacks.
//!
//! moto makes the resources, evaluates the outputs and answers for every other service. It also
//! finishes each operation at once, never rolls back and refuses next to nothing. So the proxy keeps
//! each stack's status, tags and events itself, and answers CloudFormation's reads from those.
//! What it does follows the API reference; it has not been compared with a live account.
//!
//! Each [`FakeAws`] has an account of its own, so any number can share one moto.
//!
//! ```no_run
//! # async fn example(moto: &str) -> std::io::Result<()> {
//! let aws = windlass_fake_aws::FakeAws::start(moto).await?;
//! aws.hold("queue");
//! // Start the program with `aws.environment()`, and have it create the stack.
//! aws.until(|aws| aws.stack("queue")).await;
//! aws.release("queue");
//! assert_eq!(aws.calls().iter().filter(|call| call.is_write()).count(), 1);
//! # Ok(())
//! # }
//! ```

mod by_hand;
mod call;
mod cloudformation;
mod fault;
mod moto;
mod script;
mod server;
mod stack;
mod state;
mod template;
mod throttle;
mod xml;

use std::{io, net::Ipv4Addr, sync::Arc};

use tokio::{net::TcpListener, task::JoinSet};

pub use self::{
    by_hand::Draft,
    call::Call,
    fault::Fault,
    server::Verdict,
    stack::{Inputs, Stack},
};
use self::{moto::Moto, state::Backend};

/// The region of [`FakeAws::environment`], and of what is done by hand unless another is named.
pub const REGION: &str = "us-east-1";

/// The access key of [`FakeAws::environment`].
pub const ACCESS_KEY: &str = "test";

/// The proxy. It serves until it is dropped.
pub struct FakeAws {
    backend: Arc<Backend>,
    endpoint: String,
    _server: JoinSet<()>,
}

impl FakeAws {
    /// Listens on a free port, in front of the moto at that `http://` address.
    pub async fn start(moto: &str) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let backend = Arc::new(Backend::new(Moto::new(moto)));
        let mut server = JoinSet::new();
        server.spawn(server::serve(listener, backend.clone()));
        Ok(Self {
            backend,
            endpoint,
            _server: server,
        })
    }

    /// The value for `AWS_ENDPOINT_URL`.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// The variables that aim an SDK here, and nowhere else.
    pub fn environment(&self) -> [(&'static str, &str); 5] {
        [
            ("AWS_ENDPOINT_URL", &self.endpoint),
            ("AWS_REGION", REGION),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }

    /// The account of every key that was given no other.
    pub fn account(&self) -> &str {
        &self.backend.account
    }

    /// Every call so far, in the order of arrival. What is done by hand is not among them.
    pub fn calls(&self) -> Vec<Call> {
        self.backend.state().calls.clone()
    }

    /// The calls about the stack of that name, whether they give its name or its ID.
    pub fn calls_about(&self, name: &str) -> Vec<Call> {
        let state = self.backend.state();
        let calls = state.calls.iter().filter(|call| call.stack == name);
        calls.cloned().collect()
    }

    /// Every stack there ever was, in any region and account, oldest first.
    pub fn stacks(&self) -> Vec<Stack> {
        self.backend.state().stacks.clone()
    }

    /// Every stack that ever had that name, oldest first.
    pub fn history(&self, name: &str) -> Vec<Stack> {
        let state = self.backend.state();
        let stacks = state.stacks.iter().filter(|stack| stack.name == name);
        stacks.cloned().collect()
    }

    /// The oldest stack of that name that has not been deleted.
    pub fn stack(&self, name: &str) -> Option<Stack> {
        self.history(name).into_iter().find(Stack::exists)
    }

    /// Asks `find` now and after every change, until it finds something.
    pub async fn until<R>(&self, find: impl Fn(&Self) -> Option<R>) -> R {
        let mut changes = self.backend.changes();
        loop {
            if let Some(found) = find(self) {
                return found;
            }
            self.backend.until_changed(&mut changes).await;
        }
    }
}
