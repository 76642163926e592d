package generator;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.SnapshotDescription;
import org.apache.hadoop.hbase.client.SnapshotType;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.snapshot.ExportSnapshot;
import org.apache.hadoop.hbase.tool.BulkLoadHFilesTool;

/** A table in a {@link MiniCluster}, accessed through the HBase client API. */
final class ClusterTable implements TestTable {
  final TableName name;
  final Table client;
  private final MiniCluster cluster;

  ClusterTable(MiniCluster cluster, TableName name) throws IOException {
    this.cluster = cluster;
    this.name = name;
    client = cluster.connection.getTable(name);
  }

  @Override
  public void mutate(Mutation mutation) throws IOException {
    if (mutation instanceof Put put) {
      client.put(put);
    } else {
      client.delete((Delete) mutation);
    }
  }

  @Override
  public void flush() throws IOException {
    cluster.admin.flush(name);
  }

  /** Bulk-loads a copy of {@code directory}, because BulkLoadHFilesTool moves its input files. */
  void bulkLoad(Path directory) throws Exception {
    var copy = TempDirectories.create("bulk-load");
    FileUtils.copyDirectory(directory.toFile(), copy.toFile());
    cluster.runTool(
        new BulkLoadHFilesTool(cluster.copyConfiguration()), copy.toString(), name.toString());
  }

  @Override
  public void exportSnapshot(String snapshot, Path directory) throws Exception {
    exportSnapshot(new SnapshotDescription(snapshot, name, SnapshotType.FLUSH), directory);
  }

  void exportSnapshot(SnapshotDescription snapshot, Path directory) throws Exception {
    cluster.admin.snapshot(snapshot);
    // The local file system provides no checksums for ExportSnapshot to compare.
    cluster.runTool(
        new ExportSnapshot(),
        "-snapshot",
        snapshot.getName(),
        "-copy-to",
        directory.toUri().toString(),
        "-mappers",
        "1",
        "-no-checksum-verify");
  }

  @Override
  public List<Cell> scan(Scan scan) throws IOException {
    try (var scanner = client.getScanner(scan)) {
      return collectCells(scanner);
    }
  }

  static List<Cell> collectCells(Iterable<Result> results) {
    var cells = new ArrayList<Cell>();
    for (Result result : results) {
      if (!result.isEmpty()) {
        cells.addAll(result.listCells());
      }
    }
    return cells;
  }
}
