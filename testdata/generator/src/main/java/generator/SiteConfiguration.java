package generator;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hbase.HBaseConfiguration;

/** Creates the site configuration that LocalHBase and MiniCluster share. */
final class SiteConfiguration {
  private SiteConfiguration() {}

  /** Returns a configuration for the local file system, with a new HBase root directory. */
  static Configuration create() throws IOException {
    var conf = HBaseConfiguration.create();
    var baseDirectory = TempDirectories.create("hbase");
    conf.set("hbase.rootdir", "file://" + baseDirectory.resolve("root"));
    conf.set("hadoop.tmp.dir", baseDirectory.resolve("tmp").toString());
    conf.setClass("fs.file.impl", NoChecksumFileSystem.class, FileSystem.class);
    conf.setBoolean("hbase.unsafe.stream.capability.enforce", false);
    conf.set("hbase.wal.provider", "filesystem");
    conf.setBoolean("hbase.regionserver.hlog.enabled", false);
    conf.setBoolean("hbase.hregion.memstore.mslab.enabled", false);
    conf.setLong("hbase.hregion.majorcompaction", 0);
    conf.setInt("hbase.hstore.blockingStoreFiles", 1000);
    return conf;
  }
}
