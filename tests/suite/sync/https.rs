//! Just enough of an HTTPS server, with a CA of its own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone)]
pub struct Request {
    /// The path and the query.
    pub target: String,
    pub authorization: String,
    pub at: Instant,
}

#[derive(Clone)]
pub struct Response {
    pub code: u16,
    pub header: Option<String>,
    pub body: String,
}

impl Response {
    pub fn new(code: u16, body: impl ToString) -> Self {
        Self {
            code,
            header: None,
            body: body.to_string(),
        }
    }

    pub fn with_header(mut self, header: impl ToString) -> Self {
        self.header = Some(header.to_string());
        self
    }
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "ca");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Answers on `listener` until the tests end, with a certificate for `name`.
    pub fn serve(
        &self,
        listener: TcpListener,
        name: &str,
        answer: impl Fn(Request) -> Response + Clone + Send + 'static,
    ) -> SocketAddr {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([name.to_owned()]).unwrap();
        let chain = vec![params.signed_by(&key, &self.0).unwrap().into()];
        #[allow(deprecated)] // Only one provider is compiled in.
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into());
        let config = Arc::new(config.unwrap());
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (config, answer) = (config.clone(), answer.clone());
                thread::spawn(move || converse(socket, config, answer));
            }
        });
        address
    }
}

fn converse(
    socket: TcpStream,
    config: Arc<ServerConfig>,
    answer: impl Fn(Request) -> Response,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let tls = ServerConnection::new(config).unwrap();
    let mut stream = BufReader::new(StreamOwned::new(tls, socket));
    while let Some(request) = read_request(&mut stream) {
        let Response { code, header, body } = answer(request);
        let header = header.map(|line| line + "\r\n").unwrap_or_default();
        let length = body.len();
        let reply = format!("HTTP/1.1 {code} -\r\n{header}Content-Length: {length}\r\n\r\n{body}");
        stream.get_mut().write_all(reply.as_bytes())?;
        stream.get_mut().flush()?;
    }
    Ok(())
}

fn read_request(stream: impl BufRead) -> Option<Request> {
    let lines = stream.lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    let authorization = headers.find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    Some(Request {
        target: head.first()?.split(' ').nth(1)?.to_owned(),
        authorization: authorization.unwrap_or_default().1.to_owned(),
        at: Instant::now(),
    })
}
