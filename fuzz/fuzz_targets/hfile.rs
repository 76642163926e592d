//! Fuzzes a complete HFile: trailer, file info, block index, block headers, scans and seeks.
#![no_main]

use hfile_parse::{Cells, HFile, Options, Result, Trailer};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(mut bytes) = hb2bt_fuzz::restore_trailer_padding(input) else {
        let _ = HFile::parse(input);
        return;
    };
    let mut offset = 0;
    while let Some(size) = bytes.get_mut(offset..).and_then(repair_checksums) {
        offset += size;
    }
    let _ = check_scans(&bytes).map_err(hb2bt_fuzz::assert_printable);
    let _ = read_in_salvage_mode(&bytes);
});

/// Recomputes the checksums of the block at the start of `block`, and returns the block's size.
fn repair_checksums(block: &mut [u8]) -> Option<usize> {
    let read_u32 =
        |offset: usize| Some(u32::from_be_bytes(*block.get(offset..)?.first_chunk()?) as usize);
    let (size, bytes_per_checksum, checksummed_size) =
        (33 + read_u32(8)?, read_u32(25)?, read_u32(29)?);
    let compute_checksum = match block[24] {
        1 => crc32fast::hash,
        _ => crc_fast::crc32_iscsi,
    };
    let (data, checksums) = block
        .get_mut(..size)?
        .split_at_mut_checked(checksummed_size)?;
    if checksummed_size + 4 * checksummed_size.div_ceil(bytes_per_checksum.max(1)) != size {
        return None;
    }
    for (chunk, checksum) in data
        .chunks(bytes_per_checksum.max(1))
        .zip(checksums.as_chunks_mut().0)
    {
        *checksum = compute_checksum(chunk).to_be_bytes();
    }
    Some(size)
}

fn check_scans(mut bytes: &[u8]) -> Result<()> {
    let file = HFile::parse(bytes)?;
    let _ = (file.info().time_range(), file.info().compacted_files());
    let _ = file.read_bloom_metadata(&mut bytes);
    let _ = file.index_reader()?.read_mid_key(&mut bytes);

    let keys = file.root_index().entries().map(|entry| entry.key);
    let rows = Vec::from_iter(keys.chain(file.info().last_key()).map(|key| key.row));
    if let Some(&last) = rows.last() {
        let middle = &[rows[rows.len() / 2], &[0]].concat();
        for (start, stop) in [(&middle[..], last), (last, b""), (b"", middle)] {
            let _ = file
                .cells_in_range(bytes, start, stop)
                .and_then(|cells| count_cells(cells, start, stop));
        }
    }
    assert_eq!(
        count_cells(file.cells(bytes)?, b"", b"")?,
        file.trailer().entry_count
    );
    Ok(())
}

fn count_cells(mut cells: Cells<&[u8]>, start: &[u8], stop: &[u8]) -> Result<u64> {
    let mut cell_count = 0;
    while let Some(cell) = cells.next_cell()? {
        assert!(start <= cell.row && (stop.is_empty() || cell.row < stop));
        cell_count += 1;
    }
    Ok(cell_count)
}

fn read_in_salvage_mode(mut bytes: &[u8]) -> Result<()> {
    let size = bytes.len() as u64;
    let trailer = Trailer::read(&mut bytes, size)?;
    let (_, mut reader) = HFile::open_for_salvage(&mut bytes, &trailer, &Options::default())?;
    let header = reader.read_header(&mut bytes, 0)?;
    reader.read_cells(&mut bytes, &header, &mut Default::default())
}
