//! Counts tagged cells, and removes the tags that the user chose to drop.

use hb2bt_core::{Cell, Counters, Tag};

/// The categories in which tags are counted and dropped.
#[derive(Clone, Copy)]
pub(crate) enum TagKind {
    Ttl,
    /// Visibility labels and ACLs.
    Labels,
    Other,
}

impl TagKind {
    pub const ALL: [Self; 3] = [Self::Ttl, Self::Labels, Self::Other];

    fn from_tag(tag: &Tag<'_>) -> Self {
        match tag.code {
            Tag::TTL => Self::Ttl,
            Tag::ACL | Tag::VISIBILITY | Tag::VISIBILITY_FORMAT | Tag::VISIBILITY_TEXT => {
                Self::Labels
            }
            _ => Self::Other,
        }
    }

    /// Formats the name of the report counter for cells whose tags of this kind were dropped or kept.
    pub fn format_counter_name(self, is_dropped: bool) -> String {
        let name = ["cell_ttl", "labels", "other_tags"][self as usize];
        format!("{name}_{}", if is_dropped { "dropped" } else { "kept" })
    }
}

/// The kinds of tags that an export omits. All other tags are written.
#[derive(Clone, Copy)]
pub(crate) struct TagPolicy {
    pub drop_cell_ttl: bool,
    pub drop_labels: bool,
}

impl TagPolicy {
    fn is_dropped(self, kind: TagKind) -> bool {
        match kind {
            TagKind::Ttl => self.drop_cell_ttl,
            TagKind::Labels => self.drop_labels,
            TagKind::Other => false,
        }
    }
}

/// Applies a [`TagPolicy`] to the cells of one task.
pub(super) struct TagFilter {
    policy: TagPolicy,
    /// The number of cells with at least one tag of each kind.
    cell_counts: [u64; TagKind::ALL.len()],
    /// The encoded tags of the last tagged cell, without the dropped ones.
    kept_tags: Vec<u8>,
}

impl TagFilter {
    pub fn new(policy: TagPolicy) -> Self {
        Self {
            policy,
            cell_counts: Default::default(),
            kept_tags: Vec::new(),
        }
    }

    /// Counts the tags of `cell`, and returns the cell without its dropped tags.
    #[inline]
    pub fn filter_cell<'c>(&'c mut self, cell: Cell<'c>) -> Cell<'c> {
        if cell.tags.is_empty() {
            return cell;
        }
        self.kept_tags.clear();
        let mut has_kind = [false; TagKind::ALL.len()];
        for tag in cell.iter_tags() {
            let kind = TagKind::from_tag(&tag);
            has_kind[kind as usize] = true;
            if !self.policy.is_dropped(kind) {
                tag.write_to(&mut self.kept_tags);
            }
        }
        for (cell_count, has_kind) in self.cell_counts.iter_mut().zip(has_kind) {
            *cell_count += u64::from(has_kind);
        }
        Cell {
            tags: &self.kept_tags,
            ..cell
        }
    }

    /// Adds the numbers of tagged cells to `counters`.
    pub fn add_to_counters(&self, counters: &mut Counters) {
        for (kind, cell_count) in TagKind::ALL.into_iter().zip(self.cell_counts) {
            counters.add(
                &kind.format_counter_name(self.policy.is_dropped(kind)),
                cell_count,
            );
        }
    }
}
