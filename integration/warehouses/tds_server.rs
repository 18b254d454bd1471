//! A scripted server of TDS 7.4, after Microsoft's [MS-TDS]: TLS, logins, redirects, text results and attention.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use libgssapi::context::{SecurityContext, ServerCtx};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::database::variable;

const PRELOGIN: u8 = 0x12;
const RESULT: u8 = 4;
const ATTENTION: u8 = 6;

#[derive(Clone, Debug, Default)]
pub struct Login {
    pub has_tls: bool,
    pub user: String,
    pub application: String,
    pub server: String,
    pub database: String,
    pub token: Option<String>,
    /// The client's first message of Kerberos.
    pub ticket: Vec<u8>,
}

pub enum Reply {
    Rows(Vec<Vec<Option<String>>>),
    Error(u32, &'static str),
    /// Nothing, until the client sends its attention.
    Silence,
}

#[derive(Clone, Copy)]
pub struct Script {
    pub offers_tls: bool,
    /// The port to send each login on to, as Fabric's gateway does.
    pub redirect: Option<u16>,
    pub answer: fn(&str) -> Reply,
}

#[derive(Default)]
pub struct Seen {
    pub logins: Vec<Login>,
    pub statements: Vec<String>,
}

pub fn start(script: Script) -> (u16, Arc<Mutex<Seen>>) {
    let (listener, seen) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Seen>>::default());
    let (port, shared) = (listener.local_addr().unwrap().port(), Arc::clone(&seen));
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let seen = Arc::clone(&shared);
            std::thread::spawn(move || greet(socket, script, &seen));
        }
    });
    (port, seen)
}

fn receive(stream: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let (mut header, mut message) = ([0; 8], Vec::new());
    while header[1] & 1 == 0 {
        stream.read_exact(&mut header)?;
        stream.take(u64::from(u16::from_be_bytes([header[2], header[3]])) - 8).read_to_end(&mut message)?;
    }
    Ok((header[0], message))
}

fn send(stream: &mut impl Write, kind: u8, message: &[u8]) -> io::Result<()> {
    let count = message.len().div_ceil(4088);
    for (index, part) in message.chunks(4088).enumerate() {
        let length = (part.len() as u16 + 8).to_be_bytes();
        stream.write_all(&[&[kind, u8::from(index + 1 == count), length[0], length[1], 0, 0, 1, 0], part].concat())?;
    }
    stream.flush()
}

fn greet(mut socket: TcpStream, script: Script, seen: &Mutex<Seen>) -> io::Result<()> {
    let (_, hello) = receive(&mut socket)?;
    let option = hello.chunks(5).find(|option| option[0] == 1).unwrap();
    // The levels are 0 for only the login, 2 for nothing, and 3 for everything.
    let level = if script.offers_tls { hello[usize::from(option[2])] } else { 2 };
    // The options are the version and the encryption, each with its offset and length.
    send(&mut socket, RESULT, &[0, 0, 11, 0, 6, 1, 0, 17, 0, 1, 0xff, 16, 0, 0, 0, 0, 0, level])?;
    if level == 2 {
        return match receive(&mut socket)? {
            (PRELOGIN, _) => Ok(()),
            (_, login) => converse(&mut socket, read_login(&login), script, seen),
        };
    }
    let mut tls = rustls::StreamOwned::new(shake_hands(&mut socket)?, socket);
    let login = Login { has_tls: true, ..read_login(&receive(&mut tls)?.1) };
    if level == 0 { converse(&mut tls.sock, login, script, seen) } else { converse(&mut tls, login, script, seen) }
}

/// The handshake travels inside packets, and what follows it around them.
fn shake_hands(socket: &mut TcpStream) -> io::Result<rustls::ServerConnection> {
    let file = |name: &str| format!("{}/{name}", variable("WHYDIFF_TEST_CERTIFICATES"));
    let builder = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config =
        builder.with_protocol_versions(&[&rustls::version::TLS12]).unwrap().with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_file(file("server.pem")).unwrap()],
            PrivateKeyDer::from_pem_file(file("server.key")).unwrap(),
        );
    let mut tls = rustls::ServerConnection::new(Arc::new(config.unwrap())).unwrap();
    while tls.is_handshaking() {
        tls.read_tls(&mut receive(socket)?.1.as_slice())?;
        tls.process_new_packets().map_err(io::Error::other)?;
        let mut flight = Vec::new();
        while tls.wants_write() {
            tls.write_tls(&mut flight)?;
        }
        send(socket, PRELOGIN, &flight)?;
    }
    Ok(tls)
}

