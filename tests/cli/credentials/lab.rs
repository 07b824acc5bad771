//! Mock servers with TLS, and a client that speaks from inside a running launch.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, LazyLock, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};

pub use crate::network::lab::{
    Inside, PUBLIC, has, in_own_network, median, peak_megabytes, raise_descriptor_limit, read_head,
    serve, the_proxy,
};
use crate::support::*;

pub const KEY: &str = "sk-dummy-real-value-0123456789abcdef";
pub const MARK: &str = "inbounds_placeholder";
/// Every name that the mock has a certificate for.
const NAMES: [&str; 8] = [
    "api.test",
    "other.test",
    "localhost",
    "api.anthropic.com",
    "platform.claude.com",
    "auth.openai.com",
    "github.com",
    "api.github.com",
];
pub const POLICY: &str = "[[credential]]\nvariables = ['MY_KEY']\nprefixes = ['sk-dummy-']\n\
                          hosts = ['api.test']\nschemes = ['bearer']";

static CA: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(|| {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
});

pub fn mock_ca() -> String {
    CA.pem()
}

#[expect(
    deprecated,
    reason = "it is the provider that the launcher is built with"
)]
fn cryptography() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The mock's names lead to the mock, and the system trusts its CA.
pub fn with_mock(world: World) -> World {
    world.etc_file("nsswitch.conf", "hosts: files\n");
    let names = NAMES.iter().filter(|&&name| name != "localhost");
    world.etc_file(
        "hosts",
        &String::from_iter(names.map(|name| format!("{PUBLIC} {name}\n"))),
    );
    world.etc_file("ssl/certs/ca-certificates.crt", &mock_ca());
    world
}

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}
pub type Connection = BufReader<Box<dyn Stream>>;

/// Reads one message whose body has a length or is absent. It is empty at the end of the stream.
pub fn read_message(connection: &mut Connection) -> String {
    let mut message = String::new();
    while !message.ends_with("\r\n\r\n") && connection.read_line(&mut message).is_ok_and(|n| n > 0)
    {
    }
    let lowercase = message.to_lowercase();
    let length = lowercase.split("content-length: ").nth(1);
    let length = length.map_or(0, |rest| rest.lines().next().unwrap().parse().unwrap());
    let _ = connection.take(length).read_to_string(&mut message);
    message
}

pub fn send(connection: &mut Connection, text: &str) {
    let stream = connection.get_mut();
    let _ = stream
        .write_all(text.as_bytes())
        .and_then(|()| stream.flush());
}

pub fn reply(connection: &mut Connection, status: &str, body: &str) {
    let length = body.len();
    send(
        connection,
        &format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n{body}"),
    );
}

/// A server that keeps every request that it gets.
#[derive(Clone, Default)]
pub struct Mock(Arc<Mutex<Vec<String>>>);

impl Mock {
    /// It has TLS on port 443, and answers `ok`.
    pub fn start() -> Self {
        Self::answering(|_, connection| reply(connection, "200 OK", "ok"))
    }

    pub fn answering(answer: impl Fn(&str, &mut Connection) + Clone + Send + 'static) -> Self {
        Self::at(&format!("{PUBLIC}:443"), true, answer)
    }

    pub fn at(
        address: &str,
        has_tls: bool,
        answer: impl Fn(&str, &mut Connection) + Clone + Send + 'static,
    ) -> Self {
        let mock = Self::default();
        let seen = mock.clone();
        let config = server_config();
        serve(address, move |stream| {
            stream.set_nodelay(true).unwrap();
            let tls = ServerConnection::new(config.clone()).unwrap();
            let mut connection: Connection = match has_tls {
                true => BufReader::new(Box::new(StreamOwned::new(tls, stream))),
                false => BufReader::new(Box::new(stream)),
            };
            loop {
                let request = read_message(&mut connection);
                if request.is_empty() {
                    return;
                }
                seen.0.lock().unwrap().push(request.clone());
                answer(&request, &mut connection);
            }
        });
        mock
    }

