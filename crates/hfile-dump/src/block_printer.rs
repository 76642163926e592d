//! Prints the block headers (`-h`) and the block layout (`--layout`).

use anyhow::Result;
use hfile_parse::{BlockHeader, BlockKind, Checksum};
use serde_json::json;

use crate::block_scanner::BlockScanner;
use crate::fields::{escape_to_string, fields};
use crate::input_file::InputFile;
use crate::output::Output;

/// Number of leading payload bytes that HBase prints with each header.
const PREVIEW_BYTES: usize = 32;

fn read_payload(input: &mut InputFile, header: &BlockHeader) -> hfile_parse::Result<Vec<u8>> {
    input.reader.read_payload(&mut input.source, header)
}

pub fn print_headers(input: &mut InputFile, output: &mut Output) -> Result<()> {
    output.write_text("Block Headers:")?;
    let Ok(last_data_block_offset) = u64::try_from(input.trailer.last_data_block_offset) else {
        return Ok(());
    };
    let mut scanner = BlockScanner::new(input, 0..input.trailer.offset);
    let mut offset = 0;
    while offset <= last_data_block_offset
        && let Some(result) = scanner.next_block(input, read_payload)?
    {
        let (header, payload) = match result {
            Ok(block) => block,
            Err(damage) => {
                damage.report(output)?;
                offset = damage.range.end;
                continue;
            }
        };
        offset = header.end();
        let next_header = input.reader.read_header(&mut input.source, offset);
        let fields = fields! {
            "blockType" => get_block_type_name(header.kind),
            "fileOffset" => header.offset,
            "headerSize" => header.header_size,
            "onDiskSizeWithoutHeader" => header.size - header.header_size,
            "uncompressedSizeWithoutHeader" => header.payload_size,
            "prevBlockOffset" => header.previous_offset,
            "isUseHBaseChecksum" => (input.trailer.major_version, input.trailer.minor_version) != (2, 0),
            "checksumType" => get_checksum_name(header.checksum),
            "bytesPerChecksum" => header.bytes_per_checksum,
            "onDiskDataSizeWithHeader" => header.checksummed_size,
            "getOnDiskSizeWithHeader" => header.size,
            "totalChecksumBytes" => header.size - header.checksummed_size,
            "dataBeginsWith" => escape_to_string(&payload[..payload.len().min(PREVIEW_BYTES)]),
            "nextBlockOnDiskSize" => next_header.map_or(-1, |next_header| next_header.size as i64),
        };
        output.write_record("header", &fields)?;
        output.write_text(format_args!("[{}]", fields.join("=", ", ")))?;
    }
    Ok(())
}

pub fn print_layout(input: &mut InputFile, output: &mut Output) -> Result<()> {
    output.write_text(format_args!(
        "Layout:\n{:>14} {:>10} {:>12}  type",
        "offset", "size", "uncompressed"
    ))?;
    let mut scanner = BlockScanner::new(input, 0..input.trailer.offset);
    while let Some(result) = scanner.next_block(input, read_payload)? {
        match result {
            Ok((header, _)) => {
                print_layout_row(
                    output,
                    header.offset..header.end(),
                    Some(header.payload_size),
                    get_block_type_name(header.kind),
                )?;
            }
            Err(damage) => {
                print_layout_row(output, damage.range.clone(), None, "DAMAGED")?;
                damage.report(output)?;
            }
        }
    }
    print_layout_row(output, input.trailer.offset..input.size, None, "TRAILER")
}

fn print_layout_row(
    output: &mut Output,
    range: std::ops::Range<u64>,
    uncompressed: Option<usize>,
    kind: &str,
) -> Result<()> {
    let (offset, size) = (range.start, range.end - range.start);
    let record =
        json!({ "offset": offset, "size": size, "uncompressed": uncompressed, "blockType": kind });
    let uncompressed = uncompressed.map_or("-".to_owned(), |size| size.to_string());
    output.write_item(
        "block",
        record,
        format_args!("{offset:>14} {size:>10} {uncompressed:>12}  {kind}"),
    )
}

fn get_block_type_name(kind: BlockKind) -> &'static str {
    match kind {
        BlockKind::Data => "DATA",
        BlockKind::EncodedData => "ENCODED_DATA",
        BlockKind::LeafIndex => "LEAF_INDEX",
        BlockKind::IntermediateIndex => "INTERMEDIATE_INDEX",
        BlockKind::RootIndex => "ROOT_INDEX",
        BlockKind::FileInfo => "FILE_INFO",
        BlockKind::BloomChunk => "BLOOM_CHUNK",
        BlockKind::Meta => "META",
        BlockKind::GeneralBloomMeta => "GENERAL_BLOOM_META",
        BlockKind::DeleteFamilyBloomMeta => "DELETE_FAMILY_BLOOM_META",
    }
}

fn get_checksum_name(checksum: Checksum) -> &'static str {
    match checksum {
        Checksum::None => "NULL",
        Checksum::Crc32 => "CRC32",
        Checksum::Crc32c => "CRC32C",
    }
}
