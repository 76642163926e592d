package bench;

import generator.NoChecksumFileSystem;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.io.hfile.HFile;

/** A Java job that the JVM repeats on request, so that it can be measured after JIT warm-up. */
interface BaselineJob {
  /**
   * Runs the job once in the empty {@code directory}. Text output goes to the file "stdout" in that
   * directory.
   */
  void runIteration(Path directory) throws Exception;

  /** Runs one iteration for each directory path on standard input, and prints "done" after each. */
  default void serveRequests() {
    try (var requests = new BufferedReader(new InputStreamReader(System.in))) {
      for (String line; (line = requests.readLine()) != null; ) {
        runIteration(new Path(line));
        // After a checksum mismatch, HBase rereads the block without verification and does not
        // throw.
        if (HFile.getChecksumFailuresCount() > 0) {
          throw new IllegalStateException("HBase reported an HFile block checksum mismatch");
        }
        System.out.println("done");
      }
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(2);
    }
    System.exit(0);
  }

  static Configuration createConfiguration() {
    var conf = HBaseConfiguration.create();
    conf.setClass("fs.file.impl", NoChecksumFileSystem.class, FileSystem.class);
    conf.set("hadoop.tmp.dir", System.getProperty("java.io.tmpdir"));
    // A read-only region needs no MSLAB, whose buffers HBase would report as leaked.
    conf.setBoolean("hbase.hregion.memstore.mslab.enabled", false);
    return conf;
  }
}
