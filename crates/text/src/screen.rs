//! Where text is shown: how wide it may be, and whether it may have colour.

use std::borrow::Cow;
use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use terminal_size::{Height, Width, terminal_size_of};
use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use crate::Printable;

/// For a terminal that does not know its size, as one in a container may not.
const USUAL_WIDTH: usize = 80;
const MIN_WIDTH: usize = 20;

/// What a state means for the reader.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Good,
    Doubtful,
    Bad,
}

impl Tone {
    pub(crate) fn style(self) -> Style {
        match self {
            Self::Good => AnsiColor::Green.on_default(),
            Self::Doubtful => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

/// The default is a pipe: no limit and no colour.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    pub(crate) width: Option<usize>,
    pub(crate) has_colour: bool,
    has_footers: bool,
}

impl Screen {
    pub fn stdout() -> Self {
        Self::of(io::stdout().is_terminal(), terminal_size_of(io::stdout()))
    }

    pub fn stderr() -> Self {
        Self::of(io::stderr().is_terminal(), terminal_size_of(io::stderr()))
    }

    fn of(is_terminal: bool, size: Option<(Width, Height)>) -> Self {
        if !is_terminal {
            return Self::default();
        }
        let width = size.map(|(Width(width), _)| width);
        let width = width.or_else(|| env::var("COLUMNS").ok()?.parse().ok().filter(|&it| it > 0));
        Self {
            width: Some(width.map_or(USUAL_WIDTH, usize::from).max(MIN_WIDTH)),
            has_colour: env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
                && env::var_os("TERM").is_none_or(|it| it != "dumb"),
            has_footers: true,
        }
    }

    pub(crate) fn widened(self) -> Self {
        Self {
            width: None,
            has_footers: true,
            ..self
        }
    }

    /// Whether output must fit a terminal, which gets the short form. A pipe and `-o wide` get the long one.
    pub fn is_narrow(self) -> bool {
        self.width.is_some()
    }

    /// Whether totals and legends may follow a table. A script would take them for rows.
    pub fn has_footers(self) -> bool {
        self.has_footers
    }

    /// `text`, made printable, and in colour if there may be any.
    pub fn paint(self, text: impl Display, tone: Tone) -> String {
        let style = if self.has_colour {
            tone.style()
        } else {
            Style::new()
        };
        format!("{style}{}{style:#}", Printable(text))
    }

    /// `text`, made printable and wrapped, with a newline at its end.
    pub fn prose(self, text: impl Display) -> String {
        self.hanging("", text)
    }

    /// As [`Self::prose`], after `lead`. Further lines are indented by as much.
    pub fn hanging(self, lead: &str, text: impl Display) -> String {
        let (lead, text) = (Printable(lead).to_string(), Printable(text).to_string());
        let Some(width) = self.width else {
            return format!("{lead}{text}\n");
        };
        let lines = wrap(&text, width.saturating_sub(lead.width()).max(MIN_WIDTH / 2));
        let next_line = format!("\n{}", " ".repeat(lead.width()));
        format!("{lead}{}\n", lines.join(&next_line))
    }
}

/// As [`crate::log`], but wrapped on a terminal.
pub fn warn(message: impl Display) {
    let lines = Screen::stderr().hanging("podlease: ", message);
    let _ = io::stderr().write_all(lines.as_bytes());
}

/// No line ends at a hyphen, so that flags and the names of pods stay whole.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    textwrap::wrap(
        text,
        Options::new(width).word_splitter(WordSplitter::NoHyphenation),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_not_broken_at_a_hyphen() {
        assert_eq!(wrap("run gc --dry-run", 14), ["run gc", "--dry-run"]);
    }

    #[test]
    fn no_line_is_too_wide_and_nothing_is_lost() {
        let text = "a `stray tick, /a/very/long/path/with/no/space and 日本語のポッド名前";
        for width in 2..60 {
            let lines = wrap(text, width);
            assert!(lines.iter().all(|it| it.width() <= width), "{lines:?}");
            assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
