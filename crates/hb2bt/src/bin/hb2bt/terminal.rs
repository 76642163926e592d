//! Writes lines and the progress bar to standard error.

use std::io::{self, Write};
use std::sync::LazyLock;

use hfile_parse::escape::is_terminal_control;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

static PROGRESS_BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{prefix} [{wide_bar}]\n{wide_msg}");
    ProgressBar::hidden().with_style(style.expect("a valid template").progress_chars("=> "))
});

/// Escapes control and bidirectional characters, so that names from files and servers cannot move
/// the cursor or forge an output line.
pub fn escape_control_chars(text: &str) -> String {
    replace_control_chars(text, |c| c.escape_default().to_string())
}

fn replace_control_chars(text: &str, escape: fn(char) -> String) -> String {
    text.chars()
        .map(|c| {
            if is_terminal_control(c) {
                escape(c)
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// Prints `line` to standard error, ignoring write errors.
pub fn print_message(line: &str) {
    write_line(escape_control_chars(line));
}

/// Prints `value` to standard error as one line, ignoring write errors.
pub fn print_json_line(value: &serde_json::Value) {
    let escape = |c: char| format!("\\u{:04x}", u32::from(c));
    write_line(replace_control_chars(&value.to_string(), escape));
}

/// Uses one write, so that the lines of processes that share a log file do not interleave.
fn write_line(line: String) {
    PROGRESS_BAR.suspend(|| io::stderr().write_all((line + "\n").as_bytes()).ok());
}

/// Clears the progress bar until its next redraw, so that output does not overwrite its line.
pub fn hide_progress_bar() {
    if !PROGRESS_BAR.is_hidden() {
        PROGRESS_BAR.finish_and_clear();
        PROGRESS_BAR.set_draw_target(ProgressDrawTarget::hidden());
    }
}

/// Draws the bar at `position` of `length`, with `message` on the line below it.
pub fn draw_progress_bar(prefix: &str, position: u64, length: u64, message: &str) {
    if PROGRESS_BAR.is_hidden() {
        PROGRESS_BAR.reset();
        PROGRESS_BAR.set_draw_target(ProgressDrawTarget::stderr());
    }
    PROGRESS_BAR.set_prefix(escape_control_chars(prefix));
    PROGRESS_BAR.set_length(length);
    PROGRESS_BAR.set_position(position);
    PROGRESS_BAR.set_message(escape_control_chars(message));
}
