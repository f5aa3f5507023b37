//! What the actions have in common. Nothing here imports an action.

pub mod action;
pub mod agent_launch;
pub mod authority;
pub mod branch_run;
pub mod checks;
pub mod condition;
pub mod cron;
pub mod forge;
pub mod gate;
pub mod humanize;
pub mod names;
pub mod session;
pub mod steer;
pub mod undoing;
