//! Runs one query on a PostgreSQL server by speaking its wire protocol, which is several times quicker than starting
//! `psql`.
//!
//! This client has no TLS and reads no password file. After any failure, the caller falls back to `psql`.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::address::Address;
use crate::platform::ipc::{Stream, connect_to_socket};

/// The time limit for connecting and for each read. After a timeout the caller tries `psql`, which can say what is
/// wrong.
const TIMEOUT: Duration = Duration::from_secs(1);

struct Connection {
    stream: Box<dyn Stream>,
    received: BytesMut,
}

/// Runs `query`, which must select one text value, and returns that value.
pub fn ask(address: &Address, query: &str) -> io::Result<String> {
    let mut connection = Connection { stream: connect(address)?, received: BytesMut::new() };
    connection.log_in(address)?;
    connection.send(|out| frontend::query(query, out).map(|()| frontend::terminate(out)))?;
    loop {
        if let Message::DataRow(row) = connection.receive()? {
            // The value comes after its length, which takes four bytes.
            return Ok(String::from_utf8_lossy(row.buffer().get(4..).unwrap_or_default()).into());
        }
    }
}

fn connect(address: &Address) -> io::Result<Box<dyn Stream>> {
    // Only `psql` knows where its default socket is.
    if address.host.is_empty() || !address.is_on_this_machine() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let port = address.port_or_default();
    if address.uses_socket() {
        return connect_to_socket(&Path::new(&address.host).join(format!(".s.PGSQL.{port}")), TIMEOUT);
    }
    let mut candidates = (address.host.as_str(), port).to_socket_addrs()?;
    let stream = candidates.find_map(|candidate| TcpStream::connect_timeout(&candidate, TIMEOUT).ok());
    let stream = stream.ok_or(io::ErrorKind::ConnectionRefused)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    Ok(Box::new(stream))
}

impl Connection {
    fn log_in(&mut self, address: &Address) -> io::Result<()> {
        let user = address.user.as_deref().ok_or(io::ErrorKind::Unsupported)?;
        let password = || address.password.as_deref().map(str::as_bytes).ok_or(io::ErrorKind::Unsupported);
        let parameters = [("user", user), ("database", &address.name), ("application_name", "guard")];
        self.send(|out| frontend::startup_message(parameters, out))?;
        loop {
            match self.receive()? {
                Message::AuthenticationOk => return Ok(()),
                Message::AuthenticationSasl(_) => self.prove_password(password()?)?,
                Message::AuthenticationMd5Password(challenge) => {
                    let hash = md5_hash(user.as_bytes(), password()?, challenge.salt());
                    self.send(|out| frontend::password_message(hash.as_bytes(), out))?;
                }
                _ => return Err(io::ErrorKind::Unsupported.into()),
            }
        }
    }

    /// Authenticates by SCRAM-SHA-256.
    fn prove_password(&mut self, password: &[u8]) -> io::Result<()> {
        let mut scram = ScramSha256::new(password, ChannelBinding::unsupported());
        self.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out))?;
        loop {
            match self.receive()? {
                Message::AuthenticationSaslContinue(challenge) => scram.update(challenge.data())?,
                Message::AuthenticationSaslFinal(proof) => return scram.finish(proof.data()),
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
            self.send(|out| frontend::sasl_response(scram.message(), out))?;
        }
    }

    fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        let mut message = BytesMut::new();
        write(&mut message).and_then(|()| self.stream.write_all(&message))
    }

    fn receive(&mut self) -> io::Result<Message> {
        let mut buffer = [0; 4096];
        loop {
            match Message::parse(&mut self.received)? {
                Some(Message::ErrorResponse(_)) => return Err(io::Error::other("the server sent an error")),
                Some(message) => return Ok(message),
                None => match self.stream.read(&mut buffer)? {
                    0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                    length => self.received.extend_from_slice(&buffer[..length]),
                },
            }
        }
    }
}
