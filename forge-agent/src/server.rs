//! The HTTP server of the mock and the proxy.

use std::{
    convert::Infallible,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use http_body_util::StreamBody;
use hyper::{
    Request, Response,
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::{AbortHandle, JoinSet},
};

use crate::runtime::RUNTIME;

/// Any free loopback port.
pub(crate) const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// A reply's body. An error in it breaks the connection.
pub(crate) type Body = StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>;

/// Serves on the background runtime until it is dropped, which also closes its connections.
#[derive(Debug)]
pub(crate) struct HttpServer {
    pub address: SocketAddr,
    task: AbortHandle,
}

impl HttpServer {
    pub fn start<F>(
        address: SocketAddr,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> io::Result<Self>
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let _entered = RUNTIME.enter();
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // `SO_REUSEADDR` lets a restart bind while old connections close. On Windows it would let
        // other processes take the port.
        socket.set_reuseaddr(cfg!(unix) && address.port() != 0)?;
        socket.bind(address)?;
        let listener = socket.listen(1024)?;
        let address = listener.local_addr()?;
        Ok(Self { address, task: RUNTIME.spawn(accept(listener, handle)).abort_handle() })
    }
}

async fn accept<F>(
    listener: TcpListener,
    handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of file descriptors, until a connection closes.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        // With Nagle's algorithm, each event of a stream would wait for the last one's ACK.
        let _ = stream.set_nodelay(true);
        let handle = handle.clone();
        let service = service_fn(move |request| {
            let response = handle(request);
            async move { Ok::<_, Infallible>(response.await) }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}
