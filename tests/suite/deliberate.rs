//! Keys decide only what was meant.
