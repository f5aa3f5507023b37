//! Sending work back, the final review, and what each costs in calls.
