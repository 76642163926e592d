package generator;

import static org.apache.hadoop.hbase.regionserver.StoreFileWriter.ENABLE_HISTORICAL_COMPACTION_FILES;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.KeepDeletedCells;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.regionserver.BloomType;

/** A schema of one to three families with random settings, which supports random alterations. */
final class RandomSchema {
  /** A block size large enough that every store file of a history has a single data block. */
  static final int SINGLE_BLOCK_BYTES = 65_536;

  private final SeededRandom random;
  private final String tableName;
  private final List<ColumnFamilyDescriptorBuilder> families = new ArrayList<>();
  private final boolean allowsRetention;
  private int nextFamilyIndex;

  /** {@code allowsRetention} is true if any family may have a TTL or KEEP_DELETED_CELLS. */
  RandomSchema(SeededRandom random, String tableName, boolean allowsRetention) {
    this.allowsRetention = allowsRetention;
    this.random = random;
    this.tableName = tableName;
    for (int count = random.chooseOneOf(1, 1, 2, 2, 3); count > 0; count--) {
      addFamily();
    }
  }

  TableDescriptor getDescriptor() {
    return Descriptors.newTable(tableName, families);
  }

  void applyRandomChange() {
    if (families.size() < 3 && random.isOneIn(4)) {
      addFamily();
    } else if (families.size() > 1 && random.isOneIn(3)) {
      families.remove(random.nextIntInclusive(0, families.size() - 1));
    } else {
      randomizeSettings(random.choose(families));
    }
  }

  /**
   * Adds a family. The settings chosen in this method never change, because HBaseBugFilter depends
   * on them.
   */
  private void addFamily() {
    var family =
        Descriptors.newFamily("f" + nextFamilyIndex++, 1)
            // With these limits any two files qualify for a minor compaction, which selects at most
            // three.
            .setConfiguration("hbase.hstore.compaction.min", "2")
            .setConfiguration("hbase.hstore.compaction.max", random.chooseOneOf("2", "3"));
    family.setBlocksize(
        random.chooseOneOf(16, 64, 200, 1024, SINGLE_BLOCK_BYTES, SINGLE_BLOCK_BYTES));
    if (random.isOneIn(2)) {
      // With the clock in 2100 the files appear old, so by default a compaction would clear the
      // sequence ids of their cells.
      family.setConfiguration(HConstants.KEEP_SEQID_PERIOD, "99999");
    }
    if (random.isOneIn(4)) {
      family.setNewVersionBehavior(true);
    } else if (random.isOneIn(8)) {
      family.setConfiguration(ENABLE_HISTORICAL_COMPACTION_FILES, "true");
    }
    randomizeSettings(family);
    families.add(family);
  }

  private void randomizeSettings(ColumnFamilyDescriptorBuilder family) {
    int maxVersions = random.chooseOneOf(1, 1, 2, 3, 5, Descriptors.ALL_VERSIONS);
    boolean hasTtl = allowsRetention && random.isOneIn(2);
    family
        .setMinVersions(0)
        .setMaxVersions(maxVersions)
        .setTimeToLive(hasTtl ? random.nextIntInclusive(3, 16) : HConstants.FOREVER)
        .setMinVersions(hasTtl ? random.nextIntInclusive(0, Math.min(maxVersions - 1, 2)) : 0)
        .setKeepDeletedCells(
            allowsRetention
                ? random.chooseOneOf(KeepDeletedCells.values())
                : KeepDeletedCells.FALSE)
        .setCompressionType(
            random.isOneIn(2) ? Algorithm.NONE : random.choose(HFileFormatFixtures.CODECS))
        .setDataBlockEncoding(random.chooseOneOf(DataBlockEncoding.values()))
        .setCompressTags(random.isOneIn(2))
        .setBloomFilterType(random.chooseOneOf(BloomType.NONE, BloomType.ROW, BloomType.ROWCOL));
  }
}
