//! Has the credential chain call through semroute's HTTP client. The SDK's own would compile a second TLS library in C.

use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use aws_smithy_types::body::SdkBody;

use crate::{
    config::Tls,
    http_client::{http_client, read_body},
};

const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug)]
struct Connector {
    client: reqwest::Client,
    /// The chain asks for a short one, so that a machine with no instance metadata is not waited for.
    timeout: Option<std::time::Duration>,
}

pub fn client() -> anyhow::Result<SharedHttpClient> {
    let client = http_client(&Tls::default(), &Default::default(), &Default::default())?.build()?;
    Ok(http_client_fn(move |settings, _| {
        let timeout = settings.read_timeout().map(|read| read + settings.connect_timeout().unwrap_or_default());
        SharedHttpConnector::new(Connector { client: client.clone(), timeout })
    }))
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let (client, timeout) = (self.client.clone(), self.timeout);
        HttpConnectorFuture::new(async move {
            let exchange = async {
                let request = request.try_into_http1x()?.map(|body| body.bytes().unwrap_or_default().to_vec());
                let mut request = reqwest::Request::try_from(request)?;
                *request.timeout_mut() = timeout;
                let response = client.execute(request).await?;
                let (status, headers) = (response.status(), response.headers().clone());
                let mut answer =
                    HttpResponse::new(status.into(), SdkBody::from(read_body(response, MAX_ANSWER_BYTES).await?));
                *answer.headers_mut() = headers.try_into()?;
                anyhow::Ok(answer)
            };
            exchange.await.map_err(|error| ConnectorError::io(error.into()))
        })
    }
}
