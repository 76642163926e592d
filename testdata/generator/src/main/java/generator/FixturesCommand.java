package generator;

import java.util.List;

/** {@code fixtures OUT}: regenerates all fixtures that are checked in under testdata. */
final class FixturesCommand implements Command {
  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(args, "OUT");
    var corpus = new CorpusWriter(args.get(0));
    var localHBase = new LocalHBase();
    new HFileFormatFixtures(corpus, localHBase).writeAll();
    new ScanRuleFixtures(corpus, localHBase).writeAll();
    new StoreFileRuleFixtures(corpus, localHBase).writeAll();
    new HBaseBugFixtures(corpus, localHBase).writeAll();
    try (var cluster = new MiniCluster(SiteConfiguration.create())) {
      new ClusterFixtures(corpus, cluster).writeAll();
      new MapReduceToolFixtures(corpus, cluster).writeAll();
    }
    // The security coprocessors change the scans of every table, so SecurityFixtures uses a
    // separate cluster.
    try (var cluster = SecurityFixtures.startCluster()) {
      new SecurityFixtures(corpus, cluster).writeAll();
    }
  }
}
