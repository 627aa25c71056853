//! The dashboard's files. They are the same for everyone, and hold no token and no data.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing inline runs, and nothing is loaded from elsewhere or sent there. The terminal emulator writes its own styles.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; font-src 'self'; \
                      img-src 'self' data:; connect-src 'self'; manifest-src 'self'; worker-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Each file's path and content.
pub type Files = &'static [(&'static str, &'static [u8])];

pub(super) fn routes<S: Clone + Send + Sync + 'static>(files: Files) -> Router<S> {
    files
        .iter()
        .fold(Router::new(), |router, &(path, content)| {
            // The names of these hold a hash of their content.
            let caching = if path.starts_with("assets/") {
                "max-age=31536000, immutable"
            } else {
                "no-store"
            };
            let headers = [
                (header::CONTENT_TYPE, media_type(path)),
                (header::CACHE_CONTROL, caching),
                (header::CONTENT_SECURITY_POLICY, POLICY),
                (header::REFERRER_POLICY, "no-referrer"),
            ];
            router.route(
                &format!("/{}", path.trim_end_matches("index.html")),
                get((headers, content)),
            )
        })
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
