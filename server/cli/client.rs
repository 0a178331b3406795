//! Talks to a server.

use std::fs::File;
use std::io::{self, Seek};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::{Response, StatusCode, header};
use ureq::typestate::WithBody;
use ureq::{Agent, Body, RequestBuilder, SendBody};

use super::folder::part_starts;
use super::outcome::{Failure, Outcome, fail, warn};
use super::progress::{Activity, with_progress};
use super::terminal::printable;
use crate::store::{ImportProgress, ImportStage, NamedFile};

/// How long a server may go on answering 503.
const MAX_RETRY_TIME: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    server: String,
    /// What is sent in place of `EMBERVIEW_TOKEN`: the code of a short link.
    code: Option<String>,
}

pub fn query_string(pairs: &[(String, String)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// A profile that the server has stored.
#[derive(Deserialize)]
pub struct Uploaded {
    pub id: String,
    pub url: String,
    #[serde(default)]
    pub format: String,
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub files: Vec<NamedFile>,
}

pub fn agent_for(server: &str, max_redirects: u32) -> Agent {
    let tls = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier);
    #[allow(deprecated, reason = "the other provider needs more than a C compiler to build on some systems")]
    let tls = tls.unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider())).build();
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(20)))
        .tls_config(tls);
    let is_loopback = |host: &str| host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let is_local = (server.parse::<ureq::http::Uri>())
        .is_ok_and(|uri| uri.host().is_some_and(|host| host == "localhost" || is_loopback(host)));
    let config = if is_local { config.proxy(None) } else { config };
    config.max_redirects(max_redirects).build().into()
}

impl Client {
    pub fn new(server: &str) -> Self {
        let server = if server.contains("://") { server.into() } else { format!("http://{server}") };
        Self { agent: agent_for(&server, 0), server: server.trim_end_matches('/').into(), code: None }
    }

    pub fn of_short_link(server: &str, code: &str) -> Self {
        Self { code: Some(code.into()), ..Self::new(server) }
    }

    /// The profile's id and the view of this client's short link. `None` if the server is not emberview.
    pub fn read_link(&self) -> Outcome<Option<(String, String)>> {
        let reply =
            self.agent.get(format!("{}/api/v1/links/{}", self.server, self.code.as_deref().unwrap_or_default())).call();
        let body = reply
            .map_err(|error| fail(format_args!("{} cannot be reached: {error}", self.server)))?
            .into_body()
            .read_to_vec();
        let link: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        match (
            link["error"]["code"].as_str().and(link["error"]["message"].as_str()),
            link["profile"].as_str().zip(link["view"].as_str()),
        ) {
            (Some(refusal), _) => Err(fail(refusal)),
            (None, found) => Ok(found.map(|(id, view)| (id.into(), view.into()))),
        }
    }

