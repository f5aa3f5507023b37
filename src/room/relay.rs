//! The two ways out of a confined room: to the ports that the operator lets in, and to the operator
//! for `loopdeck gate`. Both begin at a Unix socket in a folder that the room shares.
//!
//! For the ports, `loopdeck listen` binds them inside the room and passes the listeners out before
//! the command starts. So the command can never be too early.

use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::thread::Scope;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::jail::{self, Jail, Mount};
use super::shell::GateAnswerer;
use crate::Result;
use crate::log::OrLog;
use crate::model::{Act, ApprovalNeed, Decision};
use crate::process::Cancel;

/// This variable names the socket at which `loopdeck gate` must ask.
pub const GATE_VARIABLE: &str = "LOOPDECK_GATE_SOCKET";

const PORTS_SOCKET: &str = "ports";
const GATE_SOCKET: &str = "gate";

const MAX_QUESTION_BYTES: u64 = 100_000;

/// What the operator has said to a `loopdeck gate`.
#[derive(Serialize, Deserialize)]
pub struct GateAnswer {
    pub is_approved: bool,
    pub why: Option<String>,
}

impl GateAnswer {
    /// A gate that was given up has no decision.
    pub fn of(decision: Option<&Decision>) -> Self {
        Self {
            is_approved: decision
                .is_some_and(|decision| matches!(decision.act, Act::Permit { .. })),
            why: decision.and_then(|decision| decision.why.clone()),
        }
    }
}

#[derive(Default)]
pub(super) struct Relay<'a> {
    /// A path in the state folder would be too long for a socket.
    folder: Option<TempDir>,
    ports: Vec<u16>,
    ports_socket: Option<UnixListener>,
    gate: Option<(UnixListener, GateAnswerer<'a>)>,
}

impl<'a> Relay<'a> {
    pub fn open<'p>(
        ports: impl Iterator<Item = &'p u16>,
        gate: Option<GateAnswerer<'a>>,
    ) -> Result<Self> {
        let mut relay = Self {
            ports: ports.copied().collect(),
            ..Self::default()
        };
        if relay.ports.is_empty() && gate.is_none() {
            return Ok(relay);
        }
        let folder = tempfile::tempdir()?;
        if !relay.ports.is_empty() {
            relay.ports_socket = Some(UnixListener::bind(folder.path().join(PORTS_SOCKET))?);
        }
        if let Some(answerer) = gate {
            relay.gate = Some((
                UnixListener::bind(folder.path().join(GATE_SOCKET))?,
                answerer,
            ));
        }
        relay.folder = Some(folder);
        Ok(relay)
    }

    pub fn mount_in(&self, jail: &mut Jail) {
        if let Some(folder) = &self.folder {
            jail.mount(&Mount::Folder(folder.path().into()), jail::SOCKETS.as_ref());
        }
    }

    /// The shell line that must run in the room before the command.
    pub fn first_step(&self) -> String {
        if self.ports.is_empty() {
            return String::new();
        }
        let ports: Vec<_> = self.ports.iter().map(u16::to_string).collect();
        format!("{}/loopdeck listen {}", jail::PROGRAMS, ports.join(" "))
    }

    pub fn variable(&self) -> Option<(&'static str, String)> {
        let socket = format!("{}/{GATE_SOCKET}", jail::SOCKETS);
        self.gate.is_some().then_some((GATE_VARIABLE, socket))
    }

    /// Serves the room for as long as `command` runs.
    pub fn serve_during<T>(&self, command: impl FnOnce() -> Result<T>) -> Result<T> {
        let ended = &Cancel::new()?;
        std::thread::scope(|scope| {
            if let Some(socket) = &self.ports_socket {
                scope.spawn(move || {
                    self.forward_ports(socket, scope, ended)
                        .or_log("let ports into a room")
                });
            }
            if let Some((socket, answerer)) = &self.gate {
                scope.spawn(move || {
                    while ended.wait_for_input(socket)
                        && let Ok((stream, _)) = socket.accept()
                    {
                        scope.spawn(move || {
                            answer_gate(&stream, *answerer, ended).or_log("answer a gate")
                        });
                    }
                });
            }
            let result = command();
            ended.raise();
            result
        })
    }

    /// Only the first to connect is heard, which is `loopdeck listen`.
    fn forward_ports<'s>(
        &'s self,
        socket: &UnixListener,
        scope: &'s Scope<'s, '_>,
        ended: &'s Cancel,
    ) -> Result<()> {
        if !ended.wait_for_input(socket) {
            return Ok(());
        }
        let (stream, _) = socket.accept()?;
        while let Some(listener) = receive_listener(&stream)? {
            let port = listener.local_addr()?.port();
            if !self.ports.contains(&port) {
                continue;
            }
            scope.spawn(move || {
                while ended.wait_for_input(&listener)
                    && let Ok((inside, _)) = listener.accept()
                {
                    // This outlasts the command only until the two ends have closed.
                    std::thread::spawn(move || {
                        forward(&inside, port).or_log("reach a port for a room")
                    });
                }
            });
        }
        Ok(())
    }
}

fn forward(inside: &TcpStream, port: u16) -> io::Result<()> {
    let outside = TcpStream::connect(("localhost", port))?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true)?;
        let copied = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write)?;
        copied
    };
    std::thread::scope(|scope| {
        scope.spawn(|| copy(&outside, inside));
        copy(inside, &outside).map(drop)
    })
}

/// Binds the ports inside a room, and passes their listeners out.
pub fn listen(ports: &[u16]) -> Result<()> {
    let stream = UnixStream::connect(Path::new(jail::SOCKETS).join(PORTS_SOCKET))?;
    for &port in ports {
        send_listener(&stream, &TcpListener::bind((Ipv4Addr::LOCALHOST, port))?)?;
        // A machine may have no IPv6.
        if let Ok(listener) = TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
            send_listener(&stream, &listener)?;
        }
    }
    Ok(())
}

fn send_listener(stream: &UnixStream, listener: &TcpListener) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    let files = [listener.as_fd()];
    attached.push(SendAncillaryMessage::ScmRights(&files));
    sendmsg(
        stream,
        &[IoSlice::new(b"!")],
        &mut attached,
        SendFlags::empty(),
    )?;
    Ok(())
}

/// Returns `None` once the sender has gone.
fn receive_listener(stream: &UnixStream) -> io::Result<Option<TcpListener>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    recvmsg(
        stream,
        &mut [IoSliceMut::new(&mut [0])],
        &mut attached,
        RecvFlags::empty(),
    )?;
    let Some(RecvAncillaryMessage::ScmRights(mut files)) = attached.drain().next() else {
        return Ok(None);
    };
    // A copy is closed when we start another program, as the original would not be.
    files
        .next()
        .map(|file| file.try_clone().map(TcpListener::from))
        .transpose()
}

fn answer_gate(mut stream: &UnixStream, answerer: GateAnswerer, ended: &Cancel) -> Result<()> {
    let mut line = String::new();
    BufReader::new(stream.take(MAX_QUESTION_BYTES)).read_line(&mut line)?;
    let answer = answerer(serde_json::from_str(&line)?, ended)?;
    Ok(stream.write_all(&serde_json::to_vec(&answer)?)?)
}

/// Puts a question to the operator from inside a room, and waits for the answer.
pub fn ask_at(socket: &Path, need: &ApprovalNeed) -> Result<GateAnswer> {
    let mut stream = UnixStream::connect(socket)?;
    writeln!(stream, "{}", serde_json::to_string(need)?)?;
    Ok(serde_json::from_reader(stream)?)
}
