package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.client.ClientSideRegionScanner;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.fs.HFileSystem;
import org.apache.hadoop.hbase.snapshot.RestoreSnapshotHelper;

/** Restores the snapshot "large" once, and scans it as TableSnapshotInputFormat does. */
final class SnapshotReader {
  interface RowConsumer {
    void accept(Result row) throws Exception;
  }

  final List<RegionInfo> regions;
  private final Configuration conf = BaselineJob.createConfiguration();
  private final Path restoreDirectory = new Path(Files.createTempDirectory("restored").toUri());
  private final HFileSystem fs;
  private final TableDescriptor schema;

  SnapshotReader(String directory) throws IOException {
    var root = new Path("file:" + directory);
    conf.set("hbase.rootdir", root.toString());
    // HBase verifies block checksums only if the file system is an HFileSystem.
    fs = new HFileSystem(conf, true);
    var restoreResult =
        RestoreSnapshotHelper.copySnapshotForScanner(conf, fs, root, restoreDirectory, "large");
    schema = restoreResult.getTableDescriptor();
    regions = restoreResult.getRegionsToAdd().stream().sorted().toList();
  }

  void scan(Scan scan, RowConsumer consumer) throws Exception {
    for (RegionInfo region : regions) {
      scan(region, scan, consumer);
    }
  }

  void scan(RegionInfo region, Scan scan, RowConsumer consumer) throws Exception {
    var streamingScan = new Scan(scan).setCacheBlocks(false).setReadType(Scan.ReadType.STREAM);
    try (var scanner =
        new ClientSideRegionScanner(
            conf, fs, restoreDirectory, schema, region, streamingScan, null)) {
      for (Result row = scanner.next(); row != null; row = scanner.next()) {
        consumer.accept(row);
      }
    }
  }
}
