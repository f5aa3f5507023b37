//! Titles, the launcher and the opening of the brief.
