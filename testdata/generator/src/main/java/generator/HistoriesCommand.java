package generator;

import java.util.List;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.hadoop.conf.Configuration;

/** {@code histories OUT FIRST_SEED COUNT}: writes random tables and HBase's scan results. */
final class HistoriesCommand implements Command {
  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(args, "OUT", "FIRST_SEED", "COUNT");
    var corpus = new CorpusWriter(args.get(0));
    var hbase = new LocalHBase();
    // The configuration is already loaded. Clearing the default resources stops each new store from
    // parsing them again, which would double the run time.
    ((List<?>) FieldUtils.readStaticField(Configuration.class, "defaultResources", true)).clear();
    long firstSeed = Long.parseLong(args.get(1));
    for (long seed = firstSeed; seed < firstSeed + Long.parseLong(args.get(2)); seed++) {
      try {
        new RandomHistory(corpus, hbase, seed).write();
      } catch (Exception error) {
        throw new IllegalStateException("HBase failed on seed " + seed, error);
      }
    }
  }
}
