//! A condition that is checked before each modification of a location.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::error::{BackendResult, ErrorKind};

type Condition = dyn Fn() -> Result<(), String> + Send + Sync;

/// All guards compare as equal, because a guard is not part of a location's identity.
#[derive(Clone, Default)]
pub(crate) struct WriteGuard(pub Option<Arc<Condition>>);

impl WriteGuard {
    pub fn check(&self) -> BackendResult<()> {
        (self.0.as_ref()).map_or(Ok(()), |condition| condition().map_err(ErrorKind::Other))
    }
}

impl PartialEq for WriteGuard {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for WriteGuard {}

impl PartialOrd for WriteGuard {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for WriteGuard {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for WriteGuard {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
