//! The switch between a caller and a node: up, hung or stopped.
//!
//! Both directions of a call pass through it. While it is hung no message crosses, and those that
//! were sent meanwhile cross when it resumes. Stopping it also breaks the calls that are open.

use std::sync::Arc;

use futures::future::BoxFuture;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::Body as _;

use crate::model::topology::Health;

pub(crate) type Request = http::Request<Body>;
pub(crate) type Reply = BoxFuture<'static, Result<http::Response<Body>, Status>>;

/// Built on `Notify`, since a `watch` channel wakes its waiters in a random order.
#[derive(Default)]
pub(crate) struct Switch {
    health: Mutex<Health>,
    moved: Notify,
    /// Cancelled, and replaced, to break every open connection.
    broken: Mutex<CancellationToken>,
}

/// One call or TCP connection through a [`Switch`].
#[derive(Clone)]
pub(crate) struct Connection {
    switch: Arc<Switch>,
    pub broken: CancellationToken,
}

impl Switch {
    pub fn set(&self, health: Health) {
        let mut current = self.health.lock();
        *current = health;
        if health == Health::Stopped {
            self.break_connections();
        }
        self.moved.notify_waiters();
    }

    pub fn break_connections(&self) {
        std::mem::take(&mut *self.broken.lock()).cancel();
    }

    pub fn open(self: &Arc<Self>) -> Result<Connection, Status> {
        match *self.health.lock() {
            Health::Stopped => Err(refused()),
            _ => Ok(Connection { switch: Arc::clone(self), broken: self.broken.lock().clone() }),
        }
    }

    async fn until_up(&self) {
        loop {
            let moved = self.moved.notified();
            if *self.health.lock() == Health::Up {
                return;
            }
            moved.await;
        }
    }
}

impl Connection {
    /// Carries `request` to `serve` and its reply back.
    pub fn carry(self, request: Request, serve: impl FnOnce(Request) -> Reply) -> Reply {
        let reply = serve(request.map(|body| self.clone().carry_body(body)));
        Box::pin(async move {
            let response = self.cross(reply).await??;
            Ok(response.map(|body| self.carry_body(body)))
        })
    }

    fn carry_body(self, body: Body) -> Body {
        // An error reply has headers alone, and must stay so to be valid gRPC.
        if body.is_end_stream() {
            return body;
        }
        let frames =
            futures::stream::try_unfold((self, body), |(connection, mut body)| async move {
                let frame = connection.cross(body.frame()).await?.transpose()?;
                Ok::<_, Status>(frame.map(|frame| (frame, (connection, body))))
            });
        Body::new(StreamBody::new(futures::StreamExt::fuse(frames)))
    }

    /// Waits for `message`, and then for the switch to let it through.
    async fn cross<T>(&self, message: impl Future<Output = T>) -> Result<T, Status> {
        let crossing = async {
            self.switch.until_up().await;
            let message = message.await;
            self.switch.until_up().await;
            message
        };
        tokio::select! {
            biased;
            () = self.broken.cancelled() => Err(Status::unavailable("connection reset by peer")),
            message = crossing => Ok(message),
        }
    }
}

pub(crate) fn refused() -> Status {
    Status::unavailable("connection refused")
}
