//! Just enough of an HTTPS server, with a CA of its own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// As the API server has it.
const COMPRESS_ABOVE: usize = 128 << 10;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub authorization: String,
    pub content_type: String,
    pub accepts_gzip: bool,
    pub body: String,
    pub at: Instant,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    /// The value of a key in the query, still escaped.
    pub fn query(&self, key: &str) -> Option<&str> {
        let mut pairs = self.target.split_once('?')?.1.split('&');
        pairs.find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}

#[derive(Clone)]
pub struct Response {
    pub code: u16,
    pub header: Option<String>,
    pub body: String,
    /// Lines to send in the body's place, until their sender is dropped.
    pub stream: Option<Arc<Mutex<Receiver<String>>>>,
}

impl Response {
    pub fn new(code: u16, body: impl ToString) -> Self {
        Self {
            code,
            header: None,
            body: body.to_string(),
            stream: None,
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
        let (may_compress, stream) = (request.accepts_gzip, stream.get_mut());
        let response = answer(request);
        let header = response
            .header
            .map(|line| line + "\r\n")
            .unwrap_or_default();
        let head = format!("HTTP/1.1 {} -\r\n{header}", response.code);
        if let Some(lines) = response.stream {
            write!(stream, "{head}Transfer-Encoding: chunked\r\n\r\n")?;
            for line in lines.lock().unwrap().iter() {
                write!(stream, "{:x}\r\n{line}\n\r\n", line.len() + 1)?;
            }
            stream.write_all(b"0\r\n\r\n")?;
        } else if may_compress && response.body.len() > COMPRESS_ABOVE {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(response.body.as_bytes())?;
            let body = encoder.finish()?;
            let length = body.len();
            write!(
                stream,
                "{head}Content-Encoding: gzip\r\nContent-Length: {length}\r\n\r\n"
            )?;
            stream.write_all(&body)?;
        } else {
            let (body, length) = (&response.body, response.body.len());
            stream.write_all(format!("{head}Content-Length: {length}\r\n\r\n{body}").as_bytes())?;
        }
        stream.flush()?;
    }
    Ok(())
}

fn read_request(mut stream: impl BufRead) -> Option<Request> {
    let lines = (&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |wanted: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        let found = headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.unwrap_or_default().1.to_owned()
    };
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut body).ok()?;
    let mut words = head.first()?.split(' ').map(str::to_owned);
    Some(Request {
        method: words.next()?,
        target: words.next()?,
        authorization: header("authorization"),
        content_type: header("content-type"),
        accepts_gzip: header("accept-encoding").contains("gzip"),
        body: String::from_utf8(body).ok()?,
        at: Instant::now(),
    })
}
