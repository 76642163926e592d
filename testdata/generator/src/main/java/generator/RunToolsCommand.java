package generator;

import com.google.gson.Gson;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.TreeSet;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.HashTable.TableHash;
import org.apache.hadoop.hbase.mapreduce.Import;
import org.apache.hadoop.hbase.mapreduce.SyncTable;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.mapreduce.Counters;

/**
 * {@code run-tools PLAN}: runs HBase's Import, bulk load, hash reader and SyncTable on files that
 * hb2bt wrote. testdata/README.md describes the plan format.
 */
final class RunToolsCommand implements Command {
  /** One JSON line of the plan. An omitted field is null unless it has a default. */
  private static final class Job {
    String job;
    String from;
    String table;
    List<String> families;
    List<String> splits = List.of();
    List<String> absent = List.of();
    String out;
    String gets;
  }

  private MiniCluster cluster;
  private int tableCount;

  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(args, "PLAN");
    for (String line : Files.readAllLines(Path.of(args.get(0)))) {
      try {
        Job job = new Gson().fromJson(line, Job.class);
        Files.writeString(
            Path.of(job.out),
            switch (job.job) {
              case "import", "bulk-load" -> loadAndScan(job);
              case "read-hashes" -> readHashes(job);
              case "sync-table" -> syncTable(job);
              default -> throw new IllegalArgumentException("unknown job type " + job.job);
            });
      } catch (Exception error) {
        throw new IllegalStateException("job failed: " + line, error);
      }
    }
  }

  private String loadAndScan(Job job) throws Exception {
    String name = Objects.requireNonNullElse(job.table, "loaded-" + tableCount++);
    var table =
        getOrStartCluster()
            .createTable(
                Descriptors.newAllVersionsTable(name, job.families),
                job.splits.toArray(String[]::new));
    if (job.job.equals("import")) {
      getOrStartCluster().runTool(new Import(), name, toUri(job.from));
    } else {
      table.bulkLoad(Path.of(job.from));
    }
    List<Cell> cells = ScanSpec.fullScan().scanCells(table);
    if (job.gets != null) {
      Files.writeString(
          Path.of(job.gets), TsvFormatter.formatCells(getRows(table, cells, job.absent)));
    }
    return TsvFormatter.formatCells(cells);
  }

  /**
   * Reads each scanned row and each of {@code absentRows} with a Get, which, unlike a full scan,
   * uses the bloom filter and the block index.
   */
  private static List<Cell> getRows(
      ClusterTable table, List<Cell> scannedCells, List<String> absentRows) throws IOException {
    var rows = new TreeSet<>(Bytes.BYTES_COMPARATOR);
    scannedCells.forEach(cell -> rows.add(CellUtil.cloneRow(cell)));
    absentRows.forEach(row -> rows.add(Bytes.toBytesBinary(row)));
    var gets = new ArrayList<Get>();
    rows.forEach(row -> gets.add(new Get(row).readAllVersions()));
    return ClusterTable.collectCells(List.of(table.client.get(gets)));
  }

  private static String readHashes(Job job) throws IOException {
    var conf = SiteConfiguration.create();
    var hashes = TableHash.read(conf, new org.apache.hadoop.fs.Path(toUri(job.from)));
    var lines = new StringBuilder();
    try (var reader = hashes.newReader(conf, new ImmutableBytesWritable(new byte[0]))) {
      while (reader.next()) {
        lines
            .append(Bytes.toStringBinary(reader.getCurrentKey().copyBytes()))
            .append('\t')
            .append(Bytes.toHex(reader.getCurrentHash().copyBytes()))
            .append('\n');
      }
    }
    return lines.toString();
  }

  private String syncTable(Job job) throws Exception {
    var tool = new SyncTable(getOrStartCluster().copyConfiguration());
    getOrStartCluster().runTool(tool, "--dryrun=true", toUri(job.from), job.table, job.table);
    // SyncTable only logs its counters, and stores them in a non-public field for HBase's tests.
    var field = SyncTable.class.getDeclaredField("counters");
    field.setAccessible(true);
    var counters = (Counters) field.get(tool);
    var lines = new StringBuilder();
    for (var counter : SyncTable.SyncMapper.Counter.values()) {
      lines.append(counter + "\t" + counters.findCounter(counter).getValue() + "\n");
    }
    return lines.toString();
  }

  private MiniCluster getOrStartCluster() throws Exception {
    if (cluster == null) {
      var conf = SiteConfiguration.create();
      conf.setBoolean("hbase.hstore.bulkload.verify", true);
      conf.setInt("hbase.mapreduce.bulkload.max.hfiles.perRegion.perFamily", 1000);
      cluster = new MiniCluster(conf);
    }
    return cluster;
  }

  private static String toUri(String path) {
    return Path.of(path).toUri().toString();
  }
}
