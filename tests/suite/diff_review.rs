//! Reviewing in the diff: the cursor, seen files and comments.
