//! How an intercepted connection is read, at either of its ends.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// hyper's buffer starts a little larger than this. It grows whenever a read fills it, and stays so.
const PIECE_BYTES: usize = 7 * 1024;

/// `stream`, read in pieces that keep the buffers of many connections small.
pub fn in_pieces(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
) -> impl AsyncRead + AsyncWrite + Unpin + Send + 'static {
    let (reader, writer) = tokio::io::split(stream);
    tokio::io::join(Pieces(reader), writer)
}

struct Pieces<R>(R);

impl<R: AsyncRead + Unpin> AsyncRead for Pieces<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining().min(PIECE_BYTES);
        let mut piece = ReadBuf::new(buffer.initialize_unfilled_to(room));
        match ready!(Pin::new(&mut self.0).poll_read(context, &mut piece)) {
            // Many peers close without TLS's own goodbye. HTTP still notices a body that is cut short.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
            outcome => outcome?,
        }
        let count = piece.filled().len();
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}
