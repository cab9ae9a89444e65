//! Sends requests to one repository, and logs in when the registry asks for that.

use std::path::Path;

use reqwest::{
    Response, StatusCode, Url,
    header::{HeaderValue, WWW_AUTHENTICATE},
};
use windlass_external::http::is_loopback;

use super::{
    challenge::Challenge,
    docker, docker_hub,
    http::{Http, Request},
    login, retry,
};
use crate::{Error, OciRepository, job::Job};

/// A client for one repository of a registry.
pub struct Registry<'a> {
    http: Http<'a>,
    repository: &'a OciRepository,
    /// The repository's name, as the registry knows it.
    name: String,
    docker_config: Option<&'a Path>,
    job: &'a Job<'a>,
    base: Url,
    /// The HTTPS URL of a loopback registry, kept until the first reply shows whether plain HTTP works.
    secure: Option<Url>,
    authorization: Option<HeaderValue>,
}

impl<'a> Registry<'a> {
    pub fn new(
        repository: &'a OciRepository,
        docker_config: Option<&'a Path>,
        job: &'a Job<'a>,
    ) -> Result<Self, Error> {
        let (host, name) = docker_hub::locate(repository.registry(), repository.name());
        let base =
            |scheme| Url::parse(&format!("{scheme}://{host}/v2/{name}/")).map_err(bad_address);
        let secure = base("https")?;
        let is_local = is_loopback(&secure);
        let base = base(if is_local { "http" } else { "https" })?;
        Ok(Self {
            http: Http::new(is_local, job)?,
            repository,
            name,
            docker_config,
            job,
            base,
            secure: is_local.then_some(secure),
            authorization: None,
        })
    }

    /// Passes a successful reply to `consume`, and asks again if the connection breaks in the middle of its body.
    pub fn read<T>(
        &mut self,
        path: &str,
        accept: &str,
        what: &str,
        consume: impl Fn(&Http, Response) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut retries = 0;
        loop {
            let reply = self.get(path, accept, what)?;
            match (consume(&self.http, reply), retry::pause(retries, None)) {
                (Err(Error::Unavailable { .. }), Some(pause)) => self.job.sleep(pause)?,
                (outcome, _) => return outcome,
            }
            retries += 1;
        }
    }

    /// Returns a successful reply. Of a failed one only the status is shown, because its body may echo a token.
    fn get(&mut self, path: &str, accept: &str, what: &str) -> Result<Response, Error> {
        let mut reply = self.send(path, accept);
        if let Some(secure) = self.secure.take() {
            let wants_tls = match &reply {
                Ok(reply) => reply.status() == StatusCode::BAD_REQUEST,
                Err(error) => matches!(error, Error::Unavailable { .. }),
            };
            if wants_tls {
                self.base = secure;
                reply = self.send(path, accept);
            }
        }
        let mut reply = reply?;
        if let Some(challenge) = self.challenge(&reply) {
            reply = self.log_in(&challenge, path, accept)?;
        }
        let status = reply.status();
        let answered = format!("the server answered {status} when asked for the {what}");
        match status {
            StatusCode::OK => Ok(reply),
            StatusCode::NOT_FOUND => Err(Error::NotFound(what.to_owned())),
            status if login::is_refusal(status) => Err(Error::Denied(answered)),
            _ => Err(Error::unavailable(answered)),
        }
    }

    fn send(&self, path: &str, accept: &str) -> Result<Response, Error> {
        let url = &self.base.join(path).map_err(bad_address)?;
        let authorization = self.authorization.as_ref().filter(|_| self.owns(url));
        self.http.send(&Request {
            url,
            accept,
            authorization,
            form: None,
        })
    }

    fn owns(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    /// The challenge of a 401. One from a redirect's target is ignored: only the registry may say where its
    /// credentials go.
    fn challenge(&self, reply: &Response) -> Option<Challenge> {
        if reply.status() != StatusCode::UNAUTHORIZED || !self.owns(reply.url()) {
            return None;
        }
        let headers = reply.headers().get_all(WWW_AUTHENTICATE).iter();
        let headers: Vec<_> = headers.filter_map(|it| it.to_str().ok()).collect();
        Challenge::parse(&headers.join(","))
    }

    /// Tries Docker's credentials and then none, for an expired login must not hide what is public.
    fn log_in(
        &mut self,
        challenge: &Challenge,
        path: &str,
        accept: &str,
    ) -> Result<Response, Error> {
        let host = self.repository.registry();
        let (stored, why) = match docker::credential(self.docker_config, host, self.job) {
            Ok(None) => (None, format!("Docker has no credentials for {host}")),
            Ok(stored) => (stored, format!("{host} refuses Docker's credentials")),
            Err(error) => (None, error.to_string()),
        };
        for credential in stored.iter().map(Some).chain([None]) {
            self.authorization = login::answer(&self.http, challenge, &self.name, credential)?;
            if self.authorization.is_some() {
                let reply = self.send(path, accept)?;
                if !login::is_refusal(reply.status()) {
                    return Ok(reply);
                }
            }
        }
        Err(Error::Denied(format!(
            "{why}; check the repository's name, or run `docker login {host}`"
        )))
    }
}

fn bad_address(error: impl std::fmt::Display) -> Error {
    Error::Malformed(format!("the registry's address is not valid: {error}"))
}
