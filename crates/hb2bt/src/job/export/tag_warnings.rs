//! Reports the effect that loading an export into HBase has on its cells' tags.

use crate::job::report::Report;
use crate::sink::export::{ExportFormat, TagKind};

/// Adds a problem or a note to `report` for each kind of exported tag that HBase may not honor.
pub(super) fn add_tag_warnings(format: ExportFormat, report: &mut Report) {
    let [ttl_count, label_count, custom_count] =
        TagKind::ALL.map(|kind| report.total.counts.get(&kind.format_counter_name(false)));
    if format == ExportFormat::HFile {
        report.notes.extend((label_count > 0).then(|| {
            format!(
                "{label_count} cells keep their visibility labels or ACLs. HBase enforces these only \
                 if its security coprocessors run, and labels are ordinals from the source's \
                 hbase:labels table"
            )
        }));
        return;
    }
    let describe_loss = |cell_count: u64, tags: &str| {
        format!(
            "{cell_count} cells have {tags} that are in the files, but that HBase's Import discards"
        )
    };
    for (cell_count, tags, effect, flag) in [
        (ttl_count, "TTLs", "never expire", "--drop-cell-ttl"),
        (
            label_count,
            "visibility labels or ACLs",
            "lose their access control",
            "--drop-labels",
        ),
    ] {
        report.problems.extend((cell_count > 0).then(|| {
            format!(
                "{}, so the imported cells would {effect}; pass --format hfile to keep the tags, \
                 or {flag} to drop them",
                describe_loss(cell_count, tags)
            )
        }));
    }
    (report.notes).extend((custom_count > 0).then(|| describe_loss(custom_count, "custom tags")));
}
