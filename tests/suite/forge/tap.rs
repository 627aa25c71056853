//! A proxy on loopback, which lets a test come between two programs.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::fixture::Api;

#[derive(Default)]
pub struct State {
    pub target: String,
    /// Every request is answered 503.
    pub is_down: bool,
    /// Each write is carried out, and its answer never comes.
    pub swallows_answers: bool,
    pub swallowed: Vec<String>,
    /// The next request to make an issue is kept back until this is dropped, as if it were slow on its way.
    pub delay: Option<tokio::sync::oneshot::Receiver<()>>,
    /// Each request is answered 200, and kept here in place of being passed on.
    pub held: Option<Vec<(Parts, Bytes)>>,
    pub requests: usize,
}

#[derive(Clone)]
pub struct Tap {
    pub url: String,
    state: Arc<Mutex<State>>,
    http: reqwest::Client,
}

impl Tap {
    pub async fn to(target: &str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = Arc::new(Mutex::new(State {
            target: target.into(),
            ..State::default()
        }));
        let tap = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state,
            http: Api::new("", "").http,
        };
        let own = tap.clone();
        let router =
            axum::Router::new().fallback(async move |request: Request| own.answer(request).await);
        tokio::spawn(axum::serve(listener, router).into_future());
        tap
    }

    pub fn with<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        look(&mut self.state.lock().unwrap())
    }

    pub async fn pass(&self, head: &Parts, body: Bytes) -> reqwest::Result<reqwest::Response> {
        let mut headers = head.headers.clone();
        headers.remove(header::HOST);
        headers.remove(header::TRANSFER_ENCODING);
        let url = format!("{}{}", self.with(|it| it.target.clone()), head.uri);
        self.http
            .request(head.method.clone(), url)
            .headers(headers)
            .body(body)
            .send()
            .await
    }

    async fn answer(&self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        if head.method == "POST"
            && head.uri.path().ends_with("/issues")
            && let Some(delay) = self.with(|it| it.delay.take())
        {
            let _ = delay.await;
        }
        let early = self.with(|it| {
            it.requests += 1;
            let held = it
                .held
                .as_mut()
                .map(|held| held.push((head.clone(), body.clone())));
            held.map(|()| StatusCode::OK)
                .or(it.is_down.then_some(StatusCode::SERVICE_UNAVAILABLE))
        });
        if let Some(status) = early {
            return status.into_response();
        }
        let Ok(answer) = self.pass(&head, body).await else {
            return StatusCode::BAD_GATEWAY.into_response();
        };
        let status = answer.status();
        let mut headers = answer.headers().clone();
        headers.remove(header::TRANSFER_ENCODING);
        let body = answer.bytes().await.unwrap_or_default();
        if head.method != "GET" && self.with(|it| it.swallows_answers) {
            self.with(|it| {
                it.swallowed
                    .push(format!("{} {}", head.method, head.uri.path()))
            });
            std::future::pending::<()>().await;
        }
        (status, headers, body).into_response()
    }
}
