//! Accepts connections until told to stop, then lets the requests in flight finish.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::app::App;
use super::options::Options;
use super::router;
use crate::store::Store;

/// As long as the default `--import-timeout`.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(600);

pub async fn serve(listener: TcpListener, store: Arc<Store>, options: Options, stop: impl Future<Output = ()>) {
    let app = App::new(store, options);
    let routes = TowerToHyperService::new(router::router(&app));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(app.options.stall_timeout);
    let (connections, mut stop) = (GracefulShutdown::new(), std::pin::pin!(stop));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let Ok((socket, peer)) = accepted.inspect_err(|error| tracing::warn!(%error, "a connection was not accepted"))
        else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        // A client that stops reading would keep its reply, and keep the server from stopping.
        let mut socket = TimeoutWriter::new(socket);
        socket.set_timeout(Some(app.options.stall_timeout));
        let routes = routes.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(peer);
            routes.call(request)
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(Box::pin(socket)), service)));
    }
    drop(listener);
    tracing::info!("stopping once the requests in flight have finished");
    app.stopping.send_replace(true);
    let _ = timeout(LONGEST_SHUTDOWN, connections.shutdown()).await;
}
