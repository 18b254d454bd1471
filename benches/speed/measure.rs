//! Running a program for its time and peak memory, and counting the bytes that it moves.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub struct Measurement {
    pub seconds: f64,
    pub peak_megabytes: f64,
    pub stdout: String,
    pub stderr: String,
}

impl Measurement {
    /// The seconds and kilobytes that the program measured itself, and printed just before GNU time's line.
    pub fn as_reported(&self) -> Self {
        let figures = self.stderr.lines().rev().nth(1).and_then(|line| line.split_once(' '));
        let figures = figures.and_then(|(seconds, kilobytes)| seconds.parse().ok().zip(kilobytes.parse::<f64>().ok()));
        let (seconds, kilobytes) = figures.unwrap_or_else(|| panic!("no measurement in: {}", self.stderr));
        Self {
            seconds,
            peak_megabytes: kilobytes * 1024.0 / 1e6,
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
        }
    }
}

/// GNU time reports the peak, since a child of this process would inherit this process's.
pub fn measure(command: &[String]) -> Measurement {
    let started = Instant::now();
    let output = Command::new("time")
        .args(["--quiet", "--format", "%M"])
        .args(command)
        .env("QSV_NO_UPDATE", "1")
        .output()
        .expect("GNU time is installed");
    let (seconds, stderr) = (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr).into_owned());
    let kilobytes: f64 = stderr
        .lines()
        .last()
        .and_then(|line| line.parse().ok())
        .unwrap_or_else(|| panic!("no measurement in: {stderr}"));
    Measurement {
        seconds,
        peak_megabytes: kilobytes * 1024.0 / 1e6,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr,
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Relays connections to servers on loopback, and counts the bytes in both directions.
#[derive(Default)]
pub struct Wire {
    bytes: Arc<AtomicU64>,
    /// Added to each round trip.
    latency: Duration,
}

impl Wire {
    pub fn with_latency(latency: Duration) -> Self {
        Self { latency, ..Self::default() }
    }

    /// The same URL, through the relay.
    pub fn tap(&self, url: &str) -> String {
        let mut url = url::Url::parse(url).unwrap();
        let (port, listener, bytes) =
            (url.port().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(&self.bytes));
        let delay = self.latency / 2;
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                relay(client.try_clone().unwrap(), server.try_clone().unwrap(), Arc::clone(&bytes), delay);
                relay(server, client, Arc::clone(&bytes), delay);
            }
        });
        url.to_string()
    }

    pub fn take_megabytes(&self) -> f64 {
        self.bytes.swap(0, Ordering::Relaxed) as f64 / 1e6
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, bytes: Arc<AtomicU64>, delay: Duration) {
    to.set_nodelay(true).unwrap();
    let (sender, in_flight) = std::sync::mpsc::sync_channel(1024);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            bytes.fetch_add(length as u64, Ordering::Relaxed);
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    std::thread::spawn(move || {
        // The other end may have gone already.
        let _ = in_flight.into_iter().try_for_each(|(due, chunk): (Instant, Vec<u8>)| {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&chunk)
        });
        let _ = to.shutdown(Shutdown::Write);
    });
}
