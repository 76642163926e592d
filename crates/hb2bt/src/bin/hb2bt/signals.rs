//! Cancels the job when the process receives a termination signal.

use hb2bt::Progress;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Cancels the job on the first termination signal, and exits the process on the second.
pub fn install_signal_handler(progress: &Progress) {
    // `nohup` ignores SIGHUP, and a handler would replace that disposition.
    let hangup = (is_signal_ignored(SIGHUP) == Some(false)).then_some(SIGHUP);
    // If installation fails, a signal kills the process, and the job can still be resumed.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup)) else {
        return;
    };
    let progress = progress.clone();
    std::thread::spawn(move || {
        for _ in signals.forever() {
            if progress.is_cancelled() {
                std::process::exit(2);
            }
            progress.cancel();
            tracing::warn!("Stopping. Interrupt again to exit immediately.");
        }
    });
}

/// Returns `None` on a system without Linux's `/proc`.
fn is_signal_ignored(signal: i32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = (status.lines()).find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? & (1 << (signal - 1)) != 0)
}
