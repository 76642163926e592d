package generator;

import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Timer;
import java.util.TimerTask;

/**
 * Terminates the process after IDLE_TIMEOUT without progress, because HBase clients retry an
 * unavailable server for hours.
 */
final class Watchdog {
  private static final Duration IDLE_TIMEOUT = Duration.ofMinutes(5);
  private static final Timer TIMER = new Timer("watchdog", true);
  private static TimerTask timeoutTask;

  private Watchdog() {}

  /** Restarts the timeout. A long-running command calls this method after each unit of work. */
  static synchronized void restart() {
    stop();
    timeoutTask =
        new TimerTask() {
          @Override
          public void run() {
            for (var thread : ManagementFactory.getThreadMXBean().dumpAllThreads(false, false)) {
              System.err.print(thread);
            }
            System.err.println(
                "Timed out: no progress for " + IDLE_TIMEOUT.toMinutes() + " minutes.");
            Main.exit(2);
          }
        };
    TIMER.schedule(timeoutTask, IDLE_TIMEOUT.toMillis());
  }

  /** Cancels the timeout, for a command that waits indefinitely on standard input. */
  static synchronized void stop() {
    if (timeoutTask != null) {
      timeoutTask.cancel();
    }
  }
}
