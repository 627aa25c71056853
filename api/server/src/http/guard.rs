//! Checks Host and Origin in front of every route, and gives the origins that pass their CORS answers.

use std::borrow::Cow;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flightdeck_domain::{Code, Problem};

use super::refusal::Refusal;
use super::site::Sites;

pub(super) async fn admit(
    State(sites): State<Arc<Sites>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    check(&sites, request.headers())?;
    let origin = request.headers().get(header::ORIGIN).cloned();
    let is_preflight = request.method() == Method::OPTIONS
        && request
            .headers()
            .contains_key(header::ACCESS_CONTROL_REQUEST_METHOD);
    let mut response = if is_preflight {
        preflight(request.headers())
    } else {
        next.run(request).await
    };
    response
        .headers_mut()
        .append(header::VARY, HeaderValue::from_static("origin"));
    if let Some(origin) = origin {
        response
            .headers_mut()
            .insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    }
    Ok(response)
}

fn check(sites: &Sites, headers: &HeaderMap) -> Result<(), Refusal> {
    let hosts = values(headers, header::HOST);
    let host = match &hosts[..] {
        [host] if sites.admits_host(host) => host,
        _ => {
            return Err(forbidden(format!(
                "this server does not answer to the Host `{}`",
                hosts.join(", ")
            )));
        }
    };
    match values(headers, header::ORIGIN)
        .iter()
        .find(|origin| !sites.admits_origin(origin, host))
    {
        Some(origin) => Err(forbidden(format!(
            "pages from the Origin `{origin}` may not call this server"
        ))),
        None => Ok(()),
    }
}

fn values(headers: &HeaderMap, name: HeaderName) -> Vec<Cow<'_, str>> {
    headers
        .get_all(name)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .collect()
}

fn forbidden(cause: String) -> Refusal {
    let hint = "if that is your proxy or your site, add it to the `allowed_hosts` setting and restart the server.";
    Refusal::new(
        StatusCode::FORBIDDEN,
        Problem::new(Code::Forbidden, cause, hint),
    )
}

fn preflight(asked: &HeaderMap) -> Response {
    let terms = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    let mut response = (StatusCode::NO_CONTENT, terms).into_response();
    // Clients add headers of their own, and a wildcard would not cover Authorization.
    if let Some(names) = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response
            .headers_mut()
            .insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    response
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn passes(headers: &[(&'static str, &[u8])]) -> bool {
        let headers = headers
            .iter()
            .map(|&(name, value)| (HeaderName::from_static(name), value.try_into().unwrap()));
        check(
            &Sites::new(Ipv4Addr::LOCALHOST.into(), &[]).unwrap(),
            &headers.collect(),
        )
        .is_ok()
    }

    #[test]
    fn a_request_has_exactly_one_host() {
        assert!(passes(&[("host", b"localhost")]));
        assert!(!passes(&[]));
        assert!(!passes(&[("host", b"localhost"), ("host", b"evil.test")]));
    }

    #[test]
    fn an_origin_cannot_hide_behind_another_or_behind_bytes_that_are_not_text() {
        let host = ("host", &b"localhost"[..]);
        let own = ("origin", &b"http://localhost"[..]);
        assert!(passes(&[host, own]));
        assert!(!passes(&[host, own, ("origin", b"http://evil.test")]));
        assert!(!passes(&[host, ("origin", b"http://\xff.test")]));
    }
}
