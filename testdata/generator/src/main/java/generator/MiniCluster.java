package generator;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseTestingUtility;
import org.apache.hadoop.hbase.StartMiniClusterOption;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * An in-process HBase cluster on loopback and the local disk: one master, one region server and the
 * local MapReduce runner.
 */
final class MiniCluster implements AutoCloseable {
  final Connection connection;
  final Admin admin;
  private final HBaseTestingUtility testingUtility;

  MiniCluster(Configuration conf) throws Exception {
    var baseDirectory = TempDirectories.create("cluster");
    System.setProperty("test.build.data.basedirectory", baseDirectory.toString());
    for (String role : new String[] {"master", "regionserver"}) {
      conf.set("hbase." + role + ".ipc.address", "127.0.0.1");
      conf.setInt("hbase." + role + ".info.port", -1);
    }
    conf.setInt("hbase.regionserver.msginterval", 100);
    conf.setInt("hbase.master.wait.on.regionservers.interval", 100);
    conf.setInt("hbase.procedure.remote.dispatcher.delay.msec", 5);
    conf.setInt("hbase.client.pause", 20);
    conf.setInt("hbase.snapshot.master.timeout.millis", 60_000);
    conf.setBoolean("hbase.procedure.store.wal.use.hsync", false);
    conf.setBoolean("hbase.regionserver.compaction.enabled", false);
    conf.setBoolean("hbase.regionserver.hlog.enabled", true);
    conf.set("mapreduce.framework.name", "local");
    conf.set("mapreduce.jobtracker.staging.root.dir", baseDirectory.resolve("staging").toString());
    conf.setInt("mapreduce.client.completion.pollinterval", 20);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 20);
    conf.setInt("mapreduce.task.io.sort.mb", 8);
    conf.set("hbase.fs.tmp.dir", baseDirectory.resolve("hbase-staging").toString());

    testingUtility = new HBaseTestingUtility(conf);
    testingUtility.startMiniZKCluster();
    testingUtility.startMiniHBaseCluster(
        StartMiniClusterOption.builder().createRootDir(true).build());
    connection = testingUtility.getConnection();
    admin = testingUtility.getAdmin();
  }

  /** Returns a copy of the cluster's configuration, which the caller may modify. */
  Configuration copyConfiguration() {
    return new Configuration(testingUtility.getConfiguration());
  }

  /** Creates a table that is pre-split at {@code splitRows}, which may contain \xNN escapes. */
  ClusterTable createTable(TableDescriptor descriptor, String... splitRows) throws IOException {
    if (splitRows.length == 0) {
      admin.createTable(descriptor);
    } else {
      admin.createTable(
          descriptor, Arrays.stream(splitRows).map(Bytes::toBytesBinary).toArray(byte[][]::new));
    }
    return new ClusterTable(this, descriptor.getTableName());
  }

  /**
   * Runs {@code tool} with the command-line {@code args}, and throws if its exit status is not 0.
   */
  void runTool(Tool tool, String... args) throws Exception {
    if (ToolRunner.run(copyConfiguration(), tool, args) != 0) {
      throw new IOException(tool.getClass().getSimpleName() + " failed: " + String.join(" ", args));
    }
    Watchdog.restart();
  }

  @Override
  public void close() throws IOException {
    testingUtility.shutdownMiniHBaseCluster();
    testingUtility.shutdownMiniZKCluster();
  }
}
