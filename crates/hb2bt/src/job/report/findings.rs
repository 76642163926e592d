//! Deduplicates and truncates a report's problems and notes.

use std::collections::HashMap;

/// A failed disk can damage every file.
const MAX_PROBLEM_COUNT: usize = 1000;

/// Deduplicates `problems`, and replaces those beyond the limit with `and N more`. That number
/// includes the problems that an earlier truncation replaced.
pub(super) fn truncate_problems(mut problems: Vec<String>) -> Vec<String> {
    let mut omitted_count = 0u64;
    problems.retain(|problem| {
        let count = || {
            problem
                .strip_prefix("and ")?
                .strip_suffix(" more")?
                .parse()
                .ok()
        };
        count()
            .map(|count| omitted_count = omitted_count.saturating_add(count))
            .is_none()
    });
    let mut problems = deduplicate_findings(problems);
    let excess_count = problems.len().saturating_sub(MAX_PROBLEM_COUNT) as u64;
    omitted_count = omitted_count.saturating_add(excess_count);
    problems.truncate(MAX_PROBLEM_COUNT);
    problems.extend((omitted_count > 0).then(|| format!("and {omitted_count} more")));
    problems
}

/// Keeps the first occurrence of each finding. A finding that starts with `N cells` counts one
/// shard's cells, so the numbers of otherwise equal findings are added.
pub(super) fn deduplicate_findings(findings: Vec<String>) -> Vec<String> {
    let (mut distinct, mut indexes) = (Vec::<(Option<u64>, &str)>::new(), HashMap::new());
    for finding in &findings {
        let counted = (finding.split_once(" cells "))
            .and_then(|(count, text)| Some((Some(count.parse().ok()?), text)));
        let (count, text) = counted.unwrap_or((None, finding));
        let index = *indexes.entry((count.is_some(), text)).or_insert_with(|| {
            distinct.push((count.and(Some(0)), text));
            distinct.len() - 1
        });
        let sum = &mut distinct[index].0;
        *sum = sum.zip(count).map(|(sum, count)| sum.saturating_add(count));
    }
    let format_finding = |(count, text): (Option<u64>, &str)| match count {
        Some(count) => format!("{count} cells {text}"),
        None => text.to_owned(),
    };
    distinct.into_iter().map(format_finding).collect()
}
