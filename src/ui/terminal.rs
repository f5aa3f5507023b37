//! Takes the terminal, sends it only what has changed, and always gives it back.

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen, SetTitle,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use crate::pages::text::clean;

const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Dropping it restores the terminal, and so does a panic on any thread.
pub struct Terminal {
    on_screen: Buffer,
    next: Buffer,
    title: String,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
                // A console whose watcher has died would go on showing an outdated board.
                std::process::exit(101);
            }));
        });
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        let taken = Self {
            on_screen: Buffer::default(),
            next: Buffer::default(),
            title: String::new(),
        };
        execute!(
            io::stdout(),
            Print(SAVE_TITLE),
            EnterAlternateScreen,
            EnableBracketedPaste,
            cursor::Hide
        )?;
        Ok(taken)
    }

    pub fn size() -> io::Result<Size> {
        terminal::size().map(Size::from)
    }

    /// The next frame is sent whole.
    pub fn forget(&mut self) {
        self.on_screen = Buffer::default();
    }

    /// Writes nothing where the picture is as it was, and otherwise writes once.
    pub fn show(
        &mut self,
        size: Size,
        title: String,
        draw: impl FnOnce(&mut Buffer),
    ) -> io::Result<()> {
        let (area, mut bytes) = (Rect::new(0, 0, size.width, size.height), Vec::new());
        if self.on_screen.area != area {
            self.on_screen = Buffer::empty(area);
            queue!(bytes, Clear(ClearType::All))?;
        }
        self.next.resize(area);
        draw(&mut self.next);
        let changes = self.on_screen.diff(&self.next);
        if !changes.is_empty() {
            CrosstermBackend::new(&mut bytes).draw(changes.into_iter())?;
        }
        std::mem::swap(&mut self.on_screen, &mut self.next);
        if title != self.title {
            queue!(bytes, SetTitle(clean(&title)))?;
            self.title = title;
        }
        if bytes.is_empty() {
            return Ok(());
        }
        // A terminal that knows these marks shows the frame all at once.
        let mut frame = Vec::with_capacity(bytes.len() + 16);
        queue!(frame, BeginSynchronizedUpdate)?;
        frame.extend(bytes);
        queue!(frame, EndSynchronizedUpdate)?;
        let mut out = io::stdout().lock();
        out.write_all(&frame).and_then(|()| out.flush())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// After a hang-up there is nobody to write to, so failures here are no errors.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show,
            Print(RESTORE_TITLE)
        );
        let _ = terminal::disable_raw_mode();
    }
}