    fn with_token<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match self.code.clone().or_else(|| std::env::var("EMBERVIEW_TOKEN").ok()) {
            Some(token) if !token.trim().is_empty() => {
                request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()))
            }
            _ => request,
        }
    }

    pub fn is_up(&self) -> bool {
        let request = self
            .agent
            .get(format!("{}/healthz", self.server))
            .config()
            .timeout_global(Some(Duration::from_secs(2)))
            .build();
        request.call().is_ok_and(|reply| reply.status().is_success())
    }

    pub fn get(&self, path: &str) -> Outcome<Value> {
        self.send_for_json(|| self.with_token(self.agent.get(format!("{}/api/v1{path}", self.server))).call())
    }

    /// The body of a reply that is a file.
    pub fn download(&self, path: &str) -> Outcome<impl io::Read + use<>> {
        Ok(self
            .send_with_retries(|| self.with_token(self.agent.get(format!("{}/api/v1{path}", self.server))).call())?
            .into_reader())
    }

    /// The warnings from the import of a stored profile.
    pub fn warnings_of(&self, id: &str) -> Outcome<Vec<String>> {
        serde_json::from_value(self.get(&format!("/profiles/{id}"))?["warnings"].take())
            .map_err(|_| self.not_emberview_failure())
    }

    /// Gives a short link to a view.
    pub fn share(&self, profile: &str, view: &str, lifetime: Duration) -> Outcome<String> {
        let body = json!({"profile": profile, "view": view, "expires_in": lifetime.as_secs()}).to_string();
        self.url_in(
            &self.send_for_json(|| {
                self.with_token(self.agent.post(format!("{}/api/v1/links", self.server))).send(&body)
            })?,
        )
    }

    /// `label` is what the progress bar calls the file.
    pub fn upload(&self, file: File, label: &str, query: &[(String, String)]) -> Outcome<Uploaded> {
        // The last `detail` counts, and only a verbose reply lists the source files.
        let url = format!("{}/api/v1/profiles?{}&detail=verbose", self.server, query_string(query));
        let reply = self.send_file(file, label, || self.agent.post(&url))?;
        serde_json::from_value(reply).map_err(|_| self.not_emberview_failure())
    }

    pub fn attach_source(&self, id: &str, path: &str, file: File, is_newer: bool) -> Outcome<()> {
        let query = query_string(&[("path".into(), path.into()), ("newer".into(), is_newer.to_string())]);
        let url = format!("{}/api/v1/profiles/{id}/sources?{query}", self.server);
        self.send_file(file, path, || self.agent.put(&url)).map(drop)
    }

    pub fn attach_text(&self, id: &str, path: &str, text: &[u8]) -> Outcome<()> {
        let mut file = tempfile::tempfile()?;
        std::io::Write::write_all(&mut file, text)?;
        self.attach_source(id, path, file, false)
    }

    pub fn upload_symbols(&self, file: File, name: &str) -> Outcome<Value> {
        let url = format!("{}/api/v1/symbols?{}", self.server, query_string(&[("name".into(), name.into())]));
        self.send_file(file, name, || self.agent.post(&url))
    }

    pub fn delete_symbols(&self, build_id: &str) -> Outcome<()> {
        let build_id = percent_encoding::utf8_percent_encode(build_id, percent_encoding::NON_ALPHANUMERIC);
        let url = format!("{}/api/v1/symbols/{build_id}", self.server);
        self.send_with_retries(|| self.with_token(self.agent.delete(&url)).call()).map(drop)
    }

    fn send_file(&self, file: File, label: &str, request: impl Fn() -> RequestBuilder<WithBody>) -> Outcome<Value> {
        let (size, upload_id) = (file.metadata()?.len(), format!("{:032x}", rand::random::<u128>()));
        let observe = || match (&file).stream_position().unwrap_or(0) {
            sent if sent < size => Activity::Sending(sent),
            _ => self.import_activity(&upload_id, size).unwrap_or(Activity::Building),
        };
        let attempt = || {
            (&file).rewind()?;
            let request = request().header(header::CONTENT_LENGTH, size).header(header::EXPECT, "100-continue");
            self.with_token(request.header("upload-id", &upload_id))
                .content_type("application/octet-stream")
                .send(SendBody::from_reader(&mut &file))
        };
        with_progress(label, size, &part_starts(&file)?, observe, || self.send_for_json(attempt))
    }

    /// What the server does with a file that it has been sent, if it tells.
    fn import_activity(&self, upload_id: &str, size: u64) -> Option<Activity> {
        let request = self.with_token(self.agent.get(format!("{}/api/v1/uploads/{upload_id}", self.server)));
        let reply = request.config().timeout_global(Some(Duration::from_secs(1))).build().call().ok()?;
        let progress: ImportProgress = serde_json::from_reader(reply.into_body().into_reader()).ok()?;
        Some(match progress.stage {
            ImportStage::Receiving => Activity::Sending(progress.received),
            ImportStage::Waiting => Activity::Waiting,
            ImportStage::Reading => Activity::reading(progress.read, size),
            ImportStage::Building | ImportStage::Ended => Activity::Building,
        })
    }

    fn url_in(&self, reply: &Value) -> Outcome<String> {
        reply["url"].as_str().map(printable).ok_or_else(|| self.not_emberview_failure())
    }

    fn not_emberview_failure(&self) -> Failure {
        fail(format_args!("{} answered, but not as emberview does; check the address", self.server))
    }

    fn send_for_json(&self, attempt: impl FnMut() -> Result<Response<Body>, ureq::Error>) -> Outcome<Value> {
        serde_json::from_reader(io::BufReader::new(self.send_with_retries(attempt)?.into_reader()))
            .map_err(|_| self.not_emberview_failure())
    }

    /// The body of a successful reply. After a 503 it tries again.
    fn send_with_retries(&self, mut attempt: impl FnMut() -> Result<Response<Body>, ureq::Error>) -> Outcome<Body> {
        let (server, started) = (&self.server, Instant::now());
        let unreachable = |error| {
            fail(format_args!(
                "{server} cannot be reached: {error}. Start `emberview serve`, or name a server with --server"
            ))
        };
        loop {
            let (head, body) = attempt().map_err(unreachable)?.into_parts();
            if head.status.is_success() {
                return Ok(body);
            }
            let json = serde_json::from_reader::<_, Value>(io::BufReader::new(body.into_reader())).ok();
            let reason = json.as_ref().and_then(|json| json["error"]["message"].as_str().map(String::from));
            let reason = reason.unwrap_or_else(|| {
                format!("{server} answered {}, and not as emberview does; check the address", head.status)
            });
            let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let wait = Duration::from_secs(seconds.unwrap_or(2).max(1));
            if head.status != StatusCode::SERVICE_UNAVAILABLE || wait > MAX_RETRY_TIME.saturating_sub(started.elapsed())
            {
                return Err(fail(reason));
            }
            warn(format_args!("{reason} (trying again in {wait:?})"));
            std::thread::sleep(wait);
        }
    }
}
