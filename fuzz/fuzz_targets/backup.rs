//! Fuzzes the parser of a backup image's manifest.
#![no_main]

use snapshot_manifest::BackupImage;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(image) = BackupImage::from_protobuf(bytes) else {
        return;
    };
    for table in &image.tables {
        let Ok(chain) = image.list_restore_chain(table) else {
            continue;
        };
        assert_eq!(chain.is_empty(), !image.is_incremental);
        for (index, ancestor) in chain.iter().enumerate() {
            assert_eq!(ancestor.is_incremental, index > 0);
            assert!(ancestor.tables.contains(table));
            assert!(!ancestor.id.contains('/') && ancestor.id != "..");
        }
        assert!(chain.is_sorted_by_key(|ancestor| ancestor.start_millis));
    }
});
