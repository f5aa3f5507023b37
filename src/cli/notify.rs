//! `loopdeck notify` tries the user's `notify` command. The hidden `loopdeck deliver` is the process
//! to which a run hands a notice.

use std::process::ExitCode;

use super::output;
use crate::board::Project;
use crate::config::Config;
use crate::notice::{self, Notice, NoticeEvent, NoticeSubject};
use crate::{Result, actions, log};

pub fn run(project: &Project) -> Result<ExitCode> {
    actions::require_operator()?;
    let notice = Notice {
        event: NoticeEvent::Test,
        subject: NoticeSubject::Named("notify".into()),
        reason: "it works".into(),
    };
    notice.send_and_wait(&project.config, &project.location.root)?;
    output::print_line("The notify command has run, and reported no error.")?;
    Ok(ExitCode::SUCCESS)
}

/// This process was started with the notice's variables, and the command inherits them.
pub fn deliver(message: &str) -> Result<ExitCode> {
    let config = Config::for_notices()?;
    log::start(&config.state_dir);
    notice::deliver(&config, message, &[])?;
    Ok(ExitCode::SUCCESS)
}
