//! Holds the terminal together with its input, and turns that input into messages.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crossterm::event::{Event, EventStream, KeyEventKind};
use futures_core::Stream;
use ratatui::layout::Size;

use crate::ui::message::Msg;
use crate::ui::mouse::MouseInput;
use crate::ui::terminal::Terminal;
use crate::{Error, Result};

/// Dropping this stops the reading of keys and restores the terminal, for another program to use.
pub struct Tty {
    events: EventStream,
    pub terminal: Terminal,
}

impl Tty {
    pub fn open(uses_mouse: bool) -> Result<Self> {
        let terminal = Terminal::take()?;
        if uses_mouse {
            terminal.capture_mouse()?;
        }
        Ok(Self {
            events: EventStream::new(),
            terminal,
        })
    }

    /// Returns input that has already arrived, without waiting for any.
    pub async fn waiting_input(&mut self) -> Result<Option<Msg>> {
        match poll_fn(|context| Poll::Ready(self.poll_input(context))).await {
            Poll::Ready(input) => input.map(Some),
            Poll::Pending => Ok(None),
        }
    }

    fn poll_input(&mut self, context: &mut Context) -> Poll<Result<Msg>> {
        Poll::Ready(
            match ready!(Pin::new(&mut self.events).poll_next(context)) {
                Some(Ok(event)) => Ok(to_message(event)),
                Some(Err(error)) => Err(error.into()),
                None => Err(Error::new("the terminal has closed")),
            },
        )
    }
}

/// Waits for input. While another program has the terminal, it waits for ever.
pub async fn wait_for_input(tty: Option<&mut Tty>) -> Result<Msg> {
    match tty {
        Some(tty) => poll_fn(|context| tty.poll_input(context)).await,
        None => pending().await,
    }
}

fn to_message(event: Event) -> Msg {
    match event {
        Event::Key(key) if key.kind == KeyEventKind::Press => Msg::Key(key),
        Event::Paste(text) => Msg::Paste(text),
        Event::Mouse(mouse) => MouseInput::from_event(mouse).map_or(Msg::Tick, Msg::Mouse),
        Event::Resize(width, height) => Msg::Resize(Size::new(width, height)),
        _ => Msg::Tick,
    }
}
