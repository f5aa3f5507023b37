//! `loopdeck hook`, which an agent runs before each of its tool calls.
//!
//! In a driven run the hook only relays the call to the driver, where `exec` answers it. In the
//! operator's own agent, `watched` answers it. Both have `sort` say what the call needs.

pub mod install;
mod protocol;
mod session;
pub mod sort;
mod tool_call;
pub mod watched;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::process::{Mark, ProcessSet};
use crate::{Error, Result};
pub use protocol::{HookEvent, HookInput, HookReply};
pub use tool_call::{ToolAction, ToolCall};

/// A driven agent has a secret in this variable, which shows the driver that a request is its own.
pub const TOKEN_VARIABLE: &str = "LOOPDECK_HOOK";

/// An agent waits this long for the hook. It is 24 days, the most that a signed 32-bit count of
/// milliseconds holds.
pub const MAX_WAIT_SECONDS: u32 = 2_147_000;

pub const MAX_INPUT_BYTES: u64 = 32 << 20;

/// Passes a driven agent's request to its driver, and returns the driver's reply.
pub fn relay(port: u16, input: &[u8]) -> Result<String> {
    if let Ok(reply) = ask_driver(port, input)
        && let Some(whole_line) = reply.strip_suffix('\n')
    {
        return Ok(whole_line.into());
    }
    // Without its driver the agent would go on spending, with nobody to count it.
    if let Some(mark) = Mark::inherited() {
        ProcessSet::marked(&mark).end();
    }
    Err(Error::new("the run's driver has gone"))
}

/// The request is two lines, the token and then the input, and the reply is one.
fn ask_driver(port: u16, input: &[u8]) -> io::Result<String> {
    let mut request = std::env::var(TOKEN_VARIABLE)
        .unwrap_or_default()
        .into_bytes();
    request.push(b'\n');
    request.extend(
        input
            .iter()
            .map(|byte| if *byte == b'\n' { b' ' } else { *byte }),
    );
    request.push(b'\n');

    let mut driver = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    driver.write_all(&request)?;
    let mut reply = String::new();
    driver.read_to_string(&mut reply)?;
    Ok(reply)
}
