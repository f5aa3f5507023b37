//! Bringing a branch up to date with the base, and landing it.
