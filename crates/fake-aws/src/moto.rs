//! The proxy's client of moto.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};

use crate::{Fault, Inputs, stack::Location, xml::Xml};

/// moto takes no locks, and loads a service when it is first asked for.
static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// An HTTP client of the moto server.
pub struct Moto {
    endpoint: String,
    client: Client<HttpConnector, Full<Bytes>>,
}

/// The outputs and resources that moto made from a template.
#[derive(Clone, Debug, Default)]
pub struct Provisioned {
    /// Key, value and export name, which may be empty.
    pub outputs: Vec<[String; 3]>,
    pub physical_ids: BTreeMap<String, String>,
}

impl Moto {
    pub fn new(endpoint: &str) -> Self {
        let mut client = Client::builder(TokioExecutor::new());
        Self {
            endpoint: endpoint.trim_end_matches('/').into(),
            client: client.pool_max_idle_per_host(0).build_http(),
        }
    }

    pub async fn forward(
        &self,
        account: &str,
        mut request: Request<Bytes>,
    ) -> Result<Response<Bytes>, Fault> {
        let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
        let uri = format!("{}{path}", self.endpoint);
        *request.uri_mut() = uri.parse().map_err(Fault::internal)?;
        let account = account.parse().map_err(Fault::internal)?;
        request.headers_mut().insert("x-moto-account-id", account);
        request.headers_mut().remove(header::HOST);
        let _turn = ONE_AT_A_TIME.lock().await;
        let reply = self.client.request(request.map(Full::new)).await;
        let (head, body) = reply.map_err(Fault::internal)?.into_parts();
        let body = body.collect().await.map_err(Fault::internal)?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }

    /// A request to S3, with the bucket in the path.
    pub async fn s3(
        &self,
        location: &Location,
        method: Method,
        path: &str,
        body: &str,
    ) -> Result<String, Fault> {
        let request = signed(location, "s3").method(method).uri(path);
        self.send(location, request, body.into()).await
    }

    /// `CreateStack` or `UpdateStack`. Tags, role and topics stay with the proxy.
    pub async fn deploy(
        &self,
        location: &Location,
        action: &str,
        stack: &str,
        inputs: &Inputs,
    ) -> Result<Xml, Fault> {
        let mut fields = vec![("TemplateBody".into(), inputs.template.as_str())];
        for ((key, value), index) in inputs.parameters.iter().zip(1..) {
            fields.push((format!("Parameters.member.{index}.ParameterKey"), key));
            fields.push((format!("Parameters.member.{index}.ParameterValue"), value));
        }
        self.ask(location, action, stack, &fields).await
    }

    pub async fn provisioned(&self, location: &Location, id: &str) -> Result<Provisioned, Fault> {
        let described = self.ask(location, "DescribeStacks", id, &[]).await?;
        let listed = self.ask(location, "ListStackResources", id, &[]).await?;
        let fields = ["LogicalResourceId", "PhysicalResourceId"];
        let resources = listed.rows("StackResourceSummaries", fields);
        Ok(Provisioned {
            outputs: described.rows("Outputs", ["OutputKey", "OutputValue", "ExportName"]),
            physical_ids: resources.into_iter().map(Into::into).collect(),
        })
    }

    pub async fn ask(
        &self,
        location: &Location,
        action: &str,
        stack: &str,
        fields: &[(String, &str)],
    ) -> Result<Xml, Fault> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("StackName", stack)])
            .append_pair("Version", "2010-05-15")
            .extend_pairs(fields)
            .finish();
        let request = signed(location, "cloudformation").method(Method::POST);
        let request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        self.send(location, request, form).await.map(Xml)
    }

    async fn send(
        &self,
        location: &Location,
        request: http::request::Builder,
        body: String,
    ) -> Result<String, Fault> {
        let request = request.body(body.into()).map_err(Fault::internal)?;
        let reply = self.forward(&location.account, request).await?;
        let text = String::from_utf8_lossy(reply.body()).into_owned();
        if reply.status().is_success() {
            return Ok(text);
        }
        let error = Xml(text);
        Err(Fault {
            status: reply.status().as_u16(),
            code: error.find("Code").unwrap_or("InternalFailure".into()),
            message: error.find("Message").unwrap_or(error.0),
        })
    }
}

/// moto checks no signature, but reads the service and the region from it.
fn signed(location: &Location, service: &str) -> http::request::Builder {
    let scope = format!("proxy/20100515/{}/{service}/aws4_request", location.region);
    let signature = format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0");
    Request::builder().header(header::AUTHORIZATION, signature)
}
