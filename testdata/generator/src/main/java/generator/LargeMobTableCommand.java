package generator;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.hbase.client.Put;

/**
 * {@code large-mob-table OUT MEGABYTES}: writes two benchmark snapshots of the same 100 KB values,
 * one with MOB enabled and one without.
 */
final class LargeMobTableCommand implements Command {
  private static final int VALUE_BYTES = 100_000;

  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(args, "OUT", "MEGABYTES");
    try (var cluster = new MiniCluster(SiteConfiguration.create())) {
      for (String name : List.of("mob", "plain")) {
        var family =
            Descriptors.newFamily("f", 1).setMobEnabled(name.equals("mob")).setMobThreshold(1000);
        var table = cluster.createTable(Descriptors.newTable(name, family));
        var random = new Random(1);
        for (int row = 0; row < Integer.parseInt(args.get(1)) * (1_000_000 / VALUE_BYTES); row++) {
          var value = new byte[VALUE_BYTES];
          random.nextBytes(value);
          table.mutate(
              new Put(toBytes("row%08d".formatted(row)))
                  .addColumn(toBytes("f"), toBytes("q"), value));
        }
        table.exportSnapshot(name, Path.of(args.get(0), name));
      }
    }
  }
}