    /// The requests since this was last called.
    pub fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).concat()
    }
}

fn server_config() -> Arc<ServerConfig> {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new(NAMES.map(String::from)).unwrap();
    params
        .distinguished_name
        .push(rcgen::DnType::CommonName, "mock");
    let certificate = params.signed_by(&key, &CA).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let config = ServerConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    config
        .with_single_cert(vec![certificate.into()], key.into())
        .unwrap()
        .into()
}

/// TLS to `host` over `stream`, if one of `roots` vouches for the other end.
pub fn handshake(mut stream: TcpStream, host: &str, roots: &str) -> io::Result<Connection> {
    stream.set_nodelay(true)?;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(CertificateDer::pem_slice_iter(roots.as_bytes()).flatten());
    let config = ClientConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(store)
        .with_no_client_auth();
    let mut tls =
        ClientConnection::new(config.into(), host.to_owned().try_into().unwrap()).unwrap();
    tls.complete_io(&mut stream)?;
    Ok(BufReader::new(Box::new(StreamOwned::new(tls, stream))))
}

/// A running launch, with the variables that its command has.
pub struct Session {
    pub inside: Inside,
    pub env: BTreeMap<String, String>,
}

impl Session {
    /// A launch with the key of [`POLICY`].
    pub fn with_key(world: &World, options: Args) -> Self {
        world.user_policy(POLICY);
        Self::start(world, options, &[("MY_KEY", KEY)])
    }

    pub fn start(world: &World, options: Args, variables: &[(&str, &str)]) -> Self {
        let name = format!("env-{}", fastrand::u64(..));
        let options = [args!["-q", "--credentials", "outside"], options].concat();
        let mut launch = world.sh(options, &format!("env >{name}; exec probe dial"));
        for (name, value) in variables {
            launch = launch.env(name, value);
        }
        let inside = Inside::of(launch);
        let listing = world.read(world.work.join(name));
        let pairs = listing.lines().filter_map(|line| line.split_once('='));
        Self {
            env: pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            inside,
        }
    }

    /// What the file holds that the variable names.
    pub fn file_of(&self, variable: &str) -> String {
        std::fs::read_to_string(&self.env[variable]).unwrap()
    }

    /// A connection to port 443 of `host`, by a client that trusts what SSL_CERT_FILE names.
    pub fn connect(&self, host: &str) -> Connection {
        let tunnel = self.inside.tunnel(&format!("{host}:443"));
        handshake(tunnel, host, &self.file_of("SSL_CERT_FILE")).unwrap()
    }

    /// The response to `call`, which is a method and a path, with these header lines.
    pub fn ask(&self, host: &str, call: &str, headers: &str) -> String {
        exchange(
            &mut self.connect(host),
            &format!("{call} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n"),
        )
    }

    /// The header line that carries the variable's value.
    pub fn bearer(&self, variable: &str) -> String {
        bearer(&self.env[variable])
    }
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}

pub fn exchange(connection: &mut Connection, request: &str) -> String {
    send(connection, request);
    read_message(connection)
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "expected no {part:?} in {text:?}");
}

/// A script that prints the name of each file that holds the text on its standard input, among all
/// that it can read in the world, in its temporary directory and of any process.
pub fn search_everything(world: &World) -> String {
    let names = world.snapshot("").into_keys();
    let files = names.filter(|path| path.is_file() && !path.starts_with(&world.bin));
    let files = Vec::from_iter(files.map(|path| format!("'{}'", path.display())));
    let state = world.home.join(".local/state/inbounds/workspaces");
    format!(
        "cat >\"$TMPDIR/wanted\"; grep -rlsF -f \"$TMPDIR/wanted\" --exclude=wanted {} \"$TMPDIR\" \
         \"${{INBOUNDS_LAUNCH%/given/*}}\"/*state {state:?} /proc/$$/environ \
         $(grep -ls inbounds /proc/[0-9]*/comm | sed 's/comm$/environ/; p; s/environ$/cmdline/') \
         </dev/null; true",
        files.join(" ")
    )
}
