//! Prints `--json`, and has the shapes that several commands share. Their keys are an interface,
//! which docs/reference/commands.md describes.

mod gate;
mod loops;
mod run;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::Formatter;

use super::output;
use crate::model::is_unsafe;
use crate::{Result, secrets};

pub use gate::GateJson;
pub use run::{DecisionJson, RunDetailJson, RunSummaryJson};

/// This is ASCII's last character. serde escapes the control characters below it, but not this one.
const DELETE: u8 = 0x7f;

/// Prints a value as one line of JSON.
pub fn print(value: &impl Serialize) -> Result<()> {
    output::print(|out| {
        value.serialize(&mut Serializer::with_formatter(&mut *out, TerminalSafeJson))?;
        writeln!(out)
    })
}

/// JSON is printed to terminals too. This escapes direction marks and the like, which so keep their
/// value and lose their effect. It also masks tokens, since JSON gets passed on.
struct TerminalSafeJson;

impl Formatter for TerminalSafeJson {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let text = secrets::mask(text);
        if text.bytes().all(|byte| byte < DELETE) {
            return out.write_all(text.as_bytes());
        }
        for c in text.chars() {
            if is_unsafe(c) {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    write!(out, "\\u{unit:04x}")?;
                }
            } else {
                out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes())?;
            }
        }
        Ok(())
    }
}
