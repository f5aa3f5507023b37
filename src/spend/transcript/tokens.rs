//! The tokens of one response, as each vendor reports them and as they are priced.

use serde::{Deserialize, Serialize};

/// The tokens of a response, by the rate at which they are billed.
///
/// This is stored with postcard, so its fields keep their order and types. Its `Debug` form is
/// hashed into the ids of older Codex responses, so the type and its fields also keep their names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// The prompt's tokens that were neither read from the cache nor written to it.
    pub input: u32,
    pub cache_read: u32,
    /// The tokens that were written to the cache for five minutes.
    pub write_5m: u32,
    /// The tokens that were written to the cache for an hour.
    pub write_1h: u32,
    pub output: u32,
    /// The number of web searches, which are billed by the piece.
    pub searches: u16,
}

impl Tokens {
    /// Returns the size of the whole prompt, whether or not it was cached.
    pub fn prompt(&self) -> u64 {
        u64::from(self.input)
            + u64::from(self.cache_read)
            + u64::from(self.write_5m)
            + u64::from(self.write_1h)
    }

    /// Merges two copies of one response. An agent writes a response several times as it grows, and
    /// an early copy has too few tokens, so the larger counts are kept.
    pub fn merge(self, copy: Self) -> Self {
        let larger_prompt = if copy.prompt() > self.prompt() {
            copy
        } else {
            self
        };
        Self {
            output: self.output.max(copy.output),
            searches: self.searches.max(copy.searches),
            ..larger_prompt
        }
    }

    pub fn saturating_sub(self, part: Self) -> Self {
        Self {
            input: self.input.saturating_sub(part.input),
            cache_read: self.cache_read.saturating_sub(part.cache_read),
            write_5m: self.write_5m.saturating_sub(part.write_5m),
            write_1h: self.write_1h.saturating_sub(part.write_1h),
            output: self.output.saturating_sub(part.output),
            searches: self.searches.saturating_sub(part.searches),
        }
    }
}

/// The `usage` object of either vendor.
#[derive(Debug, Default, Deserialize)]
pub struct Usage {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,

    // Claude Code writes these, and counts them apart from `input_tokens`.
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    cache_creation: Option<CacheCreation>,
    server_tool_use: Option<ServerToolUse>,

    // Codex writes these, and counts them inside `input_tokens`.
    cached_input_tokens: Option<u32>,
    cache_write_input_tokens: Option<u32>,
}

#[derive(Debug, Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u32>,
}

#[derive(Debug, Deserialize)]
struct ServerToolUse {
    web_search_requests: Option<u16>,
}

impl Usage {
    pub fn tokens(&self) -> Tokens {
        let input = self.input_tokens.unwrap_or(0);
        let codex_read = self.cached_input_tokens.unwrap_or(0);
        let codex_write = self.cache_write_input_tokens.unwrap_or(0);
        let claude_read = self.cache_read_input_tokens.unwrap_or(0);
        let claude_write = self.cache_creation_input_tokens.unwrap_or(0);
        let write_1h = self
            .cache_creation
            .as_ref()
            .and_then(|creation| creation.ephemeral_1h_input_tokens)
            .unwrap_or(0);
        let searches = self
            .server_tool_use
            .as_ref()
            .and_then(|tools| tools.web_search_requests)
            .unwrap_or(0);

        Tokens {
            input: input.saturating_sub(codex_read).saturating_sub(codex_write),
            cache_read: claude_read.max(codex_read),
            write_5m: claude_write.saturating_sub(write_1h).max(codex_write),
            write_1h,
            output: self.output_tokens.unwrap_or(0),
            searches,
        }
    }
}
