package generator;

import static generator.Descriptors.newFamily;
import static generator.ScanSpec.fullScan;
import static generator.ThreadLocalClock.PAST_MILLIS;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.SnapshotDescription;
import org.apache.hadoop.hbase.client.SnapshotType;
import org.apache.hadoop.hbase.client.TableSnapshotScanner;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.mob.ExpiredMobFileCleaner;
import org.apache.hadoop.hbase.snapshot.SnapshotManifestV1;

/**
 * Writes the snapshot fixtures that require an HBase master, and exports them with ExportSnapshot.
 */
record ClusterFixtures(CorpusWriter corpus, MiniCluster cluster) {
  private static final long DAY_MILLIS = 86_400_000;

  void writeAll() throws Exception {
    writeDemo();
    writeSplitAndClone();
    writeMerge();
    writeMob();
    writeExpiredMob();
    writeManifestV1();
    writeSkipFlush();
  }

  private void writeDemo() throws Exception {
    var table =
        cluster.createTable(
            Descriptors.newTable(
                "demo",
                newFamily("item", 1)
                    .setCompressionType(Algorithm.SNAPPY)
                    .setDataBlockEncoding(DataBlockEncoding.FAST_DIFF),
                newFamily("price", 3).setCompressionType(Algorithm.GZ),
                newFamily("stock", 1)),
            "tea#");
    String[][] items = {
      {"coffee#espresso", "Espresso beans", "12.50", "40"},
      {"coffee#filter", "Filter roast", "9.80", "25"},
      {"tea#assam", "Assam leaves", "6.20", "60"},
      {"tea#sencha", "Sencha", "8.40", "15"},
      {"tea#winter", "Winter blend", "5.00", "3"},
    };
    for (String[] item : items) {
      table.put(item[0], "item:name", PAST_MILLIS, item[1]);
      table.put(item[0], "price:eur", PAST_MILLIS, item[2]);
      table.put(item[0], "stock:bags", PAST_MILLIS, item[3]);
    }
    table.put("coffee#filter", "price:eur", PAST_MILLIS + DAY_MILLIS, "98.00");
    table.flush();
    table.put("coffee#espresso", "price:eur", PAST_MILLIS + DAY_MILLIS, "12.90");
    table.put("coffee#espresso", "price:eur", PAST_MILLIS + 2 * DAY_MILLIS, "13.40");
    table.put("tea#assam", "stock:bags", PAST_MILLIS + DAY_MILLIS, "52");
    table.mutate(
        new Delete(toBytes("coffee#filter"))
            .addColumn(toBytes("price"), toBytes("eur"), PAST_MILLIS + DAY_MILLIS));
    table.mutate(new Delete(toBytes("tea#winter"), PAST_MILLIS + 2 * DAY_MILLIS));
    corpus.addSnapshot(
        "demo",
        table,
        fullScan().withMaxVersions(1),
        fullScan().withStartRow("tea#").withFamilies("price"));
  }

  /** Writes a split table and its clone. The clone contains reference files that point to links. */
  private void writeSplitAndClone() throws Exception {
    cluster.admin.createNamespace(NamespaceDescriptor.create("shop").build());
    var table = createPopulatedTable("shop:split.v2");
    table.put("row35", "f:q", PAST_MILLIS + 1, "in a file that the split links to");
    table.flush();
    byte[] region = cluster.admin.getRegions(table.name).get(0).getRegionName();
    cluster.admin.splitRegionAsync(region, toBytes("row20")).get();
    mutateRows(table, 2);
    corpus.addSnapshot("split", table, fullScan().withStartRow("row19").withStopRow("row21"));

    var name = TableName.valueOf("clone");
    cluster.admin.cloneSnapshot("split", name);
    var clone = new ClusterTable(cluster, name);
    mutateRows(clone, 3);
    corpus.addSnapshot("clone", clone);
  }

