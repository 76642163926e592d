package generator;

import java.util.List;

/** {@code chains OUT}: writes the fixtures in testdata/chains. */
final class ChainsCommand implements Command {
  private static final int CHAIN_COUNT = 6;

  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(args, "OUT");
    var corpus = new CorpusWriter(args.get(0));
    var hbase = new LocalHBase();
    for (int number = 1; number <= CHAIN_COUNT; number++) {
      new SnapshotChain(corpus, hbase, number).write();
    }
  }
}
