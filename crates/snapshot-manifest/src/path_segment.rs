//! Validates untrusted names before they are used in a path.

/// Returns whether `name` is a single, non-hidden path segment, which cannot escape its directory.
pub(crate) fn is_path_segment(name: &str) -> bool {
    let is_forbidden = |c: char| c.is_ascii_control() || c == '/' || c == '\\';
    !name.is_empty() && !name.starts_with('.') && !name.contains(is_forbidden)
}
