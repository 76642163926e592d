package bench;

import static org.apache.hadoop.hbase.util.Bytes.toStringBinary;

import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.io.hfile.HFilePrettyPrinter;
import org.apache.hadoop.hbase.mapreduce.RegionHasher;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.io.MapFile;
import org.apache.hadoop.io.SequenceFile;

/** {@code HBaseBaseline JOB SOURCE ARGS...}: runs the code of HBase's tools without a cluster. */
public final class HBaseBaseline {
  private static final Configuration CONF = BaselineJob.createConfiguration();

  private interface Printer {
    void print(PrintStream out) throws Exception;
  }

  private HBaseBaseline() {}

  public static void main(String[] args) throws Exception {
    BaselineJob job =
        switch (args[0]) {
          case "import-tsv" -> new ImportTsvJob(args[1], args[2], args[3]);
          case "print-hfile" -> createPrintJob(out -> printHFile(args[1], out));
          case "print-hashes" -> createPrintJob(out -> printHashes(args[1], out));
          default -> createSnapshotJob(args[0], new SnapshotReader(args[1]));
        };
    job.serveRequests();
  }

  private static BaselineJob createSnapshotJob(String jobName, SnapshotReader snapshot) {
    return switch (jobName) {
      case "scan" -> createPrintJob(out -> printCounts(snapshot, newAllVersionsScan(), out));
      case "row-counter" ->
          createPrintJob(
              out -> printCounts(snapshot, new Scan().setFilter(new FirstKeyOnlyFilter()), out));
      case "print-cells" -> createPrintJob(out -> printCells(snapshot, out));
      case "print-rows" -> createPrintJob(out -> printRows(snapshot, out));
      case "export" -> directory -> ExportSequenceFiles.write(snapshot, new Path(directory, "out"));
      case "hash" -> directory -> writeHashes(snapshot, new Path(directory, "out"));
      case "write-hfiles" -> directory -> writeHFiles(snapshot, new Path(directory, "out"));
      default -> throw new IllegalArgumentException("unknown job " + jobName);
    };
  }

  private static BaselineJob createPrintJob(Printer printer) {
    return directory -> {
      var file = new FileOutputStream(directory + "/stdout");
      try (var out = new PrintStream(new BufferedOutputStream(file, 1 << 16))) {
        printer.print(out);
      }
    };
  }

  private static Scan newAllVersionsScan() {
    return new Scan().readAllVersions();
  }

  private static void printCounts(SnapshotReader snapshot, Scan scan, PrintStream out)
      throws Exception {
    var counts =
        new Object() {
          long rows;
          long cells;
        };
    snapshot.scan(
        scan,
        row -> {
          counts.rows++;
          counts.cells += row.size();
        });
    out.println("rows=" + counts.rows + " cells=" + counts.cells);
  }

  /** Prints each cell in the format of {@code hb2bt scan}. */
  private static void printCells(SnapshotReader snapshot, PrintStream out) throws Exception {
    snapshot.scan(
        newAllVersionsScan(),
        row -> {
          String key = toStringBinary(row.getRow());
          for (Cell cell : row.rawCells()) {
            out.writeBytes(
                (key
                        + '\t'
                        + toStringBinary(
                            cell.getFamilyArray(), cell.getFamilyOffset(), cell.getFamilyLength())
                        + '\t'
                        + toStringBinary(
                            cell.getQualifierArray(),
                            cell.getQualifierOffset(),
                            cell.getQualifierLength())
                        + '\t'
                        + cell.getTimestamp()
                        + '\t'
                        + toStringBinary(
                            cell.getValueArray(), cell.getValueOffset(), cell.getValueLength())
                        + '\n')
                    .getBytes());
          }
        });
  }

  /** Prints each row as one line of ImportTsv input. */
  private static void printRows(SnapshotReader snapshot, PrintStream out) throws Exception {
    snapshot.scan(
        new Scan(),
        row -> {
          out.writeBytes(row.getRow());
          for (Cell cell : row.rawCells()) {
            out.write('\t');
            out.writeBytes(CellUtil.cloneValue(cell));
          }
          out.write('\n');
        });
  }

  private static void printHFile(String file, PrintStream out) throws IOException {
    var printer = new HFilePrettyPrinter(new Configuration(CONF));
    printer.setPrintStreams(out, System.err);
    if (printer.run(new String[] {"-p", "-f", file}) != 0) {
      throw new IOException("HFilePrettyPrinter failed on " + file);
    }
  }

  private static void writeHashes(SnapshotReader snapshot, Path directory) throws Exception {
    try (var hashes =
        new MapFile.Writer(
            CONF,
            new Path(directory, "hashes/part-r-00000"),
            MapFile.Writer.keyClass(ImmutableBytesWritable.class),
            MapFile.Writer.valueClass(ImmutableBytesWritable.class),
            MapFile.Writer.compression(SequenceFile.CompressionType.NONE))) {
      for (var region : snapshot.regions) {
        try (var hasher = new RegionHasher(region.getStartKey(), hashes)) {
          snapshot.scan(region, new Scan(), hasher::addRow);
        }
      }
    }
  }

  private static void printHashes(String directory, PrintStream out) throws IOException {
    var partPattern = new Path(directory, "hashes/part-r-*/data");
    var key = new ImmutableBytesWritable();
    var digest = new ImmutableBytesWritable();
    for (var part : partPattern.getFileSystem(CONF).globStatus(partPattern)) {
      try (var reader = new SequenceFile.Reader(CONF, SequenceFile.Reader.file(part.getPath()))) {
        while (reader.next(key, digest)) {
          out.println(key + "\t" + digest);
        }
      }
    }
  }

  /** Writes one HFile per region, with the writer and the settings of HFileOutputFormat2. */
  private static void writeHFiles(SnapshotReader snapshot, Path directory) throws Exception {
    for (var region : snapshot.regions) {
      var writer =
          new StoreFileWriter.Builder(CONF, CacheConfig.DISABLED, directory.getFileSystem(CONF))
              .withOutputDir(new Path(directory, "f"))
              .withBloomType(BloomType.ROW)
              .withFileContext(new HFileContextBuilder().withCompression(Algorithm.SNAPPY).build())
              .build();
      snapshot.scan(region, newAllVersionsScan(), row -> writer.appendAll(row.listCells()));
      writer.appendTrackedTimestampsToMetadata();
      writer.close();
    }
  }
}
