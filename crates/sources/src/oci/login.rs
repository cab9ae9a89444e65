//! Turns a registry's challenge and a credential into an `Authorization` header.

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{StatusCode, Url, header::HeaderValue};
use serde::Deserialize;

use super::{
    challenge::Challenge,
    docker::Credential,
    http::{self, Http, Request},
};
use crate::Error;

/// The reply of a token service.
#[derive(Deserialize)]
struct TokenResponse {
    token: Option<String>,
    access_token: Option<String>,
}

pub fn is_refusal(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

/// The `Authorization` to try, unless the credential is refused or does not fit.
pub fn answer(
    http: &Http,
    challenge: &Challenge,
    repository: &str,
    credential: Option<&Credential>,
) -> Result<Option<HeaderValue>, Error> {
    match (challenge, credential) {
        (_, Some(Credential::Bearer(token))) => Ok(header("Bearer", token)),
        (Challenge::Basic, _) => Ok(basic(credential)),
        (Challenge::Bearer { realm, service }, _) => {
            // The scope that the challenge suggests is ignored, because we only need to pull.
            let scope = format!("repository:{repository}:pull");
            let mut fields = vec![("scope", scope.as_str())];
            fields.extend(service.as_deref().map(|it| ("service", it)));
            exchange(http, realm.clone(), &fields, credential)
        }
    }
}

fn exchange(
    http: &Http,
    mut url: Url,
    fields: &[(&str, &str)],
    credential: Option<&Credential>,
) -> Result<Option<HeaderValue>, Error> {
    let form = if let Some(Credential::Identity(token)) = credential {
        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", token),
            ("client_id", "windlass"),
        ];
        let mut form = form_urlencoded::Serializer::new(String::new());
        Some(form.extend_pairs(fields).extend_pairs(grant).finish())
    } else {
        url.query_pairs_mut().extend_pairs(fields);
        None
    };
    let reply = http.send(&Request {
        url: &url,
        accept: "application/json",
        authorization: basic(credential).as_ref(),
        form: form.as_deref(),
    })?;
    match reply.status() {
        StatusCode::OK => {
            let grant: TokenResponse = http::json(&http.body(reply)?, "token service's reply")?;
            let token = grant.token.filter(|it| !it.is_empty());
            let token = token.or(grant.access_token);
            Ok(token.and_then(|it| header("Bearer", &it)))
        }
        // OAuth refuses a stale token with a 400.
        status if is_refusal(status) || status == StatusCode::BAD_REQUEST => Ok(None),
        status => Err(Error::unavailable(format!(
            "the token service answered {status}"
        ))),
    }
}

fn basic(credential: Option<&Credential>) -> Option<HeaderValue> {
    match credential? {
        Credential::Password { user, password } => {
            header("Basic", &STANDARD.encode(format!("{user}:{password}")))
        }
        _ => None,
    }
}

fn header(scheme: &str, secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {secret}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
