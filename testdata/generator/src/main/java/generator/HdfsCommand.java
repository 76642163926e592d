package generator;

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/**
 * {@code hdfs DIR}: starts an HDFS cluster that stores its blocks in DIR and runs until standard
 * input closes. Each input line {@code FROM<tab>TO} copies a directory tree between a file: URL and
 * an hdfs: URL, then prints "copied".
 */
final class HdfsCommand implements Command {
  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(args, "DIR");
    var conf = new HdfsConfiguration();
    conf.set("hadoop.tmp.dir", TempDirectories.create("hadoop").toString());
    // Small blocks give small files several blocks. Permission checks are disabled so that clients
    // need not be Hadoop's superuser.
    conf.setLong("dfs.namenode.fs-limits.min-block-size", 0);
    conf.setLong("dfs.blocksize", 3 << 20);
    conf.setBoolean("dfs.permissions.enabled", false);
    var cluster =
        new MiniDFSCluster.Builder(conf, new File(args.get(0)).getAbsoluteFile())
            .numDataNodes(1)
            .build();
    cluster.waitActive();
    Watchdog.stop();
    System.out.println("hdfs://127.0.0.1:" + cluster.getNameNodePort());
    // RawLocalFileSystem neither hides nor creates .crc files.
    FileSystem localFs = FileSystem.getLocal(conf).getRaw();
    FileSystem hdfs = cluster.getFileSystem();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      String[] urls = line.split("\t");
      boolean isUpload = urls[0].startsWith("file:");
      FileUtil.copy(
          isUpload ? localFs : hdfs,
          new Path(urls[0]),
          isUpload ? hdfs : localFs,
          new Path(urls[1]),
          false,
          conf);
      System.out.println("copied");
    }
  }
}
