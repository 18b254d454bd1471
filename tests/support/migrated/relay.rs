//! A relay in front of a test's own server, which drops its connections in the middle of a run.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

type Action = Box<dyn FnOnce() + Send>;

pub struct Relay {
    /// The server's URL, through the relay.
    pub url: String,
    port: u16,
    /// How many more statements that count rows may pass, and what to do then.
    pending: Arc<Mutex<(usize, Option<Action>)>>,
    is_closed: Arc<AtomicBool>,
}

impl Relay {
    /// In place of the statement that counts rows after `passing` others, it runs `action` and drops the connection.
    pub fn start(url: &str, passing: usize, action: impl FnOnce() + Send + 'static) -> Self {
        let mut url = url::Url::parse(url).unwrap();
        let (server, listener) = (url.port().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let port = listener.local_addr().unwrap().port();
        url.set_port(Some(port)).unwrap();
        url.set_query(Some(if url.scheme() == "mysql" { "ssl-mode=disabled" } else { "sslmode=disable" }));
        let pending = Arc::new(Mutex::new((passing, Some(Box::new(action) as Action))));
        let relay = Self { url: url.to_string(), port, pending: pending.clone(), is_closed: Arc::default() };
        let is_closed = relay.is_closed.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                let pending = pending.clone();
                std::thread::spawn(move || forward(client.unwrap(), server, &pending));
            }
        });
        relay
    }

    pub fn has_dropped(&self) -> bool {
        self.pending.lock().unwrap().1.is_none()
    }
}

fn forward(mut client: TcpStream, port: u16, pending: &Mutex<(usize, Option<Action>)>) {
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    [&client, &server].iter().for_each(|socket| socket.set_nodelay(true).unwrap());
    let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        if String::from_utf8_lossy(&buffer[..length]).contains("select count(*)") {
            match &mut *pending.lock().unwrap() {
                (0, action @ Some(_)) => {
                    action.take().unwrap()();
                    break;
                }
                (passing, _) => *passing = passing.saturating_sub(1),
            }
        }
        if server.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    // Either may be closed already.
    [client, server].iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // A last connection wakes the listener, which then ends.
        drop(TcpStream::connect(("127.0.0.1", self.port)));
    }
}