/// Has the system's Kerberos check a ticket, and returns whose it is and the server's own proof.
fn accept_ticket(ticket: &[u8]) -> (String, Vec<u8>) {
    let mut context = ServerCtx::new(None);
    let proof = context.step(ticket, None).unwrap().unwrap();
    (context.source_name().unwrap().to_string(), token(0xed, &proof))
}

fn converse(stream: &mut (impl Read + Write), mut login: Login, script: Script, seen: &Mutex<Seen>) -> io::Result<()> {
    if !login.ticket.is_empty() {
        let proof;
        (login.user, proof) = accept_ticket(&login.ticket);
        send(stream, RESULT, &proof)?;
    }
    let mut welcome = token(0xad, &[&[1, 0x74, 0, 0, 4, 0][..], &[16, 0, 0, 0]].concat());
    if let Some(port) = script.redirect {
        let route = [&[0][..], &port.to_le_bytes(), &counted("127.0.0.1\\instance-7")].concat();
        welcome.extend(token(0xe3, &[&[20][..], &(route.len() as u16).to_le_bytes(), &route, &[0, 0]].concat()));
    }
    let welcome = if login.user == "stranger" {
        error(18456, "Login failed for user 'stranger'.")
    } else {
        [welcome, done(0)].concat()
    };
    seen.lock().unwrap().logins.push(login);
    send(stream, RESULT, &welcome)?;
    loop {
        let (kind, message) = receive(stream)?;
        let sql = if kind == ATTENTION { "attention".into() } else { text(&message[usize::from(message[0])..]) };
        seen.lock().unwrap().statements.push(sql.clone());
        match (script.answer)(&sql) {
            _ if kind == ATTENTION => send(stream, RESULT, &done(0x20))?,
            Reply::Rows(rows) => send(stream, RESULT, &result(&rows))?,
            Reply::Error(number, message) => send(stream, RESULT, &error(number, message))?,
            Reply::Silence => {}
        }
    }
}

fn read_login(message: &[u8]) -> Login {
    let number = |at: usize| usize::from(u16::from_le_bytes([message[at], message[at + 1]]));
    let field = |at: usize| text(&message[number(at)..][..2 * number(at + 2)]);
    // Federated authentication is feature 2: its length, a byte of options, and the token behind its own length.
    let features = (message[27] & 0x10 != 0).then(|| number(number(56))).filter(|at| message[*at] == 2);
    let token = features.map(|at| text(&message[at + 10..][..number(at + 6)]));
    let ticket = message[number(78)..][..number(80)].to_vec();
    Login {
        has_tls: false,
        user: field(40),
        application: field(48),
        server: field(52),
        database: field(68),
        token,
        ticket,
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf16_lossy(&bytes.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]])).collect::<Vec<_>>())
}

fn wide(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn counted(text: &str) -> Vec<u8> {
    [&(text.encode_utf16().count() as u16).to_le_bytes()[..], &wide(text)].concat()
}

fn token(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(body.len() as u16).to_le_bytes(), body].concat()
}

fn done(status: u8) -> Vec<u8> {
    [&[0xfd, status][..], &[0; 11]].concat()
}

fn error(number: u32, message: &str) -> Vec<u8> {
    [token(0xaa, &[&number.to_le_bytes()[..], &[1, 16], &counted(message), &[0; 6]].concat()), done(2)].concat()
}

/// Every column is a nameless nvarchar(4000).
fn result(rows: &[Vec<Option<String>>]) -> Vec<u8> {
    let Some(first) = rows.first() else { return done(0) };
    let column = [0, 0, 0, 0, 1, 0, 0xe7, 0x40, 0x1f, 9, 4, 0xd0, 0, 0x34, 0];
    let cell = |cell: &Option<String>| match cell.as_deref().map(wide) {
        Some(bytes) => [&(bytes.len() as u16).to_le_bytes()[..], &bytes].concat(),
        None => vec![0xff, 0xff],
    };
    let body: Vec<u8> = rows.iter().flat_map(|row| [0xd1].into_iter().chain(row.iter().flat_map(cell))).collect();
    [vec![0x81, first.len() as u8, 0], column.repeat(first.len()), body, done(0)].concat()
}
