//! The endpoints behind `--status-addr`.
//!
//! Neither probe looks at whether GC or the checkpoint moves. Restarting the daemon does not lift
//! a hold, and a standby is doing its job by waiting. Those are matters for alerts.

use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::metrics::Metrics;

/// Reads `HOST:PORT`. As in Go's tools, `:PORT` means every interface.
pub fn address(text: &str) -> Result<String, String> {
    let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
    match text.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() && !host.contains('/') => {
            Ok(format!("{}:{port}", if host.is_empty() { "0.0.0.0" } else { host }))
        }
        _ => Err("expected HOST:PORT, such as 127.0.0.1:9479".to_owned()),
    }
}

/// Serves the endpoints until the returned handle is dropped.
pub async fn serve(address: &str, metrics: Arc<Metrics>) -> anyhow::Result<AbortOnDropHandle<()>> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on --status-addr {address}"))?;
    tracing::info!("serving /metrics, /healthz and /readyz on http://{}", listener.local_addr()?);
    let routes = Router::new()
        .route("/metrics", get(render))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(metrics);
    Ok(AbortOnDropHandle::new(tokio::spawn(async {
        if let Err(error) = axum::serve(listener, routes).await {
            tracing::error!("the status endpoints have stopped: {error}");
        }
    })))
}

async fn render(State(metrics): State<Arc<Metrics>>) -> Response {
    match metrics.render().await {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
    }
}

async fn readiness(State(metrics): State<Arc<Metrics>>) -> (StatusCode, String) {
    match &metrics.cluster.read().await.state {
        Ok(_) => (StatusCode::OK, "ok\n".to_owned()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}\n")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_port() {
        assert_eq!(address(" http://localhost:9479/").unwrap(), "localhost:9479");
        assert_eq!(address("[::1]:0").unwrap(), "[::1]:0");
        assert_eq!(address(":9479").unwrap(), "0.0.0.0:9479");
        for bad in ["9479", "localhost", "localhost:99999", "https://localhost:9479"] {
            assert!(address(bad).is_err(), "{bad}");
        }
    }
}
