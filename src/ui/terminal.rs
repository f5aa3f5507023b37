//! Takes over the terminal, sends it only the cells that have changed, and always gives it back.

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
/// These ask for buttons and the wheel alone. crossterm's command would also report every motion of
/// the pointer, and wake the console for each.
const CAPTURE_MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
const RELEASE_MOUSE: &str = "\x1b[?1006l\x1b[?1000l";
/// The two marks around a synchronized update take this many bytes.
const SYNC_MARK_BYTES: usize = 16;
/// Rust exits with this code after a panic on the main thread.
const PANIC_EXIT_CODE: i32 = 101;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);
static HAS_MOUSE: AtomicBool = AtomicBool::new(false);

/// The terminal, in raw mode and on its alternate screen. Dropping this restores the terminal, and
/// so does a panic on any thread.
pub struct Terminal {
    shown_frame: Buffer,
    next_frame: Buffer,
    shown_title: String,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(install_panic_hook);

        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        // If the next step fails, dropping this value restores the terminal.
        let terminal = Self {
            shown_frame: Buffer::default(),
            next_frame: Buffer::default(),
            shown_title: String::new(),
        };
        execute!(
            io::stdout(),
            Print(SAVE_TITLE),
            EnterAlternateScreen,
            EnableBracketedPaste,
            cursor::Hide
        )?;
        Ok(terminal)
    }

    /// Has the terminal report clicks and the wheel, until it is restored.
    pub fn capture_mouse(&self) -> io::Result<()> {
        HAS_MOUSE.store(true, Ordering::SeqCst);
        execute!(io::stdout(), Print(CAPTURE_MOUSE))
    }

    pub fn size() -> io::Result<Size> {
        terminal::size().map(Size::from)
    }

    /// Forgets what is on screen, so that the next frame is sent whole.
    pub fn forget(&mut self) {
        self.shown_frame = Buffer::default();
    }

    /// Draws a frame, and sends whatever has changed in a single write.
    pub fn show(
        &mut self,
        size: Size,
        title: String,
        draw: impl FnOnce(&mut Buffer),
    ) -> io::Result<()> {
        let area = Rect::new(0, 0, size.width, size.height);
        let mut update = Vec::new();
        if self.shown_frame.area != area {
            self.shown_frame = Buffer::empty(area);
            queue!(update, Clear(ClearType::All))?;
        }

        self.next_frame.resize(area);
        draw(&mut self.next_frame);
        let changed_cells = self.shown_frame.diff(&self.next_frame);
        if !changed_cells.is_empty() {
            CrosstermBackend::new(&mut update).draw(changed_cells.into_iter())?;
        }
        std::mem::swap(&mut self.shown_frame, &mut self.next_frame);

        if title != self.shown_title {
            queue!(update, SetTitle(clean(&title)))?;
            self.shown_title = title;
        }
        if update.is_empty() {
            return Ok(());
        }
        write_synchronized(&update)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Writes an update between two marks. A terminal that knows them shows it all at once.
fn write_synchronized(update: &[u8]) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(update.len() + SYNC_MARK_BYTES);
    queue!(bytes, BeginSynchronizedUpdate)?;
    bytes.extend_from_slice(update);
    queue!(bytes, EndSynchronizedUpdate)?;

    let mut stdout = io::stdout().lock();
    stdout.write_all(&bytes)?;
    stdout.flush()
}

fn install_panic_hook() {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report_panic(panic);
        // A console whose watcher has died would go on showing an outdated board.
        std::process::exit(PANIC_EXIT_CODE);
    }));
}

fn restore() {
    if !IS_TAKEN.swap(false, Ordering::SeqCst) {
        return;
    }
    // After a hang-up there is no terminal left to restore, so failures here are expected.
    if HAS_MOUSE.swap(false, Ordering::SeqCst) {
        execute!(io::stdout(), Print(RELEASE_MOUSE)).ok();
    }
    execute!(
        io::stdout(),
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show,
        Print(RESTORE_TITLE)
    )
    .ok();
    terminal::disable_raw_mode().ok();
}