  private void writeMerge() throws Exception {
    var table = createPopulatedTable("merge", "row20");
    var regions = cluster.admin.getRegions(table.name).stream().map(RegionInfo::getRegionName);
    cluster.admin.mergeRegionsAsync(regions.toArray(byte[][]::new), false).get();
    mutateRows(table, 2);
    corpus.addSnapshot("merge", table, fullScan().withStartRow("row19").withStopRow("row21"));
  }

  private void writeMob() throws Exception {
    var table =
        cluster.createTable(
            Descriptors.newTable("mob", newFamily("f", 2).setMobEnabled(true).setMobThreshold(20)));
    for (int i = 0; i < 40; i++) {
      table.put("row%02d".formatted(i), "f:q", PAST_MILLIS, i + "*".repeat(i));
    }
    table.flush();
    mutateRows(table, 1);
    table.put("row30", "f:q", PAST_MILLIS, "a large value that overwrites another");
    corpus.addSnapshot("mob", table, fullScan().withMaxVersions(1).withStartRow("row25"));
  }

  /** Writes a store file that refers to a MOB file which HBase deleted after the TTL expired. */
  private void writeExpiredMob() throws Exception {
    var family = newFamily("f", 2).setMobEnabled(true).setMobThreshold(5);
    var table = cluster.createTable(Descriptors.newTable("mob-expired", family));
    table.put("expired", "f:q", PAST_MILLIS, "in a file that is removed");
    table.flush();
    table.put("live", "f:q", ThreadLocalClock.FUTURE_MILLIS, "in a file that stays");
    table.flush();
    cluster.admin.modifyColumnFamily(table.name, family.setTimeToLive(86_400).build());
    var cleaner = new ExpiredMobFileCleaner();
    cleaner.setConf(cluster.copyConfiguration());
    cleaner.cleanExpiredMobFiles("mob-expired", family.build());
    corpus.addSnapshot("mob-expired", table);
  }

  private void writeManifestV1() throws Exception {
    var table = createPopulatedTable("manifest-v1", "row20");
    table.exportSnapshot(
        new SnapshotDescription(
            "manifest-v1",
            table.name,
            SnapshotType.FLUSH,
            null,
            -1,
            SnapshotManifestV1.DESCRIPTOR_VERSION,
            null),
        corpus.resolvePath("snapshots/manifest-v1"));
    corpus.addExpectedScan("snapshots/manifest-v1", "manifest-v1", table, fullScan());
  }

  /**
   * A SKIPFLUSH snapshot omits unflushed mutations, so the expected cells come from a scan of the
   * snapshot instead of the table.
   */
  private void writeSkipFlush() throws Exception {
    var table = createPopulatedTable("skipflush");
    mutateRows(table, 2);
    table.exportSnapshot(
        new SnapshotDescription("skipflush", table.name, SnapshotType.SKIPFLUSH),
        corpus.resolvePath("snapshots/skipflush"));
    var restoreDirectory = new Path(TempDirectories.create("restore").toUri());
    corpus.addExpectedScan(
        "snapshots/skipflush",
        "skipflush",
        scan -> {
          try (var scanner =
              new TableSnapshotScanner(
                  cluster.copyConfiguration(), restoreDirectory, "skipflush", scan)) {
            return ClusterTable.collectCells(scanner);
          }
        },
        fullScan());
  }

  private ClusterTable createPopulatedTable(String name, String... splitRows) throws IOException {
    var table =
        cluster.createTable(
            Descriptors.newTable(name, newFamily("f", 2).setBlocksize(1024)), splitRows);
    for (int i = 0; i < 40; i++) {
      table.put("row%02d".formatted(i), "f:q", PAST_MILLIS, "value " + i);
    }
    table.flush();
    return table;
  }

  /** Adds a cell version to every ninth row, starting at {@code round}, and deletes other rows. */
  private static void mutateRows(TestTable table, int round) throws IOException {
    for (int i = round; i < 39; i += 9) {
      table.put("row%02d".formatted(i), "f:q", PAST_MILLIS + round, "change " + round);
      table.mutate(new Delete(toBytes("row%02d".formatted(i + 2)), PAST_MILLIS + round));
    }
  }
}
