package generator;

import java.util.List;

/** A subcommand of {@code run}. The class SomeNameCommand implements {@code some-name}. */
interface Command {
  /** Runs the command. The JVM halts when this method returns, even if servers are running. */
  void run(List<String> args) throws Exception;

  /**
   * Throws a usage error unless {@code args} has one element for each of {@code parameterNames}.
   */
  static void checkArgumentCount(List<String> args, String... parameterNames) {
    if (args.size() != parameterNames.length) {
      throw new IllegalArgumentException(
          "expected the arguments " + String.join(" ", parameterNames));
    }
  }
}
