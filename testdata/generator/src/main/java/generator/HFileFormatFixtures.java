package generator;

import static generator.Descriptors.newFamily;
import static generator.ScanSpec.fullScan;
import static generator.ThreadLocalClock.PAST_MILLIS;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.ArrayBackedTag;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.util.Bytes;

/** Writes the fixtures that cover HFile codecs, encodings, tags, checksums and index depths. */
record HFileFormatFixtures(CorpusWriter corpus, LocalHBase hbase) {
  /**
   * Excludes BZIP2, which needs a replacement for Hadoop's native library, and LZMA, for which
   * HBase 2.6.1 has no codec.
   */
  static final List<Algorithm> CODECS =
      List.of(
          Algorithm.GZ,
          Algorithm.SNAPPY,
          Algorithm.LZ4,
          Algorithm.LZO,
          Algorithm.ZSTD,
          Algorithm.BROTLI);

  /** A tag type that HBase reserves for applications, and that therefore affects no scan. */
  private static final byte CUSTOM_TAG_TYPE = 70;

  void writeAll() throws Exception {
    writeFormats();
    writeBzip2();
    writeDeepIndex();
    for (var encoding : DataBlockEncoding.values()) {
      writeStandaloneHFile(
          toKebabCase(encoding), newFamily("f", 9).setDataBlockEncoding(encoding), false);
      writeStandaloneHFile(
          toKebabCase(encoding) + "-tags", newFamily("f", 9).setDataBlockEncoding(encoding), true);
    }
    for (var codec : CODECS) {
      writeStandaloneHFile(toKebabCase(codec), newFamily("f", 9).setCompressionType(codec), false);
    }
    try (var table = hbase.createTable(Descriptors.newTable("empty", newFamily("f", 1)), "m")) {
      corpus.addSnapshot("empty", table);
    }
  }

  private void writeFormats() throws Exception {
    var families = new ArrayList<ColumnFamilyDescriptorBuilder>();
    for (var codec : CODECS) {
      families.add(newFamily(toKebabCase(codec), 2).setCompressionType(codec));
    }
    for (var encoding : DataBlockEncoding.values()) {
      families.add(newFamily(toKebabCase(encoding), 2).setDataBlockEncoding(encoding));
    }
    families.add(
        newFamily("plain-tags", 2)
            .setDataBlockEncoding(DataBlockEncoding.FAST_DIFF)
            .setCompressTags(false));
    writeSameCellsToFamilies("formats", families);
  }

  private void writeBzip2() throws Exception {
    writeSameCellsToFamilies(
        "bzip2", List.of(newFamily("f", 2).setCompressionType(Algorithm.BZIP2)));
  }

  private void writeSameCellsToFamilies(String name, List<ColumnFamilyDescriptorBuilder> families)
      throws Exception {
    families.forEach(family -> family.setBlocksize(1024));
    try (var table = hbase.createTable(Descriptors.newTable(name, families))) {
      for (var family : table.getDescriptor().getColumnFamilies()) {
        for (Cell cell : createCells(family.getName(), 30, true)) {
          table.mutate(
              new Put(cell.getRowArray(), cell.getRowOffset(), cell.getRowLength()).add(cell));
        }
        if (family.getCompressionType() != Algorithm.NONE) {
          // The value exceeds the codecs' 256 KiB buffer, so its block has several chunks.
          table.put(
              "row015", family.getNameAsString() + ":large", PAST_MILLIS, "chunk ".repeat(45_000));
        }
      }
      corpus.addSnapshot(name, table, fullScan().withStartRow("row016").withStopRow("row023"));
    }
  }

  private void writeDeepIndex() throws Exception {
    var family =
        newFamily("f", 1)
            .setBlocksize(64)
            .setBloomFilterType(BloomType.ROWCOL)
            .setConfiguration("hbase.hstore.checksum.algorithm", "CRC32")
            .setConfiguration("hbase.hstore.bytes.per.checksum", "64")
            .setConfiguration("hfile.index.block.max.size", "128")
            .setConfiguration("hfile.index.block.min.entries", "2");
    try (var table = hbase.createTable(Descriptors.newTable("deep-index", family))) {
      for (int i = 0; i < 200; i++) {
        table.put("row%03d".formatted(i), "f:q", PAST_MILLIS + i, "value " + i);
      }
      corpus.addSnapshot(
          "deep-index",
          table,
          fullScan().withStartRow("row077").withStopRow("row131"),
          fullScan().withStartRow("row199"));
    }
  }

  /**
   * Writes a standalone HFile of a few blocks. Its expected cells come from a scan after a bulk
   * load.
   */
  private void writeStandaloneHFile(
      String name, ColumnFamilyDescriptorBuilder builder, boolean withTags) throws Exception {
    var family = builder.setBlocksize(200).build();
    var file = new Path(corpus.resolvePath("hfiles/" + name).toUri());
    hbase.writeFile(
        file,
        family,
        Map.of(HStoreFile.BULKLOAD_TIME_KEY, Bytes.toBytes(PAST_MILLIS)),
        createCells(family.getName(), 4, withTags));
    var stagedFile = new Path(hbase.root, "staging/tiny");
    FileUtil.copy(hbase.fs, file, hbase.fs, stagedFile, false, hbase.conf);
    try (var table = hbase.createTable(Descriptors.newAllVersionsTable("tiny", List.of("f")))) {
      table.bulkLoad(new byte[0], family.getName(), true, List.of(stagedFile));
      corpus.addExpectedScan("hfiles/" + name, null, table, fullScan());
    }
  }

  /**
   * Returns puts with shared prefixes, repeated fields and empty fields, which the data block
   * encodings handle as special cases.
   */
  private static List<Cell> createCells(byte[] family, int rowCount, boolean withTags) {
    var cells = new ArrayList<Cell>();
    for (int i = 0; i < rowCount; i++) {
      byte[] row = Bytes.toBytes("row%03d".formatted(i));
      String[][] columns = {
        {"", "v" + i},
        {"name", "same"},
        {"name", "same"},
        {"name\\x00\\xFF", i % 2 == 0 ? "" : "\\x09"}
      };
      for (String[] column : columns) {
        int cellIndex = cells.size();
        var tags = new ArrayList<Tag>();
        for (int tagIndex = 0; withTags && tagIndex < cellIndex % 3; tagIndex++) {
          tags.add(new ArrayBackedTag(CUSTOM_TAG_TYPE, "tag" + (cellIndex + tagIndex) % 5));
        }
        var cell =
            new KeyValue(
                row,
                family,
                Bytes.toBytesBinary(column[0]),
                PAST_MILLIS + cellIndex / 2 * 997L,
                Bytes.toBytesBinary(column[1]),
                tags);
        cell.setSequenceId(cellIndex * 50L);
        cells.add(cell);
      }
    }
    return cells;
  }

  private static String toKebabCase(Enum<?> setting) {
    return setting.name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
