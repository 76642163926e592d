package generator;

import java.util.List;
import org.apache.hadoop.hbase.util.VersionInfo;

/** {@code version}: prints HBase's version. Scripts call it to trigger the generator's build. */
final class VersionCommand implements Command {
  @Override
  public void run(List<String> args) {
    Command.checkArgumentCount(args);
    System.out.println("HBase " + VersionInfo.getVersion());
  }
}
