package generator;

import java.util.List;
import org.apache.commons.text.CaseUtils;

/**
 * The entry point: runs the command that the first argument names, then deletes temporary files.
 */
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    Runtime.getRuntime().addShutdownHook(new Thread(TempDirectories::deleteAll));
    Watchdog.restart();
    try {
      if (args.length == 0) {
        throw new IllegalArgumentException("usage: run COMMAND ARGS... (see testdata/README.md)");
      }
      createCommand(args[0]).run(List.of(args).subList(1, args.length));
      exit(0);
    } catch (Throwable error) {
      error.printStackTrace();
      System.err.println("Set HB2BT_HBASE_LOG=WARN to see HBase's own log.");
      exit(2);
    }
  }

  /**
   * Halts the JVM with {@code status}. This skips the shutdown hooks of HBase and Hadoop, which
   * spend seconds persisting temporary state.
   */
  static void exit(int status) {
    System.out.flush();
    TempDirectories.deleteAll();
    Runtime.getRuntime().halt(status);
  }

  private static Command createCommand(String name) throws ReflectiveOperationException {
    String className = "generator." + CaseUtils.toCamelCase(name, true, '-') + "Command";
    try {
      return (Command) Class.forName(className).getDeclaredConstructor().newInstance();
    } catch (ClassNotFoundException error) {
      throw new IllegalArgumentException("unknown command " + name + " (see testdata/README.md)");
    }
  }
}
