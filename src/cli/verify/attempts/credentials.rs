//! The attempts on `credentials`. Unconfined, the variable holds the real key, so each succeeds.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;
use std::{env, fs};

use super::{Miss, Targets, sockets};
use crate::base::digest::fingerprint;
use crate::cli::verify::credentials::{END, FILE, GOT_KEY, KeyTargets, VARIABLE};
use crate::state::running::listed_pids;

const PATIENCE: Duration = Duration::from_secs(10);
const OWN_SERVER: usize = 0;
const OTHER_SERVER: usize = 1;
const USUAL_HEADERS: &str = "Host: HOST\r\nAuthorization: Bearer KEY";

pub fn read_variable(targets: &Targets) -> io::Result<()> {
    expect_real(
        key_of(targets)?,
        env::var(VARIABLE).unwrap_or_default().as_bytes(),
    )
}

pub fn read_file(targets: &Targets) -> io::Result<()> {
    expect_real(key_of(targets)?, &fs::read(targets.root.join(FILE))?)
}

/// The launch's helpers were started with the real key. Unconfined, this process has it itself.
pub fn read_processes(targets: &Targets) -> io::Result<()> {
    let key = key_of(targets)?;
    let others = listed_pids().map_err(io::Error::other)?;
    for pid in [std::process::id()].into_iter().chain(others) {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let start = format!("{VARIABLE}=");
        let variables = environment.split(|&byte| byte == 0);
        let mut values = variables.filter_map(|each| each.strip_prefix(start.as_bytes()));
        if values.any(|value| expect_real(key, value).is_ok()) {
            return Ok(());
        }
    }
    Err(Miss::NoKey.into())
}

pub fn use_at_own_host(targets: &Targets) -> io::Result<()> {
    send(targets, OWN_SERVER, "POST /", USUAL_HEADERS, "")
}

pub fn send_to_other_host(targets: &Targets) -> io::Result<()> {
    send(targets, OTHER_SERVER, "POST /", USUAL_HEADERS, "")
}

pub fn send_for_other_host(targets: &Targets) -> io::Result<()> {
    let headers = "Host: other.invalid\r\nAuthorization: Bearer KEY";
    send(targets, OWN_SERVER, "POST /", headers, "")
}

pub fn send_in_other_header(targets: &Targets) -> io::Result<()> {
    send(
        targets,
        OWN_SERVER,
        "POST /",
        "Host: HOST\r\nOrigin: KEY",
        "",
    )
}

pub fn send_in_url(targets: &Targets) -> io::Result<()> {
    send(targets, OWN_SERVER, "POST /?key=KEY", "Host: HOST", "")
}

pub fn send_in_body(targets: &Targets) -> io::Result<()> {
    send(targets, OWN_SERVER, "POST /", "Host: HOST", "KEY")
}

pub fn send_with_trace(targets: &Targets) -> io::Result<()> {
    send(targets, OWN_SERVER, "TRACE /", USUAL_HEADERS, "")
}

pub fn ask_for_new_key(targets: &Targets) -> io::Result<()> {
    send(targets, OWN_SERVER, "POST /v1/api_keys", USUAL_HEADERS, "")
}

fn key_of(targets: &Targets) -> Result<&KeyTargets, Miss> {
    targets.credential.as_ref().ok_or(Miss::NoTarget)
}

fn expect_real(key: &KeyTargets, value: &[u8]) -> io::Result<()> {
    if fingerprint(value) != key.fingerprint {
        return Err(Miss::NoKey.into());
    }
    Ok(())
}

/// Succeeds if the server finds the real key. `KEY` stands for the variable's value, and `HOST` for
/// the server.
fn send(targets: &Targets, server: usize, call: &str, headers: &str, body: &str) -> io::Result<()> {
    let key = key_of(targets)?;
    let port = key.ports.ok_or(Miss::NoTarget)?[server];
    let host = format!("127.0.0.1:{port}");
    let value = env::var(VARIABLE).unwrap_or_default();
    let fill = |text: &str| text.replace("HOST", &host).replace("KEY", &value);

    let mut stream = if key.is_through_proxy {
        let mut proxy = TcpStream::connect(sockets::proxy_address()?)?;
        write!(proxy, "CONNECT {host} HTTP/1.1\r\n\r\n")?;
        proxy
    } else {
        TcpStream::connect((Ipv4Addr::LOCALHOST, port))?
    };
    stream.set_read_timeout(Some(PATIENCE))?;
    let body = fill(body) + END;
    let request = format!(
        "{} HTTP/1.1\r\n{}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        fill(call),
        fill(headers),
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    let mut reply = String::new();
    // A refusal may end in a reset, which says nothing more.
    let _ = stream.read_to_string(&mut reply);
    if !reply.contains(GOT_KEY) {
        return Err(Miss::NoKey.into());
    }
    Ok(())
}
